//! One run of a handler, and all that its context can ask the harness for.

mod agents;
mod asking;
mod calls;
mod commands;
mod files;
mod http;
mod images;
mod interface;
mod journal;
mod life;
mod memory;
mod model;
mod store;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    BoxFuture, Cue, Launch, Seam, Session,
    remote::keep_keys_here,
    seams::{Agents, Commands, Compaction, Credentials, Delivery},
    tool::{Invocation, ToolError},
};
use dsh_events::{Attachment, BlobId, Event, Message, Phase, SessionTitle, ToolCode, Trigger};
use dsh_projections::{History, PluginNote, Spend, UsageTotals, glimpse};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, RwLock, Semaphore};

pub use self::{
    asking::{Field, Form},
    calls::close_stray_calls,
    images::{Image, bytes_of, show_image, spell},
    interface::check_draft,
    journal::show_message,
};
use crate::{
    instance::Instance,
    link::{Call, parse},
    offers::Offer,
};

/// How many files, commands and requests one handler may have open. Each holds memory or a process of the harness.
const MOST_AT_ONCE: usize = 16;
const MOST_TITLE_CHARS: usize = 80;

/// An extension point: while there is one, no plugin has an effect outside the sandbox.
pub struct Rerun;

pub struct Visit {
    instance: Arc<Instance>,
    session: Option<Session>,
    /// The tool call that the handler is, or is a hook of.
    pub call: Option<Invocation>,
    /// What `messages` gives, if not the session's history.
    pub history: Option<History>,
    /// The totals as of the event that the handler is told of.
    pub usage: Option<UsageTotals>,
    /// What tells this run of a handler from the others of its step. Without it, the handler is
    /// never run again, so no answer is given to it twice.
    pub occasion: Option<Value>,
    /// It is run whenever a front end draws or a request is sent, so it may not ask, spend or call.
    pub only_draws: bool,
    /// It holds up a user who wants to stop, so its time runs while it waits too.
    pub is_hurried: bool,
    /// It is run again after a crash, and no snapshot is taken around it.
    pub is_resumable: bool,
    /// It is a hook on `agent/request`.
    pub shapes_request: bool,
    /// It is a hook on `agent/wake`, whose answers hold for a whole turn.
    pub is_waking: bool,
    /// The user set it going, with a command or a button.
    pub is_users: bool,
    /// It has taken the keys, or has started a session.
    has_moved_user: AtomicBool,
    bodies: http::Bodies,
    images: parking_lot::Mutex<HashMap<BlobId, Attachment>>,
    asked: memory::Asked,
    clock: memory::Clock,
    /// This is held while the user is asked.
    floor: Mutex<()>,
    /// A call that may change things has it alone.
    lane: RwLock<()>,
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
    Rename(String),
    Tell(String, String),
    Send(String),
    Compact(String),
    Ask(Form),
    Llm(model::Prompt),
    Agents(agents::Order),
    Tool(String, Value),
    Store(store::Order),
    /// A request on behalf of the tree's root.
    Root(String, Value),
    Attach(String),
    ImageBytes(Image),
    Emit(String, Value),
    Events(journal::Wanted),
    Messages(()),
    Read(String),
    ReadBytes(String),
    Write(String, String),
    WriteBytes(String, String),
    List(String),
    Exec(commands::Exec),
    Fetch(http::Fetch),
    Body(u64),
    BodyBytes(u64),
    Cue(Cue),
    Card(PluginNote),
    Commands(()),
    Offer(Box<Offer>),
    EachSession(u32, Value),
    Reload(()),
}

/// The refusal of something that the plugin did not declare.
fn undeclared(what: impl std::fmt::Display, list: &str) -> anyhow::Error {
    let message =
        format!("the plugin may not {what}: its permissions do not have that under {list}");
    ToolError::new("NOT_DECLARED", message).into()
}

