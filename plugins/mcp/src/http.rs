//! The transport to a server that has a URL.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
};
use rmcp::transport::{
    StreamableHttpClientTransport, auth::AuthClient, common::client_side_sse::SseRetryPolicy,
    streamable_http_client::StreamableHttpClientTransportConfig,
};

use crate::{
    boxed::BoxedTransport,
    call::Line,
    oauth::{self, Account},
    transport::Hopeless,
};

/// A call whose server has gone fails soon, rather than when its time is up.
#[derive(Debug)]
struct FewRetries;

impl SseRetryPolicy for FewRetries {
    fn retry(&self, tried: usize) -> Option<Duration> {
        (tried < 4).then(|| Duration::from_millis(250 << tried))
    }
}

pub async fn open(
    line: &Line,
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<BoxedTransport> {
    let (url, config) = configure(url, headers).map_err(|error| Hopeless(format!("{error:#}")))?;
    let has_key = config.custom_headers.contains_key(&AUTHORIZATION);
    let signed_in = match line.scope.lookup().filter(|_| !has_key) {
        Some(keys) => Account::new(url.clone(), keys, &line.home).authoriser().await?,
        None => None,
    };
    let authoriser = match signed_in {
        Some(authoriser) => authoriser,
        None => oauth::without_tokens(url.clone()).await?,
    };
    let client = tokio::task::spawn_blocking(move || dsh_actors::http::builder(&url).build());
    let client = AuthClient::new(client.await??, authoriser);
    Ok(BoxedTransport::new(StreamableHttpClientTransport::with_client(client, config)))
}

fn configure(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<(Url, StreamableHttpClientTransportConfig)> {
    let url = Url::parse(url).context("its url is not valid")?;
    ensure!(["http", "https"].contains(&url.scheme()), "its url must start with http or https");
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.retry_config = Arc::new(FewRetries);
    for (name, value) in headers {
        let name: HeaderName = name.trim().parse().context("a header's name is not valid")?;
        let mut value = HeaderValue::from_str(value.trim())
            .with_context(|| format!("its header {name} holds a control character"))?;
        value.set_sensitive(true);
        // The transport sets these itself.
        if name != "accept" && name != "content-type" {
            config.custom_headers.insert(name, value);
        }
    }
    Ok((url, config))
}
