baseURL: http://127.0.0.1:9931/v1
# Where older servers listen.
fallbackPort: 8080
local: llamacpp
advice:
  transport: start it with "llama-server --jinja -m MODEL"
  window: restart llama-server with a larger --ctx-size
reasoningEfforts: [none, high]
effortBody: { chat_template_kwargs: { enable_thinking: true } }
effortOffBody: { chat_template_kwargs: { enable_thinking: false } }
habits: { reasoningField: reasoning_content }
price: { input: 0, output: 0 }
