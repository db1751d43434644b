//! The hosts that a plugin has declared. A redirect is not followed, so it cannot lead elsewhere.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::is_local_address;
use parking_lot::Mutex;
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Visit, bytes_of, spell, undeclared};

/// With more unread than this, the oldest is hung up on.
const MOST_OPEN: usize = 32;
const SILENCE_LIMIT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<String>,
    /// A body that is not text.
    bytes: Option<String>,
}

/// The responses that are not read to their end, by id.
#[derive(Default)]
pub struct Bodies {
    open: Mutex<(u64, BTreeMap<u64, Body>)>,
    clients: Mutex<BTreeMap<String, Client>>,
}

struct Body {
    response: Response,
    /// The start of a character whose end has yet to come.
    held: Vec<u8>,
}

impl Visit {
    pub(super) async fn fetch(
        &self,
        Fetch { url, method, headers, body, bytes }: Fetch,
    ) -> Result<Value> {
        let url: Url = url.parse().with_context(|| format!("{url:?} is not a URL"))?;
        if !self.instance.manifest.permissions.admits_url(&url) {
            return Err(undeclared(format!("connect to {}", url.authority()), "hosts"));
        }
        ensure!(!self.is_rerun(), "a rerun does not use the network");
        let method = method.as_deref().unwrap_or("GET").to_ascii_uppercase().parse()?;
        let origin = url.origin().ascii_serialization();
        let mut request = self.bodies.client(&origin, &url).await?.request(method, url);
        for (name, value) in headers {
            ensure!(!name.eq_ignore_ascii_case("host"), "a plugin may not set the header Host");
            request = request.header(name, value);
        }
        let body = bytes.as_deref().map(bytes_of).transpose()?.or(body.map(String::into_bytes));
        let sent = body.into_iter().fold(request, |it, body| it.body(body)).send().await;
        // A client keeps the addresses that it first found, which may have been none.
        let response = sent.inspect_err(|_| drop(self.bodies.clients.lock().remove(&origin)))?;
        let header =
            |(name, value): (&reqwest::header::HeaderName, &reqwest::header::HeaderValue)| {
                (name.to_string(), Value::from(String::from_utf8_lossy(value.as_bytes())))
            };
        let headers: Map<_, _> = response.headers().iter().map(header).collect();
        let status = response.status().as_u16();
        let (last, open) = &mut *self.bodies.open.lock();
        *last += 1;
        open.insert(*last, Body { response, held: Vec::new() });
        if open.len() > MOST_OPEN {
            open.pop_first();
        }
        Ok(json!({"status": status, "headers": headers, "body": last}))
    }
}

impl Bodies {
    async fn client(&self, origin: &str, url: &Url) -> Result<Client> {
        if let Some(client) = self.clients.lock().get(origin) {
            return Ok(client.clone());
        }
        let url = url.clone();
        let client = tokio::task::spawn_blocking(move || connect(&url)).await??;
        self.clients.lock().insert(origin.into(), client.clone());
        Ok(client)
    }

    /// Gives the next piece, or null at the end.
    pub async fn read(&self, id: u64, as_text: bool) -> Result<Value> {
        let body = self.open.lock().1.remove(&id);
        let Body { mut response, mut held } = body.context("the response has been read already")?;
        let Some(bytes) = response.chunk().await? else { return Ok(Value::Null) };
        held.extend(bytes);
        let unfinished =
            held.utf8_chunks().last().filter(|_| as_text).map_or(0, |chunk| chunk.invalid().len());
        let rest = held.split_off(held.len() - unfinished);
        self.open.lock().1.insert(id, Body { response, held: rest });
        Ok(if as_text { String::from_utf8_lossy(&held).into() } else { spell(&held) })
    }
}

/// Whoever owns a name chooses its addresses, so a name may not lead to this machine.
fn connect(url: &Url) -> Result<Client> {
    let mut builder = dsh_actors::http::builder(url).read_timeout(SILENCE_LIMIT);
    if let Some(name) = url.domain().filter(|_| !dsh_actors::http::is_loopback(url)) {
        // Behind a proxy a name may not resolve here at all; then no address is left to dial directly.
        let addresses = url.socket_addrs(|| None).unwrap_or_default();
        ensure!(
            !addresses.iter().any(|it| is_local_address(it.ip())),
            "{name} leads to this machine or its link; to reach that, declare its address"
        );
        builder = builder.resolve_to_addrs(name, &addresses);
    }
    Ok(builder.build()?)
}
