//! Runs a hook for a session: its input, its record in the journal, and what the user is told.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use anyhow::Result;
use dsh_actors::{
    Launch, Scope, Session, new_id,
    seams::{Subprocess, Tools},
    tool::Invocation,
};
use dsh_events::{
    CallId, Event, Json, Message, PluginEvent, Queue, ROOT, SandboxMode, Seq, SessionId,
};
use dsh_projections::{SessionState, glimpse};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    book::Book,
    dialect::Dialect,
    file::{Hook, Point},
    process,
    reply::Reply,
    rows::Config,
    transcript::Transcript,
};

pub const PLUGIN: &str = "hooks";

pub struct Engine {
    pub config: Config,
    pub scope: Scope,
    pub launch: Arc<Launch>,
    pub subprocess: Subprocess,
    pub tools: Tools,
    /// The key is the id of the tree's root.
    pub trees: Mutex<HashMap<SessionId, TreeHooks>>,
    pub transcripts: Mutex<HashMap<SessionId, Transcript>>,
    /// The calls that the guards are judging.
    pub undecided: Mutex<HashMap<(SessionId, CallId), Invocation>>,
}

#[derive(Default)]
pub struct TreeHooks {
    pub book: Arc<Book>,
    /// This is set once this process has taken a step in the tree.
    pub begun: Option<Begun>,
}

#[derive(Clone)]
pub struct Begun {
    pub root: Session,
    /// The latest summary when the `SessionStart` hooks last ran, and what they said.
    pub summary: Option<Seq>,
    pub context: String,
}

/// One event, on its way through its hooks. A command that several files name runs once.
pub struct Round<'a> {
    engine: &'a Engine,
    session: &'a Session,
    ran: Vec<Arc<Hook>>,
}

impl Engine {
    pub async fn book(&self, session: &Session) -> Result<Arc<Book>> {
        let known = self.trees.lock().get(&session.id().split().0).map(|tree| tree.book.clone());
        match known {
            Some(book) => Ok(book),
            None => self.reload(session).await,
        }
    }

    /// Whether the files, as they were last read, have a hook for this event.
    pub fn knows_of(&self, session: &Session, point: Point) -> bool {
        self.trees.lock().get(&session.id().split().0).is_some_and(|tree| tree.book.has(point))
    }

    /// A hook that has no transcript still runs, and finds it empty.
    async fn transcript_of(&self, session: &Session) -> Result<PathBuf> {
        // A remote session's hooks run where the home is not.
        if self.scope.remote().is_none() {
            let transcript =
                self.transcripts.lock().entry(session.id().clone()).or_default().clone();
            match transcript.update(&self.scope.wanted().await?, session).await {
                Ok(path) => return Ok(path),
                Err(why) => session.notify(format!("a hook gets no transcript: {why:#}"))?,
            };
        }
        Ok("/dev/null".into())
    }

    pub async fn reload(&self, session: &Session) -> Result<Arc<Book>> {
        let book = Arc::new(self.read_book(session).await?);
        let old = {
            let mut trees = self.trees.lock();
            std::mem::replace(
                &mut trees.entry(session.id().split().0).or_default().book,
                book.clone(),
            )
        };
        for fault in book.faults.iter().filter(|fault| !old.faults.contains(fault)) {
            session.notify(fault)?;
        }
        Ok(book)
    }

    pub fn round<'a>(&'a self, session: &'a Session) -> Round<'a> {
        Round { engine: self, session, ran: Vec::new() }
    }

    /// Runs the hooks of an event that is not about a call. Matchers are tried on `subject`, if it has one.
    pub async fn fire(
        &self,
        session: &Session,
        point: Point,
        subject: Option<&str>,
        fields: Value,
    ) -> Result<Vec<Reply>> {
        let (book, mut round) = (self.book(session).await?, self.round(session));
        let mut replies = Vec::new();
        for hook in book.at(point) {
            if subject.is_none_or(|subject| hook.matcher.matches(subject)) {
                replies.push(round.run(hook, fields.clone()).await?);
            }
        }
        Ok(replies)
    }
}

impl Round<'_> {
    pub async fn run(&mut self, hook: &Arc<Hook>, fields: Value) -> Result<Reply> {
        let is_same = |other: &Arc<Hook>| {
            (&other.command, &other.args, &other.file.plugin_root)
                == (&hook.command, &hook.args, &hook.file.plugin_root)
        };
        if self.ran.iter().any(is_same) {
            return Ok(Reply::default());
        }
        self.ran.push(hook.clone());
        if let Some(workspace) = &hook.file.project {
            // Its command is the approved one, but it would run the scripts as they are now.
            let Some(approved) = self.engine.approved(workspace).await? else {
                return Ok(Reply::default());
            };
            if !approved.changed_scripts.is_empty() {
                let (point, scripts) = (hook.point, approved.changed_scripts.join(", "));
                let why =
                    format!("a {point} hook was not run, as {scripts} changed since \"dsh trust\"");
                return Ok(Reply { message: None, ..Reply::of_failure(hook, why) });
            }
        }
        let (id, transcript) = (self.session.id(), self.engine.transcript_of(self.session).await?);
        let input = self.session.read(|state| input(hook, id, state, &transcript, fields));
        let work = run(self.engine.subprocess.clone(), hook.clone(), self.session.clone(), input);
        if !hook.is_detached {
            return work.await;
        }
        self.engine.scope.spawn(async { drop(work.await) });
        Ok(Reply::default())
    }
}

