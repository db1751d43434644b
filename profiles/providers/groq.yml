baseURL: https://api.groq.com/openai/v1
contextWindow: 131072
# The output limit counts against the allowance of tokens a minute, so it stays small.
maxTokens: 16384
images: false
reasoningEfforts: [low, medium, high]
effortBody: { reasoning_effort: $effort }
habits: { limitField: max_completion_tokens }
models:
  - { id: openai/gpt-oss-120b, price: { input: 0.33, cacheRead: 0.17, output: 0.71 } }
  - { id: openai/gpt-oss-20b, price: { input: 0.17, cacheRead: 0.09, output: 0.36 } }
  - { id: qwen/qwen3.8-27b, images: true, price: { input: 0.8, output: 4 } }
