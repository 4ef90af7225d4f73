# yaml-language-server: $schema=../../gateway.schema.json
# Changes apply within seconds, with no restart. The image's command sets the listen addresses.

server:
  quota_store: redis://valkey:6379
  shutdown_seconds: 30

upstreams:
  default:
    url: https://api.openai.com
    # api_key_env: OPENAI_API_KEY # the gateway holds the key, and serves only the tenants below

chat:
  input_max_tokens: 3000
  response_max_tokens: 512
  context_max_tokens: 1800
  memory_max_tokens: 600
  context_max_chunks: 4
  history_window_turns: 6

tenants:
  # acme:
  #   key_sha256: [] # `gateway key` prints a key and its hash
  #   quota: {tokens_per_minute: 200000, usd_per_day: 40, usd_per_month: 600}
  #   capture: {file: /var/lib/gateway/acme.jsonl, share: 0.1}
