# yaml-language-server: $schema=gateway.schema.json
# A budget for coding agents, whose system text and tools alone can take 30,000 tokens.

upstreams:
  default:
    url: https://api.openai.com # or https://api.anthropic.com
    # Only matters with a quota or a gateway-held key: agents count their tokens on these routes.
    open_routes: [POST /v1/messages/count_tokens, POST /v1/responses/input_tokens]

# One room for the history and the current task: a prompt may have 87,000 tokens.
chat:
  input_max_tokens: 153000 # prompt + reply + safety
  response_max_tokens: 64000 # a reply may be a patch that writes a large file
  prompt_safety_tokens: 2000
  reasoning_max_tokens: 16000 # on top of the reply, for a request that reasons
  history_step: 0.65 # trim seldom and far, so that the provider's prompt cache keeps hitting
  keep_first_turn: true # some agents state their task once and then only say "continue"
  summary_max_tokens: 120000 # a client that compacts its conversation should see most of it
