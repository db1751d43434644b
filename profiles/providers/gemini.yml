baseURL: https://generativelanguage.googleapis.com/v1beta/openai
contextWindow: 1048576
maxTokens: 65536
maxRequestBytes: 20000000
reasoningEfforts: [low, medium, high]
effortBody: { reasoning_effort: $effort }
habits: { signedCalls: true }
models:
  - { id: gemini-3.8-flash, price: { input: 1.5, cacheRead: 0.15, output: 7.5 } }
  - { id: gemini-3.5-flash-lite, price: { input: 0.3, cacheRead: 0.03, output: 2.5 } }
  - id: gemini-3.1-pro-preview
    price: { input: 2, cacheRead: 0.2, output: 12, long: { above: 200000, input: 2, output: 1.5 } }
