baseURL: https://api.mistral.ai/v1
contextWindow: 131072
maxTokens: 32000
effortBody: { reasoning_effort: $effort }
effortOffBody: { reasoning_effort: none }
habits: { reasoningField: content, shortCallIds: true, replyAfterResults: true, noStreamOptions: true }
models:
  - id: mistral-large-latest
    reasoningEfforts: [low, medium, high]
  - id: mistral-medium-latest
    reasoningEfforts: [none, high]
  - id: mistral-small-latest
    reasoningEfforts: [none, high]
