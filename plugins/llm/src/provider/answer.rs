//! One request from end to end: encode it, send it, and decode the answer as it arrives.

use std::{sync::Arc, time::Duration};

use dsh_actors::{
    now,
    seams::{Blobs, ChunkStream, Exchange, LlmCall, Wiretap},
};
use dsh_events::{Chunk, Failure, FailureCode, RequestConfig, SessionId};
use reqwest::Response;
use tokio::time::timeout;

use super::{
    Provider, Route,
    concession::Refused,
    http::{Draft, cause},
    recording::Recording,
    truncation::Prompt,
};
use crate::{
    catalog::Settings,
    decode::Decoder,
    encode::{Body, Images},
    failure::TOO_LARGE,
    wire::Api,
};

const MINUTE: u64 = 60_000;

/// How long a finished answer waits for its usage, and then for the end of its body, without which
/// the connection cannot be used again.
const USAGE_PATIENCE: Duration = Duration::from_secs(5);
const CLOSING_PATIENCE: Duration = Duration::from_millis(200);

struct Encoded {
    api: Api,
    body: Body,
    prefix: Option<String>,
}

/// How long a server may stay silent before it has begun to answer, and after.
fn patience(settings: &Settings, begun: bool) -> Duration {
    // A small machine reads a long prompt for many minutes, and a retry would only start over.
    // A connection that died meanwhile is found by TCP's keep-alive probes.
    Duration::from_millis(match (begun, settings.local) {
        (false, _) => settings.first_token_timeout_ms.unwrap_or(60 * MINUTE),
        (true, None) => settings.stream_idle_timeout_ms.unwrap_or(5 * MINUTE),
        (true, Some(_)) => settings.stream_idle_timeout_ms.unwrap_or(15 * MINUTE),
    })
}

fn silence(waited: Duration) -> Failure {
    Failure::new(FailureCode::Timeout, format!("it sent nothing for {waited:?}"))
}

/// Feeds the decoder with the next read. Returns whether more may come.
async fn read(
    response: &mut Response,
    decoder: &mut Decoder,
    settings: &Settings,
    recording: Option<&mut Recording>,
) -> Result<bool, Failure> {
    let wait = match (decoder.has_ended(), decoder.has_finished()) {
        (true, _) => CLOSING_PATIENCE,
        (false, true) => USAGE_PATIENCE,
        (false, false) => patience(settings, decoder.has_begun()),
    };
    match timeout(wait, response.chunk()).await {
        Ok(Ok(Some(bytes))) => {
            if let Some(recording) = recording {
                recording.keep(&bytes);
            }
            decoder.feed(&bytes).map(|()| true)
        }
        Ok(Ok(None)) => Ok(false),
        _ if decoder.has_ended() || decoder.has_finished() => Ok(false),
        Ok(Err(error)) => Err(Failure::new(
            FailureCode::Transport,
            format!("the answer was cut off ({})", cause(&error)),
        )),
        Err(_) => Err(silence(wait)),
    }
}

impl Provider {
    pub async fn answer(self: Arc<Self>, call: LlmCall) -> ChunkStream {
        let (session, preamble) = (call.session.clone(), call.request.preamble.clone());
        let prepared = self.prepare(call).await;
        Box::pin(async_stream::try_stream! {
            let (config, started) = (&preamble.header().config, now());
            let (route, Encoded { api, body, mut prefix }, draft) = prepared?;
            let explain = |failure| self.failed(&route, failure);
            let tapped = self.tapped(&session, config, &body);
            let prompt = Prompt { session, preamble: &preamble, estimate: body.tokens };
            self.check_before(&route, &prompt).map_err(explain)?;
            let refused = Refused { config, has_images: body.has_images, started };
            let begun = self.begin(&route, body, draft).await;
            let mut recording = None;
            if let Some(exchange) = tapped {
                let status = begun.as_ref().map_or_else(|it| it.status, |it| Some(it.status().as_u16()));
                let exchange = Exchange { status, ..exchange };
                recording = Recording::start(&self.scope, &exchange);
                self.tell_taps(exchange).await;
            }
            let mut response = begun.map_err(|failure| self.concede(failure, &refused))?;
            let (mut decoder, mut reported, mut open) = (Decoder::new(api), None, true);
            while open {
                let mut outcome = read(&mut response, &mut decoder, &route.settings, recording.as_mut()).await;
                if outcome == Ok(false) {
                    outcome = decoder.end(prefix.take()).map(|()| false);
                }
                let mut chunks = decoder.take();
                for chunk in &mut chunks {
                    if let Chunk::Usage { usage } = chunk {
                        let priced = || Some(config.price.as_ref()?.cost(usage, started));
                        usage.cost = usage.cost.or_else(priced);
                        reported = Some(**usage);
                    }
                }
                if !chunks.is_empty() {
                    yield chunks;
                }
                open = outcome.map_err(explain)?;
            }
            if let Some(usage) = reported {
                self.check_after(&route, &prompt, usage.prompt_tokens()).await.map_err(explain)?;
            }
        })
    }

