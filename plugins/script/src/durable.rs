//! Runs a script so that a crash loses nothing: all that it is given is an event first.
//!
//! A script takes one reply at a time, and does all that it can before the next. So running it
//! again with the recorded replies, in their order, brings it to the very point where it was.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Context;
use dsh_actors::{
    BoxFuture, Session, new_id, now,
    seams::{CodeRuntime, HostCall, HostReply, Program, Said, Script},
    tool::{Invocation, Outcome, Output, ToolError},
};
use dsh_events::{CallId, Event, Millis, ScriptNote, Seq, SessionEvent, ToolCode};
use dsh_projections::start_and_end;
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many calls that only read may overlap.
const MOST_READERS: usize = 10;
const LONGEST_RESULT: usize = 50_000;

/// What a script starts from, the same each time that it is run.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// Names the run within its session. None of its events comes before this one.
    pub run: Seq,
    pub seed: String,
    pub time: Millis,
}

impl Origin {
    pub async fn of(call: &Invocation) -> Result<Self, ToolError> {
        if let Some(intent) = &call.earlier_intent {
            return Ok(intent.parse().context("cannot read how the script began")?);
        }
        let run = call.session.next_seq();
        let origin = Self { run, seed: new_id(), time: now() };
        call.record_intent(&origin).await?;
        Ok(origin)
    }
}

pub fn inner_call_id(run: Seq, number: u32) -> CallId {
    format!("script-{run}-{number}").into()
}

/// What a script's calls go to.
pub trait Host: Sync {
    /// It may be asked again for the same call after a crash. To fail is to end the script.
    fn prepare(&self, call: HostCall) -> impl Future<Output = Result<Work, ToolError>> + Send;
}

pub struct Work {
    pub lane: Lane,
    /// Its last act is to append the reply, so replies are recorded in the order that they are given.
    pub run: BoxFuture<'static, Result<Seq, ToolError>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// It waits for the calls before it, and holds up those after it.
    Alone,
    Reading,
    /// It only waits for a subagent.
    Delegating,
}

pub struct Ending {
    pub printed: String,
    /// Why agents gave no answer.
    pub failures: Vec<String>,
    pub result: Result<Value, ToolError>,
}

pub struct Run<'a, H> {
    pub runtime: &'a CodeRuntime,
    pub session: &'a Session,
    pub run: Seq,
    pub host: H,
}

#[derive(Default)]
struct Progress {
    printed: String,
    failures: Vec<String>,
    /// What an earlier run was given, and this one has yet to be.
    recorded: VecDeque<HostReply>,
    recorded_notes: usize,
    asked: BTreeMap<u32, HostCall>,
    /// The first call that is waiting for its turn.
    next: Option<Work>,
    running: FuturesUnordered<BoxFuture<'static, Result<Seq, ToolError>>>,
    /// Whether what is running may have no company.
    alone: bool,
}

