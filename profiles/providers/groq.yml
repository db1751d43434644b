baseURL: https://api.groq.com/openai/v1
contextWindow: 131072
# The output limit counts against the allowance of tokens a minute, so it stays small.
maxTokens: 16384
images: false
reasoningEfforts: [low, medium, high]
effortBody: { reasoning_effort: $effort }
habits: { limitField: max_completion_tokens }
models:
  - id: openai/gpt-oss-120b
  - id: openai/gpt-oss-20b
  - id: qwen/qwen3.8-27b
