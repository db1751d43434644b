baseURL: https://generativelanguage.googleapis.com/v1beta/openai
contextWindow: 1048576
maxTokens: 65536
maxRequestBytes: 20000000
reasoningEfforts: [low, medium, high]
effortBody: { reasoning_effort: $effort }
habits: { signedCalls: true }
models:
  - id: gemini-3.8-flash
  - id: gemini-3.5-flash-lite
  - id: gemini-3.1-pro-preview