fn input(
    hook: &Hook,
    id: &SessionId,
    state: &SessionState,
    transcript: &Path,
    fields: Value,
) -> String {
    let (settings, (root, member)) = (&state.settings, id.split());
    let mode = match settings.permission.mode {
        _ if settings.planning => "plan",
        Some(SandboxMode::DangerFullAccess) => "bypassPermissions",
        _ => "default",
    };
    let mut input = json!({
        "session_id": root,
        "transcript_path": transcript.to_string_lossy(),
        "cwd": settings.cwd.to_string_lossy(),
        "hook_event_name": hook.point.to_string(),
        "permission_mode": mode,
    });
    if member != ROOT {
        (input["agent_id"], input["agent_type"]) = (json!(id), json!(AGENT_TYPE));
        input["agent_transcript_path"] = input["transcript_path"].clone();
    }
    for (name, value) in fields.as_object().into_iter().flatten() {
        input[name] = value.clone();
    }
    if hook.file.dialect == Dialect::ClaudeCode {
        return format!("{input}\n");
    }
    let asked = &state.preamble.header().config.model;
    input["model"] = json!(settings.model.as_ref().map_or(asked, |chosen| &chosen.model));
    input["turn_id"] = state.position.at().turn.to_string().into();
    input.to_string()
}

pub const AGENT_TYPE: &str = "general-purpose";

async fn run(
    subprocess: Subprocess,
    hook: Arc<Hook>,
    session: Session,
    input: String,
) -> Result<Reply> {
    let (point, turn) = (hook.point, session.read(|state| state.position.at().turn));
    let (id, command) = (new_id(), glimpse(&session.secrets().redact(hook.command.clone()), 80));
    let record = |kind: &str, mut data: Value| {
        (data["turn"], data["point"]) = (json!(turn), json!(point.to_string()));
        data["handlerId"] = json!(id);
        let event = PluginEvent { kind: kind.into(), data: Json::new(&data)? };
        anyhow::Ok(session.append(Event::Plugin(event))?)
    };
    let (dialect, matcher) = (hook.file.dialect, &hook.matcher.text);
    record("hook/invoked", json!({"dialect": dialect, "matcher": matcher, "command": command}))?;
    session.secure().await?;

    let began = Instant::now();
    let ran = process::run(&subprocess, &hook, &session, &input).await;
    let mut result = json!({"durationMs": began.elapsed().as_millis() as u64});
    let reply = ran.and_then(|ran| {
        (result["exitCode"], result["stderrSummary"]) =
            (json!(ran.code), json!(glimpse(&ran.stderr, 500)));
        Reply::of(point, &ran)
    });
    result["decision"] = reply.as_ref().map_or("error", Reply::decision).into();
    record("hook/result", result)?;
    let reply = reply.unwrap_or_else(|error| {
        Reply::of_failure(&hook, format!("the {point} hook \"{command}\" failed: {error:#}"))
    });
    reply.message.as_ref().map(|message| session.notify(message.trim_end())).transpose()?;
    Ok(reply)
}

/// What a hook has to say to the model.
pub fn word(point: Point, text: &str) -> Message {
    Message::plugin(PLUGIN, format!("The user's {point} hook says:\n{text}"))
}

/// Queues what a hook has to say for the model's next step.
pub fn pass_on(session: &Session, point: Point, text: Option<&String>) -> Result<()> {
    text.map(|text| session.enqueue(Queue::NextStep, word(point, text))).transpose()?;
    Ok(())
}

/// Asks for the turn to end before its next request. The wish waits in the inbox, so it outlives a
/// crash, and tells the model in the next turn why it was stopped.
pub fn halt(session: &Session, reason: &str) -> Result<()> {
    if halted(session).is_none() {
        let text = format!("A hook of the user's stopped the turn: {reason}");
        let id = session.read(halt_id).into();
        session.enqueue(Queue::NextStep, Message { id, ..Message::plugin(PLUGIN, text) })?;
    }
    Ok(())
}

pub fn halted(session: &Session) -> Option<String> {
    session.read(|state| {
        let waiting = state.inbox.queue(Queue::NextStep);
        waiting.iter().find(|it| it.id.as_str() == halt_id(state)).map(|message| message.text())
    })
}

fn halt_id(state: &SessionState) -> String {
    format!("hook-halt-{}", state.position.at().turn)
}
