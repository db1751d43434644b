//! The points at which plugins can watch, change or stop what the loop does.
//!
//! A hook may run twice for the same step, after a crash or a restart, so it decides from the
//! session's state rather than from its own memory.

use std::{sync::Arc, time::Duration};

use dsh_events::{Failure, Message, ModelSelection, RequestHeader, Seq, Step, TurnEndReason};
use dsh_projections::Owed;

use crate::{
    BoxFuture, Serial, Session, Waterfall,
    seams::{ChunkStream, LlmCall},
    tool::{Invocation, Outcome},
};

macro_rules! waterfalls {
    ($($(#[$doc:meta])* $point:ident = $name:literal: $input:ty => $output:ty;)*) => {$(
        $(#[$doc])*
        pub struct $point;

        impl Waterfall for $point {
            const NAME: &str = $name;
            type Input = $input;
            type Output = $output;
        }
    )*};
}

waterfalls! {
    /// Around the loop, each time that an agent is set going. The action does all that is owed, so
    /// a hook that does not call `next` is another loop. With a reason, the open turn ends there.
    AgentLoop = "agent/loop": LoopInput => Option<TurnEndReason>;
    /// Before each attempt at a request. The action moves the due messages into the history, so
    /// context told before `next` comes ahead of them, and after `next` the history is complete.
    PreStep = "agent/pre-step": StepInput => Admission;
    /// Picks the model and the tools of a request. The action resolves the model and lists all tools.
    AgentRequest = "agent/request": RequestInput => RequestHeader;
    /// After a failed attempt. The action gives up.
    RequestError = "agent/request-error": FailedRequest => Recovery;
    /// Around each call to a model. The action asks the provider.
    LlmStream = "llm/stream": LlmCall => ChunkStream;
    /// Before a call is recorded as started, so that a crash here leads to asking again. The
    /// action allows it. To refuse, fail with a [`crate::tool::ToolError`].
    PreExecute = "tools/pre-execute": Invocation => Invocation;
    /// Around a tool's body.
    Execute = "tools/execute": Invocation => Outcome;
    /// After the body, before the result is recorded. The action keeps the outcome as it is.
    PostExecute = "tools/post-execute": (Invocation, Outcome) => Outcome;
    /// When a compaction needs the text that takes the place of old messages. The action gives
    /// none, which leaves it to the model.
    Summarise = "compaction/summarise": SummaryInput => Option<String>;
}

macro_rules! serials {
    ($($(#[$doc:meta])* $point:ident = $name:literal;)*) => {$(
        $(#[$doc])*
        pub struct $point;

        impl Serial for $point {
            const NAME: &str = $name;
            type Input = Session;
        }
    )*};
}

serials! {
    /// Each time an idle agent is set going, by a message or a resume, and after its restart. Here a
    /// plugin takes up again whatever the journal says that it owes this session.
    AgentWake = "agent/wake";
    /// When the session is cancelled, whether or not a turn is open.
    AgentCancel = "agent/cancel";
    /// When the model has finished its turn. A hook keeps the turn going by queueing a next-step
    /// message, or asks for another turn by queueing a next-turn one.
    TurnStopping = "agent/turn-stopping";
    /// With a subagent's session, each time that it is loaded to work: also after a crash or a pause.
    SubagentStart = "subagent/start";
    /// With a subagent's session, when it has stopped working and is about to be unloaded.
    SubagentStop = "subagent/stop";
    /// With a root that the process is about to let go of, while it goes on with others. A plugin
    /// drops what it keeps for that tree: if it is opened again, it has a new handle.
    SessionClose = "session/close";
}

pub struct LoopInput {
    pub session: Session,
    pub perform: Arc<Perform>,
}

/// Does one thing as the built-in loop would, hooks and all. With a reason, the turn cannot go on.
pub type Perform =
    dyn Fn(Owed) -> BoxFuture<'static, anyhow::Result<Option<TurnEndReason>>> + Send + Sync;

pub struct SummaryInput {
    pub session: Session,
    /// The last message that is replaced.
    pub through: Seq,
    /// What the summary is asked to keep; it may be empty.
    pub focus: String,
    /// A longer text loses its middle.
    pub most_tokens: u64,
}

pub struct StepInput {
    pub session: Session,
    pub at: Step,
    /// These come from the inbox. A hook may add to them; one that it takes out stays in the inbox.
    pub messages: Vec<Arc<Message>>,
}

pub enum Admission {
    Proceed,
    /// The turn ends, for this reason.
    Block(String),
}

pub struct RequestInput {
    pub session: Session,
    pub model: ModelSelection,
}

pub struct FailedRequest {
    pub session: Session,
    pub failure: Failure,
    /// How many retries this step has had in this process.
    pub retries: u32,
}

pub enum Recovery {
    /// Runs the step again from `agent/pre-step`, after this long.
    Retry(Duration),
    /// Ends the turn with this failure.
    GiveUp(Failure),
}

/// An extension point: a part of the system prompt. Keep it constant, or the provider's cache is
/// lost; what changes belongs in [`Session::tell_context`].
pub struct PromptSection(pub String);

impl crate::Scope {
    /// All the sections, in the order of their rows.
    pub fn system_prompt(&self) -> String {
        let sections = self.registered::<PromptSection>();
        sections.iter().map(|section| section.0.trim()).collect::<Vec<_>>().join("\n\n")
    }
}
