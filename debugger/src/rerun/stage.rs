//! A rerun under way: how far each session has come, and the giving of its cues.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use dsh_actors::{Scope, Session, seams::Compaction};
use dsh_events::*;
use dsh_snapshots::Archive;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use super::script::{Cue, Order, Part, Point, Scene, Script, Stage};
use crate::compare::mask::Paths;

const POLL: Duration = Duration::from_millis(1);

pub struct Rerun {
    pub script: Mutex<Script>,
    /// This is the real home's archive, which has the recording's files.
    pub archive: Archive,
    /// These map the recording's paths to the rerun's.
    pub paths: Mutex<Paths>,
    pub spilled: Regex,
    /// Each session comes with the latest step in which it has asked the model.
    pub sessions: Mutex<HashMap<Member, (Session, Step)>>,
    /// The rerun has reached this many milestones.
    pub passed: Mutex<usize>,
    /// This says why the rerun cannot follow the recording any further, once that is so.
    pub astray: Mutex<Option<String>>,
}

pub fn step_of(session: &Session) -> Step {
    session.read(|state| state.position.at())
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        tokio::time::sleep(POLL).await;
    }
}

impl Rerun {
    pub fn part<T>(&self, session: &Session, look: impl FnOnce(&mut Part) -> T) -> T {
        look(self.script.lock().parts.entry(session.id().split().1).or_default())
    }

    /// The recording of the step that the session is in.
    pub fn scene<T>(&self, session: &Session, look: impl FnOnce(&mut Scene) -> T) -> Option<T> {
        let Step { turn, step } = step_of(session);
        self.part(session, |part| part.steps.get_mut(&(turn, step)).map(look))
    }

    pub fn enter(&self, session: &Session, asked: Step) {
        self.sessions.lock().insert(session.id().split().1, (session.clone(), asked));
    }

    fn point(&self, member: Member) -> Point {
        let Some((session, asked)) = self.sessions.lock().get(&member).cloned() else {
            return Point::default();
        };
        session.read(|state| {
            let (position, at) = (&state.position, state.position.at());
            let stage = match position.phase() {
                Phase::Idle => Stage::TurnOver,
                Phase::Asking if asked == at => Stage::Asked,
                Phase::Asking => Stage::Begun,
                _ => Stage::Answered(-(position.open_calls().len() as isize)),
            };
            Point(at.turn, at.step, stage)
        })
    }

    /// The first milestone that has not been reached.
    pub fn awaited(&self) -> Option<(Order, Member, Point)> {
        let mut passed = self.passed.lock();
        loop {
            let next @ (_, member, point) = self.script.lock().milestones.get(*passed).copied()?;
            if self.point(member) < point {
                return Some(next);
            }
            *passed += 1;
        }
    }

    /// Waits until every session has done what it had before this event. Siblings, and a parent
    /// and its child, then take turns as they did, however fast each is now.
    pub async fn reach(&self, order: Order) {
        until(|| self.awaited().is_none_or(|(next, ..)| next >= order)).await
    }

    pub fn relocate(&self, message: &Message) -> Message {
        fn within(value: &mut Value, paths: &Paths) {
            match value {
                Value::String(text) => *text = paths.replace(text),
                Value::Array(items) => items.iter_mut().for_each(|it| within(it, paths)),
                Value::Object(fields) => fields.values_mut().for_each(|it| within(it, paths)),
                _ => {}
            }
        }
        let (mut message, paths) = (message.clone(), self.paths.lock());
        for block in &mut message.content {
            match block {
                Block::Text { text } | Block::Reasoning { text } => *text = paths.replace(text),
                Block::ToolCall(call) => {
                    if let Ok(mut arguments) = serde_json::from_str(&call.arguments) {
                        within(&mut arguments, &paths);
                        call.arguments = arguments.to_string();
                    }
                }
                Block::Image { .. } => {}
            }
        }
        message
    }

    /// Gives the session all that came from outside up to and including this event.
    pub async fn cue(&self, scope: &Scope, session: &Session, through: Order) -> Result<()> {
        let next = || self.part(session, |part| part.cues.pop_front_if(|cue| cue.0 <= through));
        while let Some((_, cue)) = next() {
            match cue {
                Cue::Append(event) => self.append(session, *event)?,
                Cue::Compact(focus) => {
                    let compaction: Compaction =
                        scope.lookup().context("this profile cannot compact")?;
                    // A compaction that failed in the recording fails here too, and stays owed.
                    compaction.compact(session.clone(), Trigger::User, focus).await.ok();
                }
                Cue::Files(from, to) => {
                    let workspace = session.read(|state| state.settings.workspace.clone());
                    let differences = self.archive.between(from.as_ref(), to.as_ref());
                    // A file that cannot be changed so shows as a difference later.
                    self.archive.restore(&workspace, &differences.unwrap_or_default())?;
                }
                Cue::Omit(places, part) => {
                    let seq = |at: &usize| session.read(|it| it.history.get(*at).map(|it| it.seq));
                    let events = places.iter().filter_map(seq).collect();
                    session.append(Event::Omission(Omission { events, part }))?;
                }
            }
        }
        Ok(())
    }

    fn append(&self, session: &Session, event: Event) -> Result<()> {
        let event = match event {
            Event::Permission(Permission { mode, .. }) => {
                let mode = mode.map(|mode| mode.min(SandboxMode::WorkspaceWrite));
                Event::Permission(Permission { mode, network: None })
            }
            Event::InboxSplice(mut splice) => {
                for message in &mut splice.inserted {
                    *message =
                        Arc::new(Message { id: MessageId::default(), ..self.relocate(message) });
                }
                Event::InboxSplice(splice)
            }
            other => other,
        };
        Ok(session.append(event).map(drop)?)
    }
}
