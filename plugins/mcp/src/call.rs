//! Requests to a server, across its reconnections: waiting for it, time limits and cancellation.

use std::{
    error::Error,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use dsh_actors::{
    Scope,
    seams::{McpState, Secrets},
    tool::ToolError,
};
use dsh_events::ToolCode;
use dsh_projections::{bytes, duration, start_and_end};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{CancelledNotificationParam, ClientRequest, CustomRequest, RequestId},
    service::PeerRequestOptions,
    transport::streamable_http_client::StreamableHttpError,
};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use crate::{activity::Activity, definition::AutoApprove, elicitation::Callers};

/// How long a call waits for a server that is away.
const OUTAGE_WAIT: Duration = Duration::from_secs(10);
/// How long a request to the model waits for a list that has changed.
const RELIST_WAIT: Duration = Duration::from_secs(1);
/// A call that keeps reporting progress may take this long.
const LONGEST_CALL: Duration = Duration::from_secs(3600);
const ERROR_BYTES: usize = 4096;
const MOST_PAGES: usize = 100;

#[derive(Clone)]
pub struct Status {
    pub state: McpState,
    pub problem: Option<String>,
    pub peer: Option<Peer<RoleClient>>,
    /// The server's lists must be fetched again, which also shows whether it is still there.
    pub stale: bool,
    /// A request to the model waits for the server's lists until this time.
    pub awaited: Option<Instant>,
}

/// The way to one server, which stays good when the connection is replaced. Clones share it.
#[derive(Clone)]
pub struct Line {
    pub name: Arc<str>,
    pub status: watch::Sender<Status>,
    pub patience: Duration,
    pub auto_approve: Arc<AutoApprove>,
    pub scope: Scope,
    pub secrets: Secrets,
    pub home: Arc<Path>,
    pub roots: Arc<[PathBuf]>,
    pub callers: Callers,
    pub activity: Activity,
}

impl Line {
    pub fn doubt(&self) {
        self.status.send_modify(|status| {
            status.stale = true;
            if status.state == McpState::Ready {
                status.awaited.get_or_insert(Instant::now() + RELIST_WAIT);
            }
        });
    }

    pub async fn until(&self, holds: impl FnMut(&Status) -> bool) {
        self.status.subscribe().wait_for(holds).await.ok();
    }

    /// Waits, briefly, for lists that are on their way.
    pub async fn listed(&self) {
        let awaited = self.status.borrow().awaited;
        if let Some(deadline) = awaited.filter(|deadline| *deadline > Instant::now()) {
            timeout_at(deadline, self.until(|it| it.awaited != Some(deadline))).await.ok();
        }
    }

    pub async fn peer(&self) -> Result<Peer<RoleClient>, ToolError> {
        let open = |it: &Status| it.peer.clone().filter(|peer| !peer.is_transport_closed());
        let is_cut = self.status.borrow().peer.as_ref().is_some_and(Peer::is_transport_closed);
        if is_cut {
            self.doubt();
        }
        let settled = self.until(|it| open(it).is_some() || it.state == McpState::Failed);
        timeout(OUTAGE_WAIT.min(self.patience), settled).await.ok();
        let status = self.status.borrow();
        open(&status).ok_or_else(|| {
            let why = status.problem.as_deref().unwrap_or("it is still starting");
            let message =
                format!("the server {} is not connected, so nothing was sent: {why}", self.name);
            ToolError::new("MCP_UNAVAILABLE", message)
        })
    }

    /// The request is sent once at most. Dropping the future tells the server to stop.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let answer = self.ask(&self.peer().await?, method, params, self.patience).await;
        answer.map_err(|error| self.failure(error))
    }

    pub async fn list(&self, method: &str, field: &str) -> Result<Vec<Value>, ToolError> {
        let pages = self.pages(&self.peer().await?, method, field, self.patience).await;
        pages.map_err(|error| self.failure(error))
    }

    fn failure(&self, error: ServiceError) -> ToolError {
        // Keys are replaced before the text is cut, because half of a key would not be recognised.
        let words = self.secrets.redact(explain(&error));
        let (name, words) = (&self.name, start_and_end(&words, ERROR_BYTES, " […] "));
        if let ServiceError::Timeout { .. } = error {
            let message = format!("the call to the server {name} was cancelled: {words}");
            return ToolError::new(ToolCode::TOOL_TIMEOUT, message);
        }
        // Over HTTP, a failed request is the only sign that the server has gone or forgotten us.
        self.doubt();
        match error {
            ServiceError::McpError(_) => {
                ToolError::new("MCP_ERROR", format!("the server {name} says: {words}"))
            }
            _ => ToolError::new(
                ToolCode::MCP_NO_ANSWER,
                format!(
                    "no answer could be had from the server {name}: {words}. The call may have \
                     had its effect; check before you repeat it."
                ),
            ),
        }
    }

    /// The result stays JSON, so that one malformed item does not take the others with it.
    async fn ask(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Value, ServiceError> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let options = PeerRequestOptions::with_timeout(patience.max(LONGEST_CALL));
        let sent = peer.send_request_with_option(request, options).await?;
        let mut open = Open { scope: &self.scope, peer, id: Some(sent.id.clone()) };
        let silence = self.activity.silence(sent.progress_token.clone(), patience);
        let answer = tokio::select! {
            biased;
            answer = sent.await_response() => answer,
            () = silence => return Err(ServiceError::Timeout { timeout: patience }),
        };
        open.id = None;
        serde_json::to_value(answer?).map_err(|_| ServiceError::UnexpectedResponse)
    }

    /// Fetches every page of a list. The result is empty if the server has no such list.
    pub async fn pages(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        field: &str,
        patience: Duration,
    ) -> Result<Vec<Value>, ServiceError> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = match self.ask(peer, method, params, patience).await {
                Err(ServiceError::McpError(error)) if error.code.0 == -32601 => return Ok(items),
                page => page?,
            };
            items
                .extend_from_slice(page[field].as_array().ok_or(ServiceError::UnexpectedResponse)?);
            match page["nextCursor"].as_str() {
                Some(cursor) if !cursor.is_empty() => params = json!({"cursor": cursor}),
                _ => return Ok(items),
            }
        }
        Err(ServiceError::ListPaginationExceeded { max_pages: MOST_PAGES })
    }
}

/// A request that has no answer yet. Dropping it tells the server to stop.
struct Open<'a> {
    scope: &'a Scope,
    peer: &'a Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        let (peer, notice) = (self.peer.clone(), CancelledNotificationParam::new(Some(id), None));
        self.scope.spawn(async move { peer.notify_cancelled(notice).await.unwrap_or_default() });
    }
}

pub fn explain(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => in_words(error),
        ServiceError::TransportClosed => "the connection was closed".into(),
        ServiceError::UnexpectedResponse => "its answer is malformed".into(),
        ServiceError::Timeout { timeout } => {
            format!("it was silent for {}", duration(timeout.as_millis() as _))
        }
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is over the limit of {}", bytes(*max_line_length))
        }
        other => other.to_string(),
    }
}

/// Words only the root cause, because the layers above it name Rust types and the URL, which may
/// hold a key.
pub fn in_words(mut error: &(dyn Error + 'static)) -> String {
    loop {
        error = match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source())
        {
            (Some(StreamableHttpError::Client(inner)), _) => inner,
            (_, Some(source)) => source,
            _ => return error.to_string(),
        };
    }
}
