# No prices: each answer reports what it was charged.
baseURL: https://openrouter.ai/api/v1
reasoningEfforts: [none, minimal, low, medium, high, xhigh]
effortBody: { reasoning: { effort: $effort } }
effortOffBody: { reasoning: { effort: none } }
habits: { reasoningField: reasoning_details }
models:
  - { id: "openai/gpt-5*", aliases: ["openai/gpt-6*"], tools: [apply_patch] }
  - id: "anthropic/*"
    contextWindow: 200000
    maxTokens: 32000
    body: { cache_control: { type: ephemeral } }
    habits: { signedPrefix: true }
  - { id: anthropic/claude-sonnet-5.6, contextWindow: 1000000, maxTokens: 128000 }
  - { id: z-ai/glm-5.4, contextWindow: 1048576, maxTokens: 131072 }
