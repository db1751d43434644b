like: anthropic
baseURL: https://aiplatform.googleapis.com/v1/projects/{GOOGLE_CLOUD_PROJECT}/locations/global
path: /publishers/anthropic/models/{model}:streamRawPredict
modelsPath: ""
keyHeader: authorization
apiKeyCommand: [gcloud, auth, print-access-token]
body: { anthropic_version: vertex-2023-10-16 }
habits: { modelInPath: true }
models:
  - id: "google/*"
    api: openai-completions
    path: /endpoints/openapi/chat/completions
    contextWindow: 1048576
    maxTokens: 65536
    maxRequestBytes: 20000000
    reasoningEfforts: [low, medium, high]
    effortBody: { reasoning_effort: $effort }
    body: {}
    habits: { modelInPath: false, signedPrefix: false, signedCalls: true }
  - id: claude-opus-5-5
  - id: claude-sonnet-5-5
  - id: google/gemini-3.8-flash
