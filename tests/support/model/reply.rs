//! What a script tells the model server to answer.

use std::sync::Arc;

use serde_json::Value;

/// A model's answer, or an error. Each protocol renders it in its own way.
#[derive(Clone)]
pub struct Reply {
    pub(super) reasoning: String,
    pub(super) text: String,
    /// Names, and arguments as the text that is streamed.
    pub(super) calls: Vec<(String, String)>,
    pub(super) is_freeform: bool,
    pub(super) usage: Option<Usage>,
    pub(super) out_of_tokens: bool,
    pub(super) status: u16,
    pub(super) raw: Option<Vec<u8>>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) ending: Ending,
}

/// Token counts; `input` includes `cached`.
#[derive(Clone, Copy)]
pub struct Usage {
    pub input: usize,
    pub cached: usize,
    pub output: usize,
}

/// What happens once the content is sent, before the events that end the stream.
#[derive(Clone)]
pub enum Ending {
    Whole,
    Pause(Arc<dyn Fn() + Send + Sync>),
    Hang,
    Cut,
}

impl Reply {
    /// Text, streamed a word at a time.
    pub fn say(text: impl Into<String>) -> Self {
        Self {
            reasoning: String::new(),
            text: text.into(),
            calls: Vec::new(),
            is_freeform: false,
            usage: None,
            out_of_tokens: false,
            status: 200,
            raw: None,
            headers: Vec::new(),
            ending: Ending::Whole,
        }
    }

    pub fn call(name: impl Into<String>, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// Parallel calls.
    pub fn calls<N: Into<String>>(calls: impl IntoIterator<Item = (N, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, args)| (name.into(), args.to_string())).collect();
        Self { calls, ..Self::say("") }
    }

    /// A call whose arguments are exactly `arguments`, which need not be JSON.
    pub fn call_with_text(name: &str, arguments: &str) -> Self {
        Self { calls: vec![(name.to_owned(), arguments.to_owned())], ..Self::say("") }
    }

    /// On the Responses protocol, a call to a tool that takes plain text.
    pub fn freeform_call(name: &str, input: &str) -> Self {
        Self { is_freeform: true, ..Self::call_with_text(name, input) }
    }

    /// An HTTP error; `body` is text or a `json!` value.
    pub fn error(status: u16, body: impl ToString) -> Self {
        Self { status, ..Self::raw(body.to_string()) }
    }

    /// A 200 with exactly this body.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { raw: Some(body.into()), ..Self::say("") }
    }

    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    pub fn with_reasoning(self, reasoning: impl Into<String>) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Reports these counts, not a token for 4 bytes of request and 10 of output.
    /// `input` includes `cached`.
    pub fn with_usage(self, input: usize, cached: usize, output: usize) -> Self {
        Self { usage: Some(Usage { input, cached, output }), ..self }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_lowercase(), value.to_owned()));
        self
    }

    /// Ends as a reply does that has hit its output limit.
    pub fn out_of_tokens(self) -> Self {
        Self { out_of_tokens: true, ..self }
    }

    /// Sends the content, then nothing more for as long as the client stays.
    pub fn then_hang(self) -> Self {
        Self { ending: Ending::Hang, ..self }
    }

    /// Sends the content, then closes the connection without ending the stream.
    pub fn then_cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends the content, and ends the stream only once `wait` has returned.
    pub fn then_wait(self, wait: impl Fn() + Send + Sync + 'static) -> Self {
        Self { ending: Ending::Pause(Arc::new(wait)), ..self }
    }
}
