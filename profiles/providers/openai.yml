api: openai-responses
baseURL: https://api.openai.com/v1
contextWindow: 272000
maxTokens: 32000
reasoningEfforts: [low, medium, high, xhigh, max]
effortBody: { reasoning: { effort: $effort, summary: auto } }
effortOffBody: { reasoning: { effort: none } }
body: { include: [reasoning.encrypted_content] }
habits: { cacheKey: true, limitField: max_completion_tokens, freeformTools: [apply_patch] }
whenApi:
  # On this protocol OpenAI's recent models take tools only with reasoning off.
  openai-completions:
    effortBody: { reasoning_effort: $effort }
    effortOffBody: { reasoning_effort: none }
    body: {}
models:
  - { id: "gpt-5*", aliases: ["gpt-6*"], tools: [apply_patch] }
  - { id: "gpt-4*", contextWindow: 128000, maxTokens: 16384, reasoningEfforts: [], body: {} }
  - { id: "gpt-5*", maxTokens: 128000, reasoning: medium, reasoningEfforts: [low, medium, high] }
  - { id: "gpt-6*", maxTokens: 128000, reasoning: medium }
  - id: gpt-6.3-astra
  - id: gpt-6.2-sol
  - id: gpt-6.1-terra
    reasoningEfforts: [none, low, medium, high, xhigh, max]
  - id: gpt-6-luna
    reasoningEfforts: [none, low, medium, high, xhigh, max]