impl<H: Host> Run<'_, H> {
    pub async fn to_end(&self, program: Program) -> Ending {
        let mut progress = Progress::default();
        let result = self.drive(program, &mut progress).await;
        // A failure elsewhere in the script is no reason to cut off a call that changes things.
        if progress.alone {
            progress.running.next().await;
        }
        Ending { printed: progress.printed, failures: progress.failures, result }
    }

    async fn drive(&self, program: Program, progress: &mut Progress) -> Result<Value, ToolError> {
        for event in self.session.events(self.run..Seq::MAX).await? {
            let is_note = matches!(&event.event, Event::ScriptNote(note) if note.run == self.run);
            progress.recorded_notes += usize::from(is_note);
            let reply = self.reply_in(event, &mut progress.failures);
            progress.recorded.extend(reply);
        }
        let mut script: Box<dyn Script> = self.runtime.start(program).await?;
        loop {
            match script.next().await? {
                Said::Call(call) => drop(progress.asked.insert(call.number, call)),
                Said::Note(..) if progress.recorded_notes > 0 => progress.recorded_notes -= 1,
                Said::Note(kind, text) => {
                    self.session.append(Event::ScriptNote(ScriptNote {
                        run: self.run,
                        kind,
                        text,
                    }))?;
                }
                Said::Print(text) => progress.printed.extend([text.as_str(), "\n"]),
                Said::Waiting => {
                    let reply = self.next_reply(progress).await?;
                    script.reply(reply).await?
                }
                Said::Returned(value) => return Ok(value),
                Said::Failed(why) => return Err(ToolError::new(ToolCode::SCRIPT_FAILED, why)),
            }
        }
    }

    async fn next_reply(&self, progress: &mut Progress) -> Result<HostReply, ToolError> {
        if let Some(reply) = progress.recorded.pop_front() {
            return progress.asked.remove(&reply.number).map(|_| reply).ok_or_else(diverged);
        }
        self.dispatch(progress).await?;
        let seq = progress.running.next().await.ok_or_else(diverged)??;
        // Read back, so that it is to the letter what a later run will get: secrets replaced, and all.
        let event = self.session.events(seq..seq + 1).await?.pop();
        event.and_then(|event| self.reply_in(event, &mut progress.failures)).ok_or_else(diverged)
    }

    /// Starts calls in the script's order, for as long as there is room.
    async fn dispatch(&self, progress: &mut Progress) -> Result<(), ToolError> {
        while !progress.alone || progress.running.is_empty() {
            let work = match progress.next.take() {
                Some(work) => work,
                None => match progress.asked.pop_first() {
                    Some((_, call)) => self.host.prepare(call).await?,
                    None => break,
                },
            };
            let room = match work.lane {
                Lane::Alone => 1,
                Lane::Reading => MOST_READERS,
                Lane::Delegating => usize::MAX,
            };
            if progress.running.len() >= room {
                progress.next = Some(work);
                break;
            }
            progress.alone = work.lane == Lane::Alone;
            progress.running.push(work.run);
        }
        Ok(())
    }

    fn reply_in(
        &self,
        SessionEvent { time, event, .. }: SessionEvent,
        failures: &mut Vec<String>,
    ) -> Option<HostReply> {
        match event {
            Event::ScriptReply(reply) if reply.run == self.run => {
                failures.extend(reply.failure);
                Some(HostReply { number: reply.number, time, value: reply.value, code: None })
            }
            Event::ToolResult(result) if result.meta.within.is_some() => {
                let id = result.message.tool_call_id.as_ref()?;
                let number = id.as_str().rsplit('-').next()?.parse().ok()?;
                let (text, code) = (result.message.text(), result.error.map(|error| error.code));
                let value =
                    text.strip_prefix("Error: ").filter(|_| code.is_some()).unwrap_or(&text).into();
                (*id == inner_call_id(self.run, number)).then_some(HostReply {
                    number,
                    time,
                    value,
                    code,
                })
            }
            _ => None,
        }
    }
}

pub fn diverged() -> ToolError {
    ToolError::new(
        ToolCode::SCRIPT_DIVERGED,
        "run again after an interruption, the script did not make the calls that it had made. \
         It was stopped; its earlier calls have had their effects",
    )
}

/// Gives a string as it is, and anything else as JSON.
pub fn value_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn fit_for_model(text: &str) -> String {
    let note = format!("\n[… cut: a script may give {LONGEST_RESULT} bytes …]\n");
    start_and_end(text, LONGEST_RESULT, &note).into()
}

impl Ending {
    pub fn for_model(self) -> Outcome {
        let Self { printed, failures, result } = self;
        let failed = failures.first().map_or(String::new(), |first| {
            format!("\n\nAgents that failed and gave null: {}. The first: {first}", failures.len())
        });
        match result {
            Ok(value) => {
                Ok(Output::text(match format!("{printed}{}{failed}", value_text(&value)) {
                    text if text.trim().is_empty() => {
                        "The script printed and returned nothing.".into()
                    }
                    text => fit_for_model(text.trim_end()),
                }))
            }
            Err(error) => {
                let heading = if printed.is_empty() { "" } else { "\n\nIt had printed:\n" };
                let text = format!("{error}{heading}{printed}{failed}");
                Err(ToolError::new(error.code.clone(), fit_for_model(text.trim_end())))
            }
        }
    }
}
