api: anthropic-messages
baseURL: https://api.deepseek.com/anthropic
modelsPath: /../../models
contextWindow: 1000000
maxTokens: 256000
maxRequestBytes: 48000000
reasoning: high
reasoningEfforts: [none, low, high, max]
effortBody: { thinking: { type: enabled }, output_config: { effort: $effort } }
effortOffBody: { thinking: { type: disabled } }
habits: { reasoningOnEveryTurn: true }
whenApi:
  openai-completions:
    baseURL: https://api.deepseek.com/v1
    modelsPath: /models
    effortBody: { thinking: { type: enabled }, reasoning_effort: $effort }
    habits: { reasoningField: reasoning_content }
models:
  - id: deepseek-flash
    aliases: [deepseek-v4-flash, deepseek-v4-flash-vision-exp]
    images: true
    price:
      { input: 0.30, cacheRead: 0.006, output: 1.20, peak: &peak { utcHours: [[1, 4], [6, 10]], otherwise: 0.5 } }
  - id: deepseek-v4-pro
    images: false
    price: { input: 1.32, cacheRead: 0.044, output: 3.96, peak: *peak }
