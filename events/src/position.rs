//! The one validator, for writing and for reading: which event may come next.
//!
//! Its rules are those that make every prefix of a journal lead to a request that providers accept.

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::*;

/// How far a session has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    next_seq: Seq,
    /// The latest turn, and the latest step in it; 0 before the first.
    at: Step,
    phase: Phase,
    /// The calls of the latest answer that have no result yet, in the model's order.
    calls: VecDeque<OpenCall>,
    /// The calls that scripts have made and that have no result yet, each with the call it is within.
    inner: Vec<(CallId, OpenCall)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// No turn is open.
    #[default]
    Idle,
    /// A turn is open, and no step.
    BetweenSteps,
    /// A step is open and has no answer.
    Asking,
    /// A step is open and has its answer.
    Answered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    pub call: ToolCall,
    /// When its body was last started, and what it might have done.
    pub started: Option<(Millis, Effects)>,
    pub intent: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("event {seq} ({kind}) breaks a rule: {rule}")]
pub struct Invalid {
    pub seq: Seq,
    pub kind: String,
    pub rule: &'static str,
}

type Checked = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

impl Position {
    pub fn next_seq(&self) -> Seq {
        self.next_seq
    }

    pub fn at(&self) -> Step {
        self.at
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn open_calls(&self) -> &VecDeque<OpenCall> {
        &self.calls
    }

    /// An open call, the model's or a script's.
    pub fn call(&self, id: &CallId) -> Option<&OpenCall> {
        let inner = self.inner.iter().map(|(_, open)| open);
        self.calls.iter().chain(inner).find(|open| open.call.id == *id)
    }

    /// The call whose script made this open one.
    pub fn caller_of(&self, id: &CallId) -> Option<&CallId> {
        self.inner.iter().find(|(_, open)| open.call.id == *id).map(|(within, _)| within)
    }

    /// The open calls that this one's script has made.
    pub fn calls_within<'a>(&'a self, id: &'a CallId) -> impl Iterator<Item = &'a OpenCall> {
        self.inner.iter().filter(move |(within, _)| within == id).map(|(_, open)| open)
    }

    /// Moves past the event, or refuses it and stays put.
    pub fn advance(&mut self, event: &SessionEvent) -> Result<(), Invalid> {
        self.accept(event).map_err(|rule| Invalid {
            seq: event.seq,
            kind: event.event.kind().into(),
            rule,
        })?;
        self.next_seq += 1;
        Ok(())
    }

    fn accept(&mut self, SessionEvent { seq, time, event }: &SessionEvent) -> Checked {
        require(*seq == self.next_seq, "events are numbered without gaps")?;
        let starts = matches!(event, Event::SessionStart(_));
        require(starts == (*seq == Seq::FIRST), "session/start comes first, and only there")?;
        let Step { turn, step } = self.at;
        match event {
            Event::Branch(_) => *self = Self { next_seq: *seq, ..Self::default() },
            Event::InboxSplice(splice) => {
                splice.inserted.iter().try_for_each(|message| check_input(message))?
            }
            Event::UserMessage(message) | Event::Summary(Summary { message, .. }) => {
                check_input(message)?;
                require(self.calls.is_empty(), "nothing comes between calls and their results")?;
            }
            Event::Rewrite(Rewrite { content, .. }) => {
                check_input(&Message::new(Role::User, Source::User, content.clone()))?
            }
            Event::TurnStart(start) => {
                require(self.phase == Phase::Idle, "turns do not overlap")?;
                require(start.turn == turn + 1, "turns are numbered without gaps")?;
                (self.phase, self.at) = (Phase::BetweenSteps, Step { turn: start.turn, step: 0 });
            }
            Event::TurnEnd(end) => {
                self.expect(Phase::BetweenSteps, end.turn, step)?;
                self.phase = Phase::Idle;
            }
            Event::StepStart(start) => {
                self.expect(Phase::BetweenSteps, start.turn, start.step.wrapping_sub(1))?;
                (self.phase, self.at) = (Phase::Asking, *start);
            }
            Event::StepEnd(end) => {
                self.expect(Phase::Asking, end.turn, end.step).or(self.expect(
                    Phase::Answered,
                    end.turn,
                    end.step,
                ))?;
                require(self.calls.is_empty(), "every call gets a result before its step ends")?;
                self.phase = Phase::BetweenSteps;
            }
            Event::SystemMessage(SystemMessage { turn, step, .. })
            | Event::LlmRequest(LlmRequest { turn, step, .. })
            | Event::LlmRetry(LlmRetry { turn, step, .. })
            | Event::AssistantChunks(AssistantChunks { turn, step, .. }) => {
                self.expect(Phase::Asking, *turn, *step)?
            }
            Event::AssistantMessage(answer) => {
                self.expect(Phase::Asking, answer.turn, answer.step)?;
                check_answer(&answer.message)?;
                let open =
                    |call: &ToolCall| OpenCall { call: call.clone(), started: None, intent: None };
                (self.phase, self.calls) =
                    (Phase::Answered, answer.message.calls().map(open).collect());
            }
            Event::ToolStart(start) => {
                self.expect_call(Some(&start.call_id), start.turn, start.step)?;
                let open = self.open_call(&start.call_id)?;
                require(
                    !matches!(open.started, Some((_, Effects::Irreversible))),
                    "an irreversible call starts once",
                )?;
                open.started = Some((*time, start.effects));
            }
            Event::ToolIntent(intent) => {
                self.open_call(&intent.call_id)?.intent = Some(intent.intent.clone())
            }
            Event::InnerCall(InnerCall { within, call }) => {
                let runs = |open: &OpenCall| open.call.id == *within && open.started.is_some();
                require(
                    within.as_str().is_empty() || self.calls.iter().any(runs),
                    "an inner call is within a started call",
                )?;
                require(self.call(&call.id).is_none(), "each call has an id of its own")?;
                let open = OpenCall { call: call.clone(), started: None, intent: None };
                self.inner.push((within.clone(), open));
            }
            Event::ToolResult(ToolResult { turn, step, message, meta, .. }) => {
                self.expect_call(message.tool_call_id.as_ref(), *turn, *step)?;
                require(
                    message.role == Role::Tool && holds_only_content(message),
                    "a result is text and images in the tool role",
                )?;
                if let Some(within) = &meta.within {
                    let id = message.tool_call_id.as_ref();
                    let is_it = |(caller, open): &(CallId, OpenCall)| {
                        caller == within && Some(&open.call.id) == id
                    };
                    self.inner
                        .remove(self.inner.iter().position(is_it).ok_or("it names no open call")?);
                    return Ok(());
                }
                let first = self.calls.front().map(|open| &open.call.id);
                require(
                    first.is_none_or(|first| self.calls_within(first).next().is_none()),
                    "inner calls get their results before the call that they are within",
                )?;
                require(
                    first.is_some() && first == message.tool_call_id.as_ref(),
                    "results come once each, in the order of their calls",
                )?;
                self.calls.pop_front();
            }
            _ => {}
        }
        Ok(())
    }

    fn expect(&self, phase: Phase, turn: u32, step: u32) -> Checked {
        require(self.phase == phase, "it does not fit this point of a turn")?;
        require(self.at == Step { turn, step }, "it names another turn or step")
    }

    /// A call that is within none of the model's may come at any point.
    fn expect_call(&self, id: Option<&CallId>, turn: u32, step: u32) -> Checked {
        let is_free = id.and_then(|id| self.caller_of(id)).is_some_and(|it| it.as_str().is_empty());
        self.expect(if is_free { self.phase } else { Phase::Answered }, turn, step)
    }

    fn open_call(&mut self, id: &CallId) -> Result<&mut OpenCall, &'static str> {
        let inner = self.inner.iter_mut().map(|(_, open)| open);
        self.calls
            .iter_mut()
            .chain(inner)
            .find(|open| open.call.id == *id)
            .ok_or("it names no open call")
    }
}

fn holds_only_content(message: &Message) -> bool {
    message.content.iter().all(|block| matches!(block, Block::Text { .. } | Block::Image { .. }))
}

fn check_input(message: &Message) -> Checked {
    require(
        message.role == Role::User && holds_only_content(message),
        "input is text and images in the user role",
    )?;
    let blank = |block: &Block| matches!(block, Block::Text { text } if text.trim().is_empty());
    require(!message.content.iter().all(blank), "a message is not blank")
}

fn check_answer(message: &Message) -> Checked {
    require(message.role == Role::Assistant, "an answer is in the assistant role")?;
    let mut seen = HashSet::new();
    let distinct =
        message.calls().all(|call| !call.id.as_str().is_empty() && seen.insert(&call.id));
    require(distinct, "each call has an id of its own")
}
