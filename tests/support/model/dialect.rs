//! The providers that the model server can stand in for, and how each words an error.

use serde_json::{Value, json};

use super::rules::Refusal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    DeepSeek,
    Anthropic,
    OpenAi,
    Gemini,
    Zai,
    OpenRouter,
    Groq,
    Mistral,
    Azure,
    Bedrock,
    Vertex,
    Ollama,
    LlamaCpp,
    Vllm,
}

impl Dialect {
    /// Whether Claude answers on its Messages route.
    pub(super) fn serves_claude(self) -> bool {
        matches!(self, Self::Anthropic | Self::Bedrock | Self::Vertex)
    }

    pub(super) fn serves_gpt(self) -> bool {
        matches!(self, Self::OpenAi | Self::Azure)
    }

    /// The headers of which one must carry a key; none for a local server.
    pub(super) fn key_headers(self) -> &'static [&'static str] {
        match self {
            Self::Ollama | Self::LlamaCpp | Self::Vllm => &[],
            Self::DeepSeek => &["x-api-key", "authorization"],
            Self::Anthropic | Self::Bedrock => &["x-api-key"],
            Self::Azure => &["api-key"],
            _ => &["authorization"],
        }
    }

    pub(super) fn most_output(self) -> usize {
        match self {
            Self::DeepSeek => 384_000,
            Self::Gemini | Self::Groq => 65_536,
            Self::Ollama | Self::LlamaCpp | Self::Vllm => usize::MAX,
            _ => 131_072,
        }
    }

    /// The provider's text for a prompt that does not fit. Ollama has none: it cuts the prompt.
    pub(super) fn overflow(self, prompt: usize, output: usize, window: usize) -> Option<String> {
        let total = prompt + output;
        Some(match self {
            Self::Ollama => return None,
            Self::Anthropic | Self::Vertex => {
                format!("prompt is too long: {total} tokens > {window} maximum")
            }
            Self::Bedrock => "Input is too long for requested model.".to_owned(),
            Self::OpenAi | Self::Azure => "Your input exceeds the context window.".to_owned(),
            Self::Gemini => {
                format!("The input token count ({total}) exceeds the maximum allowed ({window}).")
            }
            Self::Groq => "Please reduce the length of the messages or completion.".to_owned(),
            Self::Mistral => {
                format!("{total} tokens, too large for model with {window} maximum context length")
            }
            Self::Zai => "Prompt exceeds max length".to_owned(),
            Self::LlamaCpp => format!(
                "request ({total} tokens) exceeds the available context size ({window} tokens)"
            ),
            Self::DeepSeek | Self::OpenRouter | Self::Vllm => format!(
                "This model's maximum context length is {window} tokens. However, you requested \
                 {total} tokens ({prompt} in the messages, {output} in the completion)."
            ),
        })
    }

    /// An error in the provider's own envelope.
    pub fn error(self, status: u16, kind: &str, message: &str) -> Value {
        match self {
            Self::Anthropic | Self::Bedrock | Self::Vertex => {
                json!({"type": "error", "error": {"type": kind, "message": message}})
            }
            Self::Gemini => {
                json!([{"error": {"code": status, "message": message, "status": kind}}])
            }
            Self::Mistral => json!({"object": "error", "message": message, "type": kind}),
            Self::OpenRouter | Self::LlamaCpp => {
                json!({"error": {"code": status, "message": message, "type": kind}})
            }
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": kind}}),
        }
    }

    pub(super) fn error_body(self, refusal: &Refusal) -> Value {
        let unknown = refusal.status == 401;
        let kind = if unknown { "authentication_error" } else { "invalid_request_error" };
        self.error(refusal.status, kind, &refusal.why)
    }
}
