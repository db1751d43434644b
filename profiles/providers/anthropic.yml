api: anthropic-messages
baseURL: https://api.anthropic.com
modelsPath: /models?limit=1000
contextWindow: 200000
maxTokens: 32000
maxRequestBytes: 32000000
reasoningEfforts: [low, medium, high, xhigh, max]
effortBody: { thinking: { type: adaptive, display: summarized }, output_config: { effort: $effort } }
habits: { cacheMarkers: true, signedPrefix: true, eagerToolInput: true }
models:
  - { id: "*claude-*-5*", contextWindow: 1000000, maxTokens: 128000, reasoning: high }
  - { id: "*claude-*-4-7*", aliases: ["*claude-*-4-8*"], contextWindow: 1000000 }
  - { id: "*claude-*-4-6*", contextWindow: 1000000, reasoningEfforts: [low, medium, high, max] }
  - id: "*claude-*-4-5*"
    contextWindow: 200000
    maxTokens: 64000
    reasoning: none
    reasoningEfforts: [none, low, medium, high, max]
    effortBody: { thinking: { type: enabled, budget_tokens: $budget } }
    habits: { signedPrefix: false }
  - id: claude-fable-5-2
  - id: claude-opus-5-6
  - id: claude-opus-5-5
  - id: claude-sonnet-5-6
  - id: claude-sonnet-5-5
  - id: claude-haiku-5-5
  - id: claude-haiku-4-5
