//! The address on this machine that the browser comes back to.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

const SIGN_IN_PATIENCE: Duration = Duration::from_secs(600);
/// Browsers open spare connections and send nothing on them.
const REQUEST_PATIENCE: Duration = Duration::from_secs(2);
const REQUEST_BYTES: u64 = 64 << 10;

pub struct Redirect {
    listener: TcpListener,
    url: Url,
}

impl Redirect {
    pub async fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        let url = format!("http://{}/callback", listener.local_addr()?).parse()?;
        Ok(Self { listener, url })
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The address of the first request that has the `state` of this sign-in `page`. Any web page
    /// can send others.
    pub async fn arrival(&self, page: &Url) -> Result<Url> {
        let state =
            |url: &Url| url.query_pairs().find(|it| it.0 == "state").map(|it| it.1.into_owned());
        let waiting = async {
            loop {
                let (mut stream, _) = self.listener.accept().await?;
                let asked =
                    timeout(REQUEST_PATIENCE, self.request(&mut stream)).await.ok().flatten();
                let back = asked.filter(|url| state(url) == state(page));
                let (status, text) = match back {
                    Some(_) => {
                        ("200 OK", "You can close this page. dsh says how the sign-in went.")
                    }
                    None => ("404 Not Found", "This is not the sign-in that dsh waits for."),
                };
                let head = format!("content-type: text/plain\r\ncontent-length: {}", text.len());
                let answer =
                    format!("HTTP/1.1 {status}\r\n{head}\r\nconnection: close\r\n\r\n{text}");
                stream.write_all(answer.as_bytes()).await.ok();
                if let Some(back) = back {
                    return Ok(back);
                }
            }
        };
        timeout(SIGN_IN_PATIENCE, waiting).await.ok().context("nobody signed in, so dsh gave up")?
    }

    async fn request(&self, stream: &mut TcpStream) -> Option<Url> {
        let mut lines = BufReader::new(stream.take(REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        self.url.join(first.split(' ').nth(1)?).ok()
    }
}
