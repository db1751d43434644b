//! One run of a handler, and all that its context can ask the harness for.

mod commands;
mod files;
mod http;
mod journal;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_actors::{
    BoxFuture, Launch, Seam, Session,
    remote::keep_keys_here,
    seams::{Agents, Approval, Compaction, Credentials, Delivery},
    tool::{Invocation, ToolError},
};
use dsh_events::{Message, Question, Trigger};
use dsh_projections::{History, Spend, UsageTotals};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub use self::journal::show_message;
use crate::{
    instance::Instance,
    link::{Call, parse},
};

/// Of one handler's files, commands and requests. Each holds memory or a process of the harness.
const MOST_AT_ONCE: usize = 16;

/// An extension point: while there is one, no plugin has an effect outside the sandbox.
pub struct Rerun;

pub struct Visit {
    instance: Arc<Instance>,
    session: Option<Session>,
    /// The tool call that the handler is.
    pub call: Option<Invocation>,
    /// What `messages` gives, if not the session's history.
    pub history: Option<History>,
    /// The totals as of the event that the handler is told of.
    pub usage: Option<UsageTotals>,
    bodies: http::Bodies,
    places: Semaphore,
}

/// What only one kind of handler may ask for, such as `next`.
pub type Extra<'a> =
    dyn Fn(&str, &Value) -> Option<BoxFuture<'a, Result<Value>>> + Send + Sync + 'a;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Sleep(u64),
    Key(String),
    Notify(String),
    Tell(String, String),
    Send(String),
    Compact(String),
    Ask(Question),
    Emit(String, Value),
    Events(journal::Wanted),
    Messages(()),
    Read(String),
    Write(String, String),
    List(String),
    Exec(commands::Exec),
    Fetch(http::Fetch),
    Body(u64),
}

/// The refusal of something that the plugin did not declare.
fn undeclared(what: impl std::fmt::Display, list: &str) -> anyhow::Error {
    let message =
        format!("the plugin may not {what}: its permissions do not have that under {list}");
    ToolError::new("NOT_DECLARED", message).into()
}

impl Visit {
    pub fn new(instance: &Arc<Instance>, session: Option<&Session>) -> Self {
        let (call, history, usage, bodies) = Default::default();
        let (instance, session) = (instance.clone(), session.cloned());
        let places = Semaphore::new(MOST_AT_ONCE);
        Self { instance, session, call, history, usage, bodies, places }
    }

    pub async fn run(&self, handler: u32, input: Value) -> Result<Value> {
        self.run_with(handler, input, &|_, _| None).await
    }

    pub async fn run_within(&self, limit: Duration, handler: u32, input: Value) -> Result<Value> {
        let late = |_| anyhow!("{} gave no answer in {} s", self.instance.name(), limit.as_secs());
        tokio::time::timeout(limit, self.run(handler, input)).await.map_err(late)?
    }

    pub async fn run_with(&self, handler: u32, input: Value, extra: &Extra<'_>) -> Result<Value> {
        self.attend(self.instance.link.invoke(handler, input, self.facts()), extra).await
    }

