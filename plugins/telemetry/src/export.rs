//! Sends spans in batches, as OTLP over HTTP. What a collector cannot take in time is dropped.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use dsh_actors::{CancellationToken, Kernel, Scope};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse},
    common::v1::InstrumentationScope,
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span},
};
use prost::Message;
use reqwest::{Client, header::CONTENT_TYPE};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{settings::Settings, span::attribute};

const QUEUE_SPANS: usize = 4096;
/// Collectors take 4 MiB by default.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_WAIT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Clone)]
pub struct Exporter {
    queue: mpsc::Sender<Span>,
    settings: Arc<Settings>,
    kernel: Kernel,
    has_complained: Arc<AtomicBool>,
    /// Once this is cancelled, nothing waits or is tried twice.
    ending: CancellationToken,
}

impl Exporter {
    pub fn start(scope: &Scope, settings: Arc<Settings>, kernel: Kernel) -> Self {
        let ((queue, spans), (has_complained, ending)) =
            (mpsc::channel(QUEUE_SPANS), Default::default());
        let exporter = Self { queue, settings, kernel, has_complained, ending };
        scope.spawn(exporter.clone().work(spans));
        exporter
    }

    pub fn send(&self, span: Span) {
        if self.queue.try_send(span).is_err() {
            self.complain("it takes them too slowly");
        }
    }

    /// Resolves when all spans have been sent. No more can be.
    pub async fn flush(&self) {
        self.ending.cancel();
        self.queue.closed().await;
    }

    /// Warns the user, but only once in a process.
    pub fn complain(&self, why: &str) {
        if !self.has_complained.swap(true, Ordering::Relaxed) {
            let collector = self.settings.url.origin().ascii_serialization();
            self.kernel.warn(format!("some traces did not reach {collector}: {why}"));
        }
    }

    async fn work(self, mut spans: mpsc::Receiver<Span>) {
        let mut client = None;
        loop {
            let first = tokio::select! {
                biased;
                Some(span) = spans.recv() => span,
                () = self.ending.cancelled() => return,
            };
            let (mut bytes, mut batch) = (first.encoded_len(), vec![first]);
            let fill = async {
                while bytes < BATCH_BYTES && batch.len() < QUEUE_SPANS / 8 {
                    let span = tokio::select! {
                        biased;
                        Some(span) = spans.recv() => span,
                        () = self.ending.cancelled() => return,
                    };
                    bytes += span.encoded_len();
                    batch.push(span);
                }
            };
            timeout(BATCH_WAIT, fill).await.ok();
            if let Err(error) = self.deliver(&mut client, batch).await {
                self.complain(&error.root_cause().to_string());
            }
        }
    }

    async fn deliver(&self, client: &mut Option<Client>, spans: Vec<Span>) -> Result<()> {
        let Settings { url, headers, .. } = &*self.settings;
        let client = match client {
            Some(client) => client,
            None => {
                let url = url.clone();
                let build =
                    move || dsh_actors::http::builder(&url).timeout(REQUEST_TIMEOUT).build();
                client.insert(tokio::task::spawn_blocking(build).await??)
            }
        };
        let (body, mut delays) = (self.request(spans).encode_to_vec(), RETRY_DELAYS.into_iter());
        loop {
            let request = client.post(url.clone()).headers(headers.clone());
            let request = request.header(CONTENT_TYPE, "application/x-protobuf").body(body.clone());
            let error = match request.send().await {
                Ok(answer) if answer.status().is_success() => return check(answer).await,
                Ok(answer) if [429, 502, 503, 504].contains(&answer.status().as_u16()) => {
                    anyhow!("it answered {}", answer.status())
                }
                Ok(answer) => bail!("it answered {}", answer.status()),
                Err(error) => error.without_url().into(),
            };
            match delays.next() {
                Some(delay) if !self.ending.is_cancelled() => {
                    self.ending.run_until_cancelled(sleep(delay)).await;
                }
                _ => return Err(error),
            }
        }
    }

    fn request(&self, spans: Vec<Span>) -> ExportTraceServiceRequest {
        let resource = self.settings.resource.iter();
        let attributes = resource.map(|(name, value)| attribute(name, value.as_str())).collect();
        let (name, version) = ("dsh".into(), env!("CARGO_PKG_VERSION").into());
        let scope = Some(InstrumentationScope { name, version, ..Default::default() });
        ExportTraceServiceRequest {
            resource_spans: vec![ResourceSpans {
                resource: Some(Resource { attributes, ..Default::default() }),
                scope_spans: vec![ScopeSpans { scope, spans, ..Default::default() }],
                ..Default::default()
            }],
        }
    }
}

/// A collector may take a request and refuse some of its spans.
async fn check(mut answer: reqwest::Response) -> Result<()> {
    let body = answer.chunk().await.ok().flatten().unwrap_or_default();
    match ExportTraceServiceResponse::decode(body).ok().and_then(|it| it.partial_success) {
        Some(it) if it.rejected_spans > 0 => bail!("it refused {} spans", it.rejected_spans),
        _ => Ok(()),
    }
}
