baseURL: http://localhost:11434/v1
local: ollama
advice:
  transport: start it with "ollama serve"
  window: raise OLLAMA_CONTEXT_LENGTH (to 32768, say) and restart Ollama
reasoningEfforts: [none, low, medium, high]
effortBody: { reasoning_effort: $effort }
effortOffBody: { reasoning_effort: none }
habits: { reasoningField: reasoning }
price: { input: 0, output: 0 }
models:
  # These run on Ollama's servers, under a subscription.
  - { id: "*cloud", price: null }
