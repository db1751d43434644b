like: anthropic
baseURL: https://bedrock-runtime.{AWS_REGION=us-east-1}.amazonaws.com/anthropic
apiKeyEnv: AWS_BEARER_TOKEN_BEDROCK
modelsPath: ""
models:
  - id: global.anthropic.claude-opus-5-5
    price: { input: 4, cacheRead: 0.2, cacheWrite: 5, output: 20 }
  - id: global.anthropic.claude-sonnet-5-5
    price: { input: 2, cacheRead: 0.1, cacheWrite: 2.5, output: 10 }
