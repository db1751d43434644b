//! JSON that only grows, kept in pieces that every request can share without copying.

use std::{
    collections::VecDeque,
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use dsh_events::ToolSpec;
use dsh_projections::estimate_tokens;
use http_body::{Frame, SizeHint};
use serde::Serialize;

const PIECE: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Buffer {
    sealed: Vec<Bytes>,
    sealed_bytes: usize,
    /// Always holds the last byte, so that it can be looked at and taken back.
    open: Vec<u8>,
    images: usize,
    image_bytes: usize,
}

impl Buffer {
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.open.extend_from_slice(json.as_bytes());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        // Strings, numbers and parsed JSON always serialise, and a vector takes every write.
        serde_json::to_writer(&mut self.open, value).ok();
        self
    }

    /// Starts the next element of a list, or the next field of an object, with `json`.
    pub fn item(&mut self, json: &str) -> &mut Self {
        if !matches!(self.open.last(), Some(b'[' | b'{')) {
            self.open.push(b',');
        }
        self.raw(json)
    }

    pub fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.item("").value(name).raw(":").value(value)
    }

    /// Lets more fields into the object that was closed last.
    pub fn reopen(&mut self) -> &mut Self {
        self.open.pop();
        self
    }

    /// Writes an image as a string: `lead`, then its content in base64.
    pub fn image(&mut self, lead: &str, content: &[u8]) -> &mut Self {
        let data = STANDARD.encode(content);
        self.images += 1;
        self.image_bytes += data.len();
        self.value(lead).reopen().raw(&data).raw("\"")
    }

    /// Writes the `tools` field, which servers refuse to see empty.
    pub fn tools(
        &mut self,
        tools: &[ToolSpec],
        write: impl for<'a> Fn(&'a mut Self, &ToolSpec) -> &'a mut Self,
    ) {
        if !tools.is_empty() {
            tools.iter().fold(self.item(r#""tools":["#), write).raw("]");
        }
    }

    /// Writes the fields of a tool, with its schema under the name `schema`.
    pub fn tool(&mut self, tool: &ToolSpec, schema: &str) -> &mut Self {
        self.field("name", &tool.name).field("description", &tool.description);
        self.field(schema, &tool.parameters)
    }

    pub fn data_url(&mut self, media_type: &str, content: &[u8]) -> &mut Self {
        self.image(&format!("data:{media_type};base64,"), content)
    }

    pub fn seal(&mut self) {
        if self.open.len() >= PIECE {
            let last = self.open.split_off(self.open.len() - 1);
            let piece = std::mem::replace(&mut self.open, last).into_boxed_slice();
            self.sealed_bytes += piece.len();
            self.sealed.push(piece.into());
        }
    }

    /// A generous estimate of the prompt's size.
    pub fn tokens(&self) -> u64 {
        let text = self.sealed_bytes + self.open.len() - self.image_bytes;
        estimate_tokens(text, self.images)
    }

    pub fn into_body(self) -> Body {
        let tokens = self.tokens();
        Body {
            tokens,
            has_images: self.images > 0,
            pieces: self.sealed.into_iter().chain([self.open.into()]).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Body {
    /// A generous estimate of the prompt's size.
    pub tokens: u64,
    pub has_images: bool,
    pieces: VecDeque<Bytes>,
}

impl Body {
    pub fn of(json: &serde_json::Value) -> Self {
        Self { tokens: 0, has_images: false, pieces: [json.to_string().into()].into() }
    }

    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len() as u64).sum()
    }

    pub fn to_vec(&self) -> Vec<u8> {
        Vec::from(self.pieces.clone()).concat()
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.pieces.pop_front().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The size is exact, so that the request has a Content-Length: some servers take no chunked body.
    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes())
    }
}
