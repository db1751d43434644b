//! Turns a response's bytes into text, by its headers.

use anyhow::Result;
use dsh_actors::tool::ToolError;
use encoding_rs::{Encoding, UTF_8};
use reqwest::{
    Response,
    header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap},
};

use super::markdown;

pub struct Page {
    pub text: String,
    /// Some of the body was left out.
    pub cut: bool,
}

pub struct Format {
    html: bool,
    charset: Option<&'static Encoding>,
}

impl Format {
    /// Refuses what is not text, before it is downloaded.
    pub fn of(headers: &HeaderMap) -> Result<Self, ToolError> {
        let header = |name| {
            headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("").to_lowercase()
        };
        let (content_type, packing) = (header(CONTENT_TYPE), header(CONTENT_ENCODING));
        let media = content_type.split(';').next().unwrap_or_default().trim();
        let subtype = media.rsplit(['/', '+', '-']).next().unwrap_or_default();
        let textual = ["", "json", "ndjson", "xml", "javascript", "yaml", "toml", "sh", "sql"];
        if !media.starts_with("text/") && !textual.contains(&subtype) {
            return Err(not_text(media));
        }
        if ["gzip", "deflate", "br", "zstd"].contains(&packing.as_str()) {
            return Err(not_text(&format!("packed with {packing}")));
        }
        let html = matches!(media, "text/html" | "application/xhtml+xml");
        Ok(Self { html, charset: charset(&content_type) })
    }

    pub fn read(self, body: &[u8]) -> Result<Page> {
        let in_meta = || {
            let head = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_lowercase();
            charset(head.split_once("<meta").filter(|_| self.html)?.1)
                .map(Encoding::output_encoding)
        };
        let text = self.charset.or_else(in_meta).unwrap_or(UTF_8).decode(body).0;
        if self.html {
            markdown::convert(&text)
        } else if text.contains('\0') {
            Err(not_text("binary").into())
        } else {
            Ok(Page { text: text.into_owned(), cut: false })
        }
    }
}

/// File hosts give every download the one type, so there the name decides.
pub fn is_pdf(response: &Response) -> bool {
    let media = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media = media.unwrap_or_default().to_lowercase();
    let is_named = response.url().path().to_lowercase().ends_with(".pdf");
    media.starts_with("application/pdf") || (is_named && media.contains("octet-stream"))
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(label.split(['"', '\'', ';', ' ', '/', '>']).next()?.as_bytes())
}

fn not_text(what: &str) -> ToolError {
    let message = format!("the answer is {what}, not text; to download it, use a command");
    ToolError::new("WEB_NOT_TEXT", message)
}
