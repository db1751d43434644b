baseURL: http://localhost:8000/v1
local: vllm
advice:
  transport: start it with "vllm serve MODEL --enable-auto-tool-choice --tool-call-parser PARSER"
  window: restart vLLM with a larger --max-model-len
reasoningEfforts: [none, high]
effortBody: { chat_template_kwargs: { enable_thinking: true, thinking: true } }
effortOffBody: { chat_template_kwargs: { enable_thinking: false, thinking: false } }
habits: { reasoningField: reasoning }
price: { input: 0, output: 0 }