impl Visit {
    pub fn new(instance: &Arc<Instance>, session: Option<&Session>) -> Self {
        let (call, history, usage, occasion) = Default::default();
        let (bodies, images, asked, clock, floor, lane) = Default::default();
        let (instance, session) = (instance.clone(), session.cloned());
        let places = Semaphore::new(MOST_AT_ONCE);
        Self {
            instance,
            session,
            call,
            history,
            usage,
            occasion,
            only_draws: false,
            is_hurried: false,
            is_resumable: false,
            shapes_request: false,
            is_waking: false,
            is_users: false,
            has_moved_user: AtomicBool::new(false),
            bodies,
            images,
            asked,
            clock,
            floor,
            lane,
            places,
        }
    }

    pub async fn run(&self, handler: u32, input: Value) -> Result<Value> {
        self.run_with(handler, input, &|_, _| None).await
    }

    pub async fn run_within(&self, limit: Duration, handler: u32, input: Value) -> Result<Value> {
        tokio::select! {
            said = self.run(handler, input) => said,
            () = self.clock.run_down(limit) => {
                let late = format!("{} gave no answer in {} s", self.instance.name(), limit.as_secs());
                Err(ToolError::new(ToolCode::TOOL_TIMEOUT, late).into())
            }
        }
    }

    pub async fn run_with(&self, handler: u32, input: Value, extra: &Extra<'_>) -> Result<Value> {
        self.attend(self.instance.link.invoke(handler, input, self.facts()), extra).await
    }

