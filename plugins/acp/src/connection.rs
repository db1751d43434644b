//! One editor's connection: its requests, each answered in a task of its own.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use agent_client_protocol::{
    Agent, Client, ConnectTo, DynConnectTo, Error, ErrorCode, on_receive_notification,
    on_receive_request,
    schema::ProtocolVersion,
    v1::{ConnectionTo, Responder, schema as acp},
};
use anyhow::Result;
use dsh_actors::CancellationToken;
use serde_json::{Value, json, to_value};
use tokio_util::task::TaskTracker;

use crate::{host::Host, thread::Thread};

/// How long requests that are under way may take once the editor has closed our input.
const GRACE: Duration = Duration::from_millis(500);

pub struct Connection {
    pub host: Arc<Host>,
    /// The process ends with it, which leaves an open turn to be resumed.
    pub is_the_process: bool,
}

/// The other end of a connection.
#[derive(Clone)]
pub struct Editor {
    pub link: ConnectionTo<Client>,
    /// `initialize` sets these. The allocation tells one editor from another.
    abilities: Arc<OnceLock<acp::ClientCapabilities>>,
}

impl Editor {
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.abilities, &other.abilities)
    }

    pub fn shows_notices(&self) -> bool {
        self.abilities.get().and_then(|it| it.session.as_ref()?.notices.as_ref()).is_some()
    }

    pub fn shows_forms(&self) -> bool {
        let forms = self.abilities.get().and_then(|it| it.elicitation.as_ref());
        forms.is_some_and(acp::ElicitationCapabilities::supports_form)
    }
}

/// A mistake of the editor's, as opposed to a failure here.
pub fn invalid(message: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorCode::INVALID_PARAMS, message).into()
}

impl ConnectTo<Client> for Connection {
    async fn connect_to(self, editor: impl ConnectTo<Agent>) -> Result<(), Error> {
        self.serve(DynConnectTo::new(editor)).await
    }
}

impl Connection {
    /// The transport is boxed, so that the library's dispatcher is compiled once for stdio and HTTP.
    async fn serve(self, editor: DynConnectTo<Agent>) -> Result<(), Error> {
        let (host, abilities) = (self.host, Arc::new(OnceLock::new()));
        // The HTTP server ends a connection by dropping this future.
        let gone = CancellationToken::new();
        let _ends = gone.clone().drop_guard();
        if !self.is_the_process {
            host.scope.spawn(close_all_after(gone, host.clone(), abilities.clone()));
        }
        let requests = TaskTracker::new();
        let (own, known, tracker) = (host.clone(), abilities.clone(), requests.clone());
        let on_request = async move |request: acp::ClientRequest, responder: Responder, link| {
            let editor = Editor { link, abilities: known.clone() };
            own.scope.spawn(tracker.track_future(respond(own.clone(), editor, request, responder)));
            Ok(())
        };
        let on_cancel = async move |cancel: acp::CancelNotification, link| {
            let (own, editor) = (host.clone(), Editor { link, abilities: abilities.clone() });
            // The cancel runs as a task, so that it comes after the prompt that it is meant for.
            host.scope.spawn(async move {
                own.thread(&editor, &cancel.session_id).iter().for_each(|thread| thread.cancel())
            });
            Ok(())
        };
        Agent
            .v1()
            .on_receive_request(on_request, on_receive_request!())
            .on_receive_notification(on_cancel, on_receive_notification!())
            .on_close(async move |_| {
                requests.close();
                tokio::time::timeout(GRACE, requests.wait()).await.ok();
                Ok(())
            })
            .connect_to(editor)
            .await
    }
}

async fn close_all_after(
    gone: CancellationToken,
    host: Arc<Host>,
    abilities: Arc<OnceLock<acp::ClientCapabilities>>,
) {
    gone.cancelled().await;
    let threads: Vec<_> = host.threads.lock().values().cloned().collect();
    for thread in threads.iter().filter(|it| Arc::ptr_eq(&it.editor.abilities, &abilities)) {
        host.close(thread).await.ok();
    }
}

async fn respond(host: Arc<Host>, editor: Editor, request: acp::ClientRequest, to: Responder) {
    let mut about = None;
    let answer = answer(&host, editor, request, &mut about).await.map_err(|error| {
        let ours = |error| Error::new(ErrorCode::INTERNAL_ERROR, format!("{error:#}"));
        error.downcast().unwrap_or_else(ours)
    });
    to.respond_with_result(answer).ok();
    // An editor drops an update for a session that it has not been given yet.
    if let Some(thread) = about {
        thread.offer_commands().await;
    }
}

/// Sets `about` to the thread whose commands may have changed.
async fn answer(
    host: &Arc<Host>,
    editor: Editor,
    request: acp::ClientRequest,
    about: &mut Option<Arc<Thread>>,
) -> Result<Value> {
    use acp::ClientRequest::*;
    let thread = match request {
        InitializeRequest(request) => {
            editor.abilities.set(request.client_capabilities).ok();
            return Ok(to_value(introduction())?);
        }
        _ if editor.abilities.get().is_none() => {
            return Err(Error::new(ErrorCode::INVALID_REQUEST, "call initialize first").into());
        }
        AuthenticateRequest(_) => return Ok(json!({})),
        ListSessionsRequest(request) => return Ok(to_value(host.list(request).await?)?),
        DeleteSessionRequest(request) => {
            return host.delete(&editor, &request.session_id).await.map(|()| json!({}));
        }
        CloseSessionRequest(request) => {
            let thread = host.thread(&editor, &request.session_id)?;
            return host.close(&thread).await.map(|()| json!({}));
        }
        PromptRequest(request) => {
            let thread = about.insert(host.thread(&editor, &request.session_id)?);
            return Ok(to_value(acp::PromptResponse::new(thread.prompt(request.prompt).await?))?);
        }
        SetSessionModeRequest(request) => {
            let thread = host.thread(&editor, &request.session_id)?;
            return thread.choose("mode", &request.mode_id.0).await.map(|()| json!({}));
        }
        SetSessionConfigOptionRequest(request) => {
            let thread = host.thread(&editor, &request.session_id)?;
            let value = request.value.as_value_id().ok_or_else(|| invalid("it takes a value's id"));
            thread.choose(&request.config_id.0, &value?.0).await?;
            return Ok(to_value(acp::SetSessionConfigOptionResponse::new(
                thread.options().await?,
            ))?);
        }
        NewSessionRequest(it) => {
            let place = host.place(it.cwd, &it.additional_directories, it.mcp_servers).await?;
            let thread = about.insert(host.create(editor, place).await?);
            let created = acp::NewSessionResponse::new(thread.id.clone());
            let created = created.modes(thread.modes().await?);
            return Ok(to_value(created.config_options(thread.options().await?))?);
        }
        LoadSessionRequest(it) => {
            let place = host.place(it.cwd, &it.additional_directories, it.mcp_servers).await?;
            host.load(editor, &it.session_id, place, true).await?
        }
        ResumeSessionRequest(it) => {
            let place = host.place(it.cwd, &it.additional_directories, it.mcp_servers).await?;
            host.load(editor, &it.session_id, place, false).await?
        }
        _ => return Err(Error::method_not_found().into()),
    };
    let thread = about.insert(thread);
    let loaded = acp::LoadSessionResponse::new().modes(thread.modes().await?);
    Ok(to_value(loaded.config_options(thread.options().await?))?)
}

fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new());
    let abilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .agent_info(acp::Implementation::new("dsh", env!("CARGO_PKG_VERSION")))
}