    pub fn attend<'a>(&'a self, call: Call, extra: &'a Extra<'_>) -> BoxFuture<'a, Result<Value>> {
        let serve = move |name: String, args: Value| -> BoxFuture<'a, Result<Value>> {
            match extra(&name, &args) {
                Some(answer) => answer,
                None => self.serve(name, args).boxed(),
            }
        };
        async move { call.finish(&serve).await }.boxed()
    }

    fn facts(&self) -> Value {
        let Some(session) = &self.session else { return Value::Null };
        let spent = |Spend { usage, .. }: Spend| json!({"inputTokens": usage.prompt_tokens(), "outputTokens": usage.output_tokens, "cost": usage.cost});
        session.read(|state| {
            let (settings, at) = (&state.settings, state.position.at());
            let usage = self.usage.as_ref().unwrap_or(&state.usage);
            json!({
                "id": session.id(),
                "subagent": !session.id().is_root(),
                "workspace": settings.workspace.to_string_lossy(),
                "cwd": settings.cwd.to_string_lossy(),
                "model": settings.model.as_ref().map(ToString::to_string),
                "turn": at.turn,
                "step": at.step,
                "contextTokens": state.tokens(),
                "usage": {"turn": spent(usage.turn), "session": spent(usage.session)},
            })
        })
    }

    fn session(&self) -> Result<&Session> {
        self.session.as_ref().context("that needs a session, and this handler has none")
    }

    /// On the machine that the files and commands are on.
    fn launch(&self) -> Arc<Launch> {
        self.instance.scope.launch_there(&self.instance.placement.launch)
    }

    /// Fails unless the seams lead to the session's machine, and `sent` may go there.
    async fn may_send(&self, sent: &String) -> Result<()> {
        let scope = &self.instance.scope;
        let remote = self.session.as_ref().map_or(Ok(scope.remote()), |it| scope.machine_of(it))?;
        if remote.is_some() {
            keep_keys_here(&self.seam::<Credentials>()?.secrets().await?, [sent])?;
        }
        Ok(())
    }

    fn is_rerun(&self) -> bool {
        !self.instance.scope.registered::<Rerun>().is_empty()
    }

    fn seam<S: Seam>(&self) -> Result<S> {
        let seam = self.instance.scope.lookup();
        seam.with_context(|| format!("that needs the seam {}, which no row provides", S::NAME))
    }

    async fn serve(&self, name: String, args: Value) -> Result<Value> {
        let (instance, plugin) = (&self.instance, self.instance.name());
        let request: Request = parse(json!({ name: args }))?;
        if let Request::Notify(text) | Request::Tell(_, text) | Request::Send(text) = &request {
            ensure!(text.len() <= journal::MOST_EVENT_BYTES, "a text may hold 1 MB at most");
        }
        let _place = match request {
            Request::Sleep(_) | Request::Ask(_) | Request::Body(_) => None,
            _ => Some(self.places.acquire().await?),
        };
        match request {
            Request::Sleep(millis) => tokio::time::sleep(Duration::from_millis(millis)).await,
            Request::Key(name) if instance.manifest.permissions.keys.contains(&name) => {
                return Ok(self.seam::<Credentials>()?.key(name).await?.into());
            }
            Request::Key(name) => return Err(undeclared(format!("read the key {name}"), "keys")),
            Request::Notify(text) => drop(self.session()?.notify(format!("{plugin}: {text}"))?),
            Request::Tell(topic, text) => {
                instance.require_conversation("tell()")?;
                self.session()?.tell_context(&format!("plugin:{plugin}/{topic}"), text)?
            }
            Request::Send(text) => {
                instance.require_conversation("send()")?;
                let (session, message) = (self.session()?.clone(), Message::plugin(plugin, text));
                self.seam::<Agents>()?.send(session, message, Delivery::Steer).await?
            }
            Request::Compact(focus) => {
                instance.require_conversation("compact()")?;
                let session = self.session()?.clone();
                self.seam::<Compaction>()?.compact(session, Trigger::User, focus).await?;
            }
            Request::Ask(question) => {
                let call = self.call.clone().context("only a tool can ask the user")?;
                // These say who is asking, so that no question can pass for the harness's own.
                let (id, header) =
                    (format!("from-{plugin}").into(), Some(format!("Plugin {plugin}")));
                let question = Question { id, header, ..question };
                let answers = self.seam::<Approval>()?.ask(call, vec![question]).await?.await?;
                let answer = answers.into_iter().next().unwrap_or_default();
                return Ok(answer.custom.or(answer.selected.into_iter().next()).into());
            }
            Request::Emit(kind, data) => self.emit(&kind, data).await?,
            Request::Events(wanted) => return self.events(wanted).await,
            Request::Messages(()) => return self.messages(),
            Request::Read(path) => return self.read(&path).await,
            Request::Write(path, text) => self.write(&path, text).await?,
            Request::List(path) => return self.list(&path).await,
            Request::Exec(exec) => return self.exec(exec).await,
            Request::Fetch(fetch) => return self.fetch(fetch).await,
            Request::Body(id) => return self.bodies.read(id).await,
        }
        Ok(Value::Null)
    }
}
