like: anthropic
baseURL: https://bedrock-runtime.{AWS_REGION=us-east-1}.amazonaws.com/anthropic
apiKeyEnv: AWS_BEARER_TOKEN_BEDROCK
modelsPath: ""
models:
  - id: global.anthropic.claude-opus-5-5
  - id: global.anthropic.claude-sonnet-5-5