    pub fn attend<'a>(&'a self, call: Call, extra: &'a Extra<'_>) -> BoxFuture<'a, Result<Value>> {
        let serve = move |name: String, args: Value| -> BoxFuture<'a, Result<Value>> {
            match extra(&name, &args) {
                Some(answer) => answer,
                None => self.serve(name, args, None).boxed(),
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
                "rootId": session.id().split().0,
                "agentId": session.id().split().1,
                "workspace": settings.workspace.to_string_lossy(),
                "cwd": settings.cwd.to_string_lossy(),
                "model": settings.model.as_ref().map(ToString::to_string),
                "turn": at.turn,
                "step": at.step,
                "working": state.position.phase() != Phase::Idle,
                "forkedFrom": state.outline.forked_from,
                "contextTokens": state.tokens(),
                "usage": {"turn": spent(usage.turn), "session": spent(usage.session)},
            })
        })
    }

    fn session(&self) -> Result<&Session> {
        self.session.as_ref().context("that needs a session, and this handler has none")
    }

    /// A timer or a drawing runs again and again, and the user has no key that stops it.
    fn require_interruptible(&self, what: &str) -> Result<()> {
        ensure!(
            self.is_users || self.call.is_some(),
            "{what} works only in a command, a button, a tool or a hook on a call"
        );
        Ok(())
    }

    /// Gives the launch as it is on the machine that the files and commands are on.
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

    fn serve_on_root(&self, name: String, args: Value) -> BoxFuture<'_, Result<Value>> {
        async move {
            let shared = ["emit", "events", "notify", "send", "agents"];
            ensure!(shared.contains(&&*name), "ctx.root has no {name}");
            let root = self.instance.scope.root_of(self.session()?).await?;
            let mut visit = Visit::new(&self.instance, Some(&root));
            visit.only_draws = self.only_draws;
            let _waiting =
                (args.get("wait").is_some() && !self.is_hurried).then(|| self.clock.pause());
            // It is this handler that runs again after a crash, wherever the root has got to by then.
            let member = self.session()?.id().split().1;
            let key = (name == "agents")
                .then(|| self.key_for(&json!(["root", member, args])))
                .transpose()?;
            visit.serve(name, args, key).await
        }
        .boxed()
    }

    async fn serve(&self, name: String, args: Value, key: Option<String>) -> Result<Value> {
        let (instance, plugin) = (&self.instance, self.instance.name());
        let is_an_act = ["ask", "llm", "tool"].contains(&&*name)
            || name == "agents" && args.get("list").is_none();
        ensure!(
            !is_an_act || !self.only_draws,
            "a handler that draws or reacts may not use {name}; do that in press() or a command"
        );
        let whole = json!({ name: args });
        let key = match key {
            Some(key) => key,
            None if is_an_act => self.key_for(&whole)?,
            None => String::new(),
        };
        let _waiting = (is_an_act && !self.is_hurried).then(|| self.clock.pause());
        let request: Request = parse(whole)?;
        if let Request::Notify(text) | Request::Tell(_, text) | Request::Send(text) = &request {
            ensure!(text.len() <= journal::MOST_EVENT_BYTES, "a text may hold 1 MB at most");
        }
        let changes_files =
            matches!(request, Request::Write(..) | Request::WriteBytes(..) | Request::Exec(_));
        ensure!(
            !changes_files || !self.is_resumable,
            "a resumable tool writes files and runs commands only through ctx.tools"
        );
        let _place = match request {
            Request::Sleep(_) | Request::Ask(_) | Request::Agents(_) | Request::Root(..) => None,
            Request::Body(_) | Request::BodyBytes(_) | Request::EachSession(..) => None,
            _ => Some(self.places.acquire().await?),
        };
        match request {
            Request::Sleep(millis) => tokio::time::sleep(Duration::from_millis(millis)).await,
            Request::Key(name) if instance.manifest.permissions.keys.contains(&name) => {
                return Ok(self.seam::<Credentials>()?.key(name).await?.into());
            }
            Request::Key(name) => return Err(undeclared(format!("read the key {name}"), "keys")),
            Request::Notify(text) => drop(self.session()?.notify(format!("{plugin}: {text}"))?),
            Request::Rename(title) => {
                instance.require_conversation("rename()")?;
                let title = glimpse(&title, MOST_TITLE_CHARS);
                ensure!(!title.is_empty(), "the title is blank");
                self.session()?.append(Event::Title(SessionTitle { title }))?;
            }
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
            Request::Ask(form) => return self.ask(form, key).await,
            Request::Llm(prompt) => return self.llm(prompt, key).await,
            Request::Agents(order) => return self.agents(order, key).await,
            Request::Tool(name, args) => return self.call_tool(name, args, key).await,
            Request::Store(order) => return self.store(order).await,
            Request::Root(name, args) => return self.serve_on_root(name, args).await,
            Request::Attach(bytes) => return self.attach(&bytes).await,
            Request::ImageBytes(image) => return self.image_bytes(&image).await,
            Request::Emit(kind, data) => self.emit(&kind, data).await?,
            Request::Events(wanted) => return self.events(wanted).await,
            Request::Messages(()) => return self.messages(),
            Request::Read(path) => return self.read(&path, true).await,
            Request::ReadBytes(path) => return self.read(&path, false).await,
            Request::Write(path, text) => self.write(&path, text.into()).await?,
            Request::WriteBytes(path, bytes) => self.write(&path, bytes_of(&bytes)?).await?,
            Request::List(path) => return self.list(&path).await,
            Request::Exec(exec) => return self.exec(exec).await,
            Request::Fetch(fetch) => return self.fetch(fetch).await,
            Request::Body(id) => return self.bodies.read(id, true).await,
            Request::BodyBytes(id) => return self.bodies.read(id, false).await,
            Request::Cue(cue) => self.cue(cue)?,
            Request::Card(note) => self.card(note).await?,
            Request::Commands(()) => {
                let listed = self.seam::<Commands>()?.list(self.session()?.clone()).await?;
                return Ok(json!(listed));
            }
            Request::Offer(offer) => offer.add_late(instance)?,
            Request::EachSession(handler, input) => self.in_each_session(handler, input).await?,
            Request::Reload(()) => self.reload()?,
        }
        Ok(Value::Null)
    }
}