    async fn prepare(&self, call: LlmCall) -> Result<(Arc<Route>, Encoded, Draft), Failure> {
        let route = self.route(Some(&call.request.preamble.header().config.model))?;
        let encoded = self.encode(call).await?;
        let draft = self.draft(&route, &route.endpoint.answers, Some(encoded.body.clone())).await;
        Ok((route, encoded, draft))
    }

    /// The body is copied only if there is somebody to show it to.
    fn tapped(&self, session: &SessionId, config: &RequestConfig, body: &Body) -> Option<Exchange> {
        (!self.scope.registered::<Wiretap>().is_empty()).then(|| Exchange {
            session: session.clone(),
            provider: config.provider.clone(),
            model: config.model.clone(),
            body: String::from_utf8_lossy(&body.to_vec()).into(),
            status: None,
            answer: None,
        })
    }

    async fn tell_taps(&self, exchange: Exchange) {
        let taps = self.scope.registered::<Wiretap>();
        for tap in taps.iter().filter(|tap| !tap.wants_answer) {
            let exchange = exchange.clone();
            tap.scope.run(async { (tap.hear)(exchange).await }).await.ok();
        }
    }

    /// It takes the call, so that the history is no longer shared once the request is on its way.
    async fn encode(&self, LlmCall { session, request }: LlmCall) -> Result<Encoded, Failure> {
        let mut encoder = self.encoders.take(&session, &request)?;
        let mut images = Images::new();
        for (entry, image) in encoder.images_needed(&request) {
            let id = image.attachment_id.clone();
            let content = match self.scope.lookup::<Blobs>() {
                Some(blobs) => blobs.get(id.clone()).await,
                None => Err(anyhow::anyhow!("no row provides blobs")),
            };
            let content = content.map_err(|error| {
                let seq = entry.seq;
                let advice =
                    format!("leave it out with \"dsh omit {session} --event {seq} --part images\"");
                let why = format!("cannot read the image of event {seq}: {error:#}; {advice}");
                Failure::new(FailureCode::Internal, why)
            })?;
            images.insert(id, content);
        }
        let body = encoder.encode(&request, &images);
        let encoded = Encoded { api: encoder.wire().api, body, prefix: encoder.prefix() };
        self.encoders.keep(&session, &request, encoder);
        Ok(encoded)
    }

    async fn begin(&self, route: &Route, body: Body, draft: Draft) -> Result<Response, Failure> {
        let (wait, size, has_images) =
            (patience(&route.settings, false), body.bytes(), body.has_images);
        let sent = match route.settings.max_request_bytes.filter(|most| size > *most) {
            Some(most) => {
                let why = format!("it has {size} bytes, and maxRequestBytes is {most}");
                let failure = Failure::new(FailureCode::InvalidRequest, why);
                Err(Failure { status: Some(TOO_LARGE), ..self.failed(route, failure) })
            }
            None => timeout(wait, self.send(route, draft))
                .await
                .unwrap_or_else(|_| Err(self.failed(route, silence(wait)))),
        };
        sent.map_err(|mut failure| {
            self.doubt(route);
            // With no image to leave out, only compaction can make the request smaller.
            if (failure.status, failure.code) == (Some(TOO_LARGE), FailureCode::InvalidRequest)
                && !has_images
            {
                failure.code = FailureCode::ContextWindowExceeded;
            }
            failure
        })
    }

    fn failed(&self, route: &Route, failure: Failure) -> Failure {
        self.doubt(route);
        self.explain(route, &route.endpoint.answers, failure)
    }

    /// A local server that failed may come back with another window, so it is asked again.
    fn doubt(&self, route: &Route) {
        if route.settings.local.is_some() || route.is_ollama() {
            self.configs.lock().clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_a_long_prefill_is_waited_for_and_the_same_silence_later_is_not() {
        let six_minutes = Duration::from_secs(6 * 60);
        assert!(patience(&Settings::default(), false) > six_minutes);
        assert!(patience(&Settings::default(), true) < six_minutes);
    }
}
