baseURL: https://api.z.ai/api/paas/v4
advice:
  quota: a key of a coding plan needs ZAI_BASE_URL=https://api.z.ai/api/coding/paas/v4
contextWindow: 200000
maxTokens: 65536
images: false
body: { tool_stream: true }
reasoning: high
reasoningEfforts: [high]
effortBody: { thinking: { type: enabled, clear_thinking: false } }
habits: { reasoningField: reasoning_content, silentOverflow: true }
models:
  - id: "glm-5.3*"
    contextWindow: 1000000
    maxTokens: 131072
    reasoningEfforts: &levels [low, high, max]
    effortBody: &effort { thinking: { type: enabled, clear_thinking: false }, reasoning_effort: $effort }
  - id: glm-5.4
    reasoningEfforts: *levels
    effortBody: *effort
  - id: glm-5.3
  - id: glm-5.3-flash
