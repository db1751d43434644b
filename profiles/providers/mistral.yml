baseURL: https://api.mistral.ai/v1
contextWindow: 131072
maxTokens: 32000
effortBody: { reasoning_effort: $effort }
effortOffBody: { reasoning_effort: none }
habits: { reasoningField: content, shortCallIds: true, replyAfterResults: true, noStreamOptions: true }
models:
  - id: mistral-large-latest
    contextWindow: 1048576
    reasoningEfforts: [low, medium, high]
    price: { input: 0.7, cacheRead: 0.07, output: 2.1 }
  - id: mistral-medium-latest
    contextWindow: 262144
    reasoningEfforts: [none, high]
    price: { input: 1.5, cacheRead: 0.15, output: 7.5 }
  - id: mistral-small-latest
    contextWindow: 262144
    reasoningEfforts: [none, high]
    price: { input: 0.15, cacheRead: 0.015, output: 0.6 }
