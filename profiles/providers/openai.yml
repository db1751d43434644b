api: openai-responses
baseURL: https://api.openai.com/v1
contextWindow: 272000
maxTokens: 32000
reasoningEfforts: [low, medium, high, xhigh, max]
effortBody: { reasoning: { effort: $effort, summary: auto } }
effortOffBody: { reasoning: { effort: none } }
body: { include: [reasoning.encrypted_content] }
habits: { cacheKey: true, limitField: max_completion_tokens }
whenApi:
  # On this protocol OpenAI's recent models take tools only with reasoning off.
  openai-completions:
    effortBody: { reasoning_effort: $effort }
    effortOffBody: { reasoning_effort: none }
    body: {}
models:
  - { id: "gpt-4*", contextWindow: 128000, maxTokens: 16384, reasoningEfforts: [], body: {} }
  - { id: "gpt-5*", maxTokens: 128000, reasoning: medium, reasoningEfforts: [low, medium, high] }
  - { id: "gpt-6*", maxTokens: 128000, reasoning: medium }
  - { id: gpt-6.3-astra, price: { input: 8, cacheRead: 0.4, cacheWrite: 10, output: 40 } }
  - { id: gpt-6.2-sol, price: { input: 2, cacheRead: 0.1, cacheWrite: 2.5, output: 10 } }
  - id: gpt-6.1-terra
    reasoningEfforts: [none, low, medium, high, xhigh, max]
    price: { input: 1, cacheRead: 0.05, cacheWrite: 1.25, output: 5 }
  - id: gpt-6-luna
    reasoningEfforts: [none, low, medium, high, xhigh, max]
    price: { input: 0.1, cacheRead: 0.01, cacheWrite: 0.125, output: 0.5 }
