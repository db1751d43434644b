//! What both tools do with HTTP: build a client off the actors' thread, and read a bounded body.

use anyhow::{Context, Result};
use reqwest::{Client, ClientBuilder, Response};

/// The rest of a body is not downloaded.
pub const MOST_BYTES: usize = 5_000_000;

pub async fn client(builder: ClientBuilder) -> Result<Client> {
    tokio::task::spawn_blocking(|| builder.build()).await?.context("cannot set up an HTTP client")
}

/// The body up to [`MOST_BYTES`], and whether it went on.
pub async fn body(mut response: Response) -> Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.context("the answer broke off")? {
        body.extend_from_slice(&chunk);
        if body.len() > MOST_BYTES {
            body.truncate(MOST_BYTES);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

/// The first `most` characters.
pub fn start_of(text: &str, most: usize) -> &str {
    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
}
