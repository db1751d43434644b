//! Sends a request to a provider, and words whatever goes wrong for the user.

use std::{collections::HashMap, error::Error};

use dsh_actors::BoxFuture;
use dsh_events::{Failure, FailureCode};
use parking_lot::Mutex;
use reqwest::{Client, Method, Response, Url};
use tokio::task::spawn_blocking;

use super::{
    Provider, Route,
    endpoint::{shown, variable},
    misconfigured,
};
use crate::{encode::Body, failure};

/// How much of an error's body is read.
const LONGEST_COMPLAINT: usize = 64 << 10;

/// There is one client for each origin. It holds the connections that are kept alive between steps.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<String, Client>>);

impl Clients {
    async fn get(&self, url: &Url) -> Result<Client, Failure> {
        let origin = url.origin().ascii_serialization();
        if let Some(client) = self.0.lock().get(&origin) {
            return Ok(client.clone());
        }
        let builder = dsh_actors::http::builder(url);
        let built = match url.scheme() {
            "https" => spawn_blocking(|| builder.build()).await.map_err(misconfigured)?,
            _ => builder.build(),
        };
        let client = built.map_err(|error| {
            let advice = "install the system's CA certificates, or set SSL_CERT_FILE";
            misconfigured(format!(
                "cannot prepare a connection to {origin}: {}; {advice}",
                cause(&error)
            ))
        })?;
        Ok(self.0.lock().entry(origin).or_insert(client).clone())
    }
}

/// Nothing is sent until it is polled.
type Unsent = BoxFuture<'static, reqwest::Result<Response>>;

/// A request that is ready to go, and what it takes to make it again.
pub struct Draft {
    url: Url,
    body: Option<Body>,
    /// It is `None` if a command may have to supply the key, since a cancel must be able to stop that.
    request: Option<Result<Unsent, Failure>>,
}

/// The innermost error says what happened; the outer ones only repeat the address.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| failure::excerpt(&error.to_string()), cause)
}

/// Reads a body up to `most` bytes.
pub async fn text(response: &mut Response, most: usize) -> String {
    let mut body = Vec::new();
    while let Ok(Some(bytes)) = response.chunk().await {
        body.extend_from_slice(&bytes);
        if body.len() >= most {
            break;
        }
    }
    String::from_utf8_lossy(&body).into_owned()
}

impl Provider {
    /// Finds the key and the client for posting `body`, or with none for getting `url`. It sends nothing.
    pub async fn draft(&self, route: &Route, url: &Url, body: Option<Body>) -> Draft {
        let request = match route.settings.api_key_command.is_empty() {
            true => Some(self.request(route, url, body.clone()).await),
            false => None,
        };
        Draft { url: url.clone(), body, request }
    }

    /// Returns a response that reports success.
    pub async fn send(&self, route: &Route, draft: Draft) -> Result<Response, Failure> {
        let Draft { url, body, request } = draft;
        let request = match request {
            Some(request) => request,
            None => self.request(route, &url, body.clone()).await,
        };
        let mut outcome = self.send_once(route, &url, request).await;
        let is_absent = |it: &Result<_, Failure>| {
            it.as_ref().is_err_and(|it| it.code == FailureCode::Unreachable)
        };
        if let Some(port) = route.endpoint.fallback_port.filter(|_| is_absent(&outcome)) {
            let mut other = url.clone();
            other.set_port(Some(port)).ok();
            let request = self.request(route, &other, body.clone()).await;
            let there = self.send_once(route, &other, request).await;
            if !is_absent(&there) {
                return there;
            }
        }
        let unauthorised = outcome.as_ref().is_err_and(|failure| failure.status == Some(401));
        if unauthorised && self.token.forget().await {
            outcome = self.send_once(route, &url, self.request(route, &url, body).await).await;
        }
        outcome
    }

    async fn request(
        &self,
        route: &Route,
        url: &Url,
        body: Option<Body>,
    ) -> Result<Unsent, Failure> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut headers = route.endpoint.headers.clone();
        headers.extend(self.key_header(&route.settings).await?);
        let mut request =
            self.clients.get(url).await?.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(reqwest::Body::wrap(body));
        }
        Ok(Box::pin(request.send()))
    }

    async fn send_once(
        &self,
        route: &Route,
        url: &Url,
        request: Result<Unsent, Failure>,
    ) -> Result<Response, Failure> {
        let mut response = request?.await.map_err(|error| self.unsent(route, url, &error))?;
        let status = response.status();
        tracing::debug!(url = shown(url), %status, "model server answered");
        if status.is_success() {
            return Ok(response);
        }
        let complaint = text(&mut response, LONGEST_COMPLAINT).await;
        // A server may repeat the key, and not every failure passes through a journal.
        let complaint = self.credentials.secrets().await?.redact(complaint);
        let mut failure = failure::of_response(status.as_u16(), response.headers(), &complaint);
        if status.is_redirection() {
            let location =
                response.headers().get("location").and_then(|to| url.join(to.to_str().ok()?).ok());
            let location = location.as_ref().map_or("another address".into(), shown);
            failure.message = format!("it redirects to {location}, where the key is not sent");
        }
        if status.is_redirection()
            || matches!(status.as_u16(), 404 | 405) && !complaint.contains("not persisted")
        {
            failure.code = FailureCode::Config;
        }
        Err(self.explain(route, url, failure))
    }

    fn unsent(&self, route: &Route, url: &Url, error: &reqwest::Error) -> Failure {
        let why = cause(error);
        if why.contains("certificate") {
            let advice = "if you trust its issuer, add that to the system's certificates or to SSL_CERT_FILE";
            return misconfigured(format!("cannot trust {}: {why}; {advice}", shown(url)));
        }
        let code =
            if error.is_connect() { FailureCode::Unreachable } else { FailureCode::Transport };
        self.explain(route, url, Failure::new(code, why))
    }

    /// Adds who failed, and what the user can do about it.
    pub fn explain(&self, route: &Route, url: &Url, failure: Failure) -> Failure {
        use FailureCode::*;
        let (name, said, special) =
            (&self.name, failure.message.trim_end_matches('.'), &route.settings.advice);
        let status = failure.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let also = |advice: &Option<String>| {
            advice.iter().map(|text| format!("; {text}")).collect::<String>()
        };
        let (address, base) = (shown(url), variable(name, "BASE_URL"));
        let message = match failure.code {
            Auth => {
                let key = self.key_name(&route.settings);
                format!("{name} refused the key{status}: {said}; check {key}")
            }
            Quota => format!(
                "{name} has no credit or quota for this request{status}: {said}; add some, or use another --model{}",
                also(&special.quota)
            ),
            RateLimit => format!("{name} is limiting requests{status}: {said}"),
            ContextWindowExceeded => format!(
                "the conversation does not fit the model's context window at {name}{status}: {said}{}",
                also(&special.window)
            ),
            InvalidRequest => format!("{name} rejected the request{status}: {said}"),
            Config => format!(
                "{address} did not serve the request{status}: {said}; check the model's name, and {base} or the provider's baseURL"
            ),
            Unreachable => format!(
                "cannot reach {name} at {address}: {said}; check the network, the proxy and {base}{}",
                also(&special.transport)
            ),
            _ => format!("the request to {name} at {address} failed{status}: {said}"),
        };
        Failure { message, ..failure }
    }
}
