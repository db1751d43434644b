//! How many tokens something takes, without a tokenizer. The estimates err high.

use crate::{Preamble, Request, SessionState};

/// Prose has about 4 bytes to a token, and code a little over 3.
pub const BYTES_PER_TOKEN: usize = 3;

/// An image costs about this many tokens, however many bytes it has.
const IMAGE_TOKENS: usize = 2000;

/// The JSON around a tool's name, description and schema.
const TOOL_FRAME_BYTES: usize = 80;

pub fn estimate_tokens(json_bytes: usize, images: usize) -> u64 {
    (json_bytes / BYTES_PER_TOKEN + images * IMAGE_TOKENS) as u64
}

pub(crate) fn tool_bytes(tool: &dsh_events::ToolSpec) -> usize {
    let texts = [&tool.name, &tool.description, tool.parameters.as_str()];
    TOOL_FRAME_BYTES + texts.map(str::len).iter().sum::<usize>()
}

impl Preamble {
    pub fn tokens(&self) -> u64 {
        let tools = self.header().tools.iter().map(tool_bytes);
        estimate_tokens(self.system().len() + tools.sum::<usize>(), 0)
    }
}

impl Request {
    pub fn tokens(&self) -> u64 {
        self.preamble.tokens() + self.history.tokens()
    }
}

impl SessionState {
    /// An estimate of the size of the next request.
    pub fn tokens(&self) -> u64 {
        self.request().tokens()
    }
}
