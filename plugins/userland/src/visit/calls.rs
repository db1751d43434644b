//! The tools that a plugin calls. Each call goes through the whole pipeline, as one of the model's would.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use dsh_actors::{
    Scope, Session, SessionError,
    hooks::{AgentRequest, RequestInput},
    seams::{Llm, PreparedCall, Tools},
    tool::ToolError,
};
use dsh_events::{
    CallId, Event, InnerCall, PLUGIN_CALL, RequestHeader, SessionId, ToolCall, ToolCode,
};
use dsh_projections::own_tool_name;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Visit, undeclared};

/// How many calls may lie within one another. A hook that hears of its own calls would never end.
const DEEPEST: u32 = 4;

/// The calls that a handler of this process is waiting for.
static AWAITED: Mutex<BTreeSet<(SessionId, CallId)>> = Mutex::new(BTreeSet::new());

/// A call of the model's closes those within it. One that is within none is closed by this.
struct Awaited<'a>(&'a Session, CallId, &'a Scope);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        AWAITED.lock().remove(&(self.0.id().clone(), self.1.clone()));
        if !self.2.is_stopping() {
            close_calls(self.0, |id| *id == self.1).ok();
        }
    }
}

/// Answers the calls that a crash left open, and that lie within none of the model's.
pub fn close_stray_calls(session: &Session) -> Result<(), SessionError> {
    close_calls(session, |id| !AWAITED.lock().contains(&(session.id().clone(), id.clone())))
}

fn close_calls(session: &Session, is_stray: impl Fn(&CallId) -> bool) -> Result<(), SessionError> {
    let free = CallId::default();
    let open: Vec<_> = session.read(|state| state.position.calls_within(&free).cloned().collect());
    let mut stray = open.iter().filter(|open| is_stray(&open.call.id));
    stray.try_for_each(|open| session.abandon_call(open, "its plugin was interrupted"))
}

impl Visit {
    pub(super) async fn call_tool(&self, name: String, args: Value, key: String) -> Result<Value> {
        let permissions = &self.instance.manifest.permissions;
        if !permissions.conversation && !permissions.tools.contains(&name) {
            return Err(undeclared(format!("call the tool {name}"), "tools"));
        }
        let outer = self.call.as_ref().and_then(|it| it.call_id.as_str().strip_prefix(PLUGIN_CALL));
        let depth = outer.and_then(|it| it.split('-').next()?.parse::<u32>().ok()).unwrap_or(0);
        ensure!(depth < DEEPEST, "the calls of plugins may lie only {DEEPEST} deep in one another");
        let id = CallId::from(format!("{PLUGIN_CALL}{}-{key}", depth + 1));
        let recorded = match self.recall(id.as_str()).await? {
            Some(recorded) => recorded,
            None => {
                self.check_offered(&name).await?;
                self.run_call(ToolCall { id, name, arguments: args.to_string() }).await?
            }
        };
        let Event::ToolResult(result) = recorded else {
            bail!("a call's result is not in the journal")
        };
        let text = result.message.text();
        if let Some(code) = result.code() {
            bail!(ToolError::new(code.clone(), text.strip_prefix("Error: ").unwrap_or(&text)));
        }
        let images: Vec<_> = result.message.images().map(|it| self.lend(it.clone())).collect();
        Ok(json!({"text": text, "images": images}))
    }

    /// Before a root's first request, only the hooks on it know which tools its model will have.
    async fn check_offered(&self, name: &str) -> Result<()> {
        let session = self.session()?;
        let has_header = session.read(|state| !state.preamble.header().config.model.is_empty());
        if has_header || !session.id().is_root() {
            return Ok(());
        }
        ensure!(
            !self.shapes_request,
            "a hook on agent/request can call no tool before the first request, since it has yet to say which there are"
        );
        let (llm, tools) = (self.seam::<Llm>()?, self.seam::<Tools>()?);
        let resolve = move |input: RequestInput| async move {
            let (config, specs) = (llm.resolve(input.model), tools.specs());
            anyhow::Ok(RequestHeader { config: config.await?, tools: specs.await? })
        };
        let model = self.model_named(None).await?;
        let input = RequestInput { session: session.clone(), model };
        let header = self.instance.scope.waterfall(AgentRequest, input, resolve).await?;
        let from_code = session.read(|state| state.scripts.tools.clone());
        let mut offered = header.tools.iter().map(|spec| &spec.name).chain(from_code.iter());
        if !offered.any(|it| it.as_str() == name || it.as_str() == own_tool_name(name)) {
            bail!(ToolError::new(ToolCode::UNKNOWN_TOOL, format!("there is no tool {name:?}")));
        }
        Ok(())
    }

    async fn run_call(&self, call: ToolCall) -> Result<Event> {
        let (session, id, scope) = (self.session()?, call.id.clone(), &self.instance.scope);
        AWAITED.lock().insert((session.id().clone(), id.clone()));
        let _awaited = Awaited(session, id.clone(), scope);
        let recorded = || session.read(|state| state.position.call(&id).cloned());
        if recorded().is_none() {
            session.append(Event::InnerCall(InnerCall { within: self.running_call(), call }))?;
        }
        let Some(open) = recorded() else { bail!("the call was cancelled") };
        let outcome = match self.seam::<Tools>()?.prepare(session.clone(), open).await {
            Ok(PreparedCall { parallel: true, run, .. }) => {
                let _shared = self.lane.read().await;
                run.await
            }
            Ok(PreparedCall { run, .. }) => {
                let _alone = self.lane.write().await;
                run.await
            }
            Err(refusal) => Err(refusal),
        };
        if outcome.as_ref().is_err_and(|error| error.code == ToolCode::PLUGIN_STOPPED) {
            // If the process is ending, this never returns, and the call stays open for a resume.
            scope.settled().await;
        }
        let seq = session.record_result(id, outcome)?;
        session.sync().await?;
        // Read back, so that it has had its secrets replaced, as it will have in a later run.
        match session.events(seq..seq + 1).await?.pop() {
            Some(stored) => Ok(stored.event),
            None => bail!("a call's result is not in the journal"),
        }
    }

    /// The model's call that this handler runs within, if that has started. Otherwise it is empty.
    fn running_call(&self) -> CallId {
        let Some(call) = &self.call else { return CallId::default() };
        call.session.read(|state| {
            let outer = state.position.caller_of(&call.call_id).unwrap_or(&call.call_id);
            let has_started = state.position.call(outer).is_some_and(|it| it.started.is_some());
            if has_started { outer.clone() } else { CallId::default() }
        })
    }
}
