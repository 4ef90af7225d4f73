# yaml-language-server: $schema=gateway.schema.json
# A budget for coding agents, whose system text and tools alone can take 30,000 tokens.

upstreams:
  default:
    url: https://api.openai.com # or https://api.anthropic.com
    # Only matters with a quota or a gateway-held key: agents count their tokens on these routes.
    open_routes: [POST /v1/messages/count_tokens, POST /v1/responses/input_tokens]

chat:
  input_max_tokens: 120000 # prompt + reply + safety, within a window of 128,000
  response_max_tokens: 16000 # a reply may be a whole file
  prompt_safety_tokens: 2000
  context_max_tokens: 56000 # the calls and results of the current task
  memory_max_tokens: 16000 # earlier tasks, whose results are cleared first
  reasoning_max_tokens: 16000 # on top of the reply, for a request that reasons
  history_step: 0.25 # evict in strides, so that the provider's prompt cache keeps hitting
  keep_first_turn: true # some agents state their task once and then only say "continue"
