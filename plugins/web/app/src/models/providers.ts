// How providers are named and ordered.
import { sort } from "d3-array";
import { useCall } from "../api/calls";
import type { Provider } from "../api/types";

const brands = new Map([
  ["deepseek", "DeepSeek"],
  ["anthropic", "Anthropic"],
  ["openai", "OpenAI"],
  ["gemini", "Gemini"],
  ["openrouter", "OpenRouter"],
  ["mistral", "Mistral"],
  ["groq", "Groq"],
  ["zai", "Z.ai"],
  ["azure", "Azure OpenAI"],
  ["bedrock", "Bedrock"],
  ["vertex", "Vertex AI"],
  ["ollama", "Ollama"],
  ["llamacpp", "llama.cpp"],
  ["vllm", "vLLM"],
]);
const order = [...brands.keys()];

export const brandOf = ({ name }: Provider) => brands.get(name) ?? name;

export const isShipped = ({ name }: Provider) => brands.has(name);

/** Whether it is a server that the user runs or has added, which may want no key. */
export const isLocal = ({ name }: Pick<Provider, "name">) =>
  !brands.has(name) || ["ollama", "llamacpp", "vllm"].includes(name);

/** The user's own come first. The scripted models need no setting up. */
export function useProviders() {
  const { data, error } = useCall("model/providers", {});
  const offered = data?.filter(({ name }) => name !== "scripted");
  return { providers: offered && sort(offered, ({ name }) => order.indexOf(name)), error };
}
