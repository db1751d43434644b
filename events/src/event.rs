//! The list of all events, with the name that each is stored under.

use std::sync::Arc;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::*;

/// One fact about a session. As JSON it is `{seq, time, type, data}`.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionEvent {
    pub seq: Seq,
    pub time: Millis,
    pub event: Event,
}

macro_rules! events {
    ($($kind:literal => $variant:ident($payload:ty),)*) => {
        /// What happened. It serialises as its payload alone.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Event {
            $($variant($payload),)*
            Plugin(PluginEvent),
        }

        impl Event {
            /// The kinds that this build understands.
            pub const KINDS: &[&str] = &[$($kind),*];

            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $kind,)*
                    Self::Plugin(event) => &event.kind,
                }
            }

            /// Reads the payload of a core event; `None` if there is no such kind.
            pub fn parse(kind: &str, payload: &str) -> Option<serde_json::Result<Self>> {
                match kind {
                    $($kind => Some(serde_json::from_str(payload).map(Self::$variant)),)*
                    _ => None,
                }
            }
        }

        impl Serialize for Event {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(payload) => payload.serialize(serializer),)*
                    Self::Plugin(event) => event.data.serialize(serializer),
                }
            }
        }
    };
}

events! {
    "session/start" => SessionStart(SessionStart),
    "session/end-seed" => EndSeed(EndSeed),
    "session/branch" => Branch(Branch),
    "session/durable" => Durable(Durable),
    "session/pick-up" => PickUp(PickUp),
    "session/name" => Name(SessionName),
    "session/title" => Title(SessionTitle),
    "session/notice" => Notice(Notice),
    "workspace/machine" => Machine(Machine),
    "workspace/move" => WorkspaceMove(DirectoryChange),
    "workspace/arrival" => Arrival(Arrival),
    "workspace/snapshot" => Snapshot(Box<Snapshot>),
    "working-directory/change" => WorkingDirectory(DirectoryChange),
    "sandbox/mode" => Permission(Permission),

    "agent/inbox/spliced" => InboxSplice(InboxSplice),
    "turn/overtaken" => Overtaken(Overtaken),
    "turn/start" => TurnStart(TurnStart),
    "turn/end" => TurnEnd(TurnEnd),
    "step/start" => StepStart(Step),
    "step/end" => StepEnd(Step),
    "user/message" => UserMessage(Arc<Message>),

    "context/files" => ContextFiles(ContextFiles),
    "command/run" => CommandRun(CommandRun),
    "command/done" => CommandDone(CommandDone),
    "plan/mode" => PlanMode(PlanMode),
    "plan/deferred" => PlanDeferred(PlanDeferred),
    "todo/write" => TodoWrite(TodoWrite),

    "agent-preset/selected" => Preset(Arc<Preset>),
    "model/selection" => ModelSelection(ModelSelection),
    "request/header" => RequestHeader(HeaderChange),
    "system/message" => SystemMessage(SystemMessage),
    "llm/request" => LlmRequest(LlmRequest),
    "llm/retry" => LlmRetry(LlmRetry),
    "context/omit" => Omission(Omission),
    "assistant/chunk" => AssistantChunks(AssistantChunks),
    "assistant/message" => AssistantMessage(AssistantMessage),

    "compaction/start" => CompactionStart(CompactionStart),
    "compaction/prune" => Prune(Prune),
    "compaction/rewrite" => Rewrite(Rewrite),
    "compaction/request" => SummaryRequest(SummaryRequest),
    "compaction/failure" => SummaryFailure(SummaryFailure),
    "compaction/summary" => Summary(Summary),
    "compaction/end" => CompactionEnd(CompactionEnd),

    "goal/change" => GoalChange(GoalChange),
    "schedule/change" => ScheduleChange(ScheduleChange),
    "budget/limits" => BudgetLimits(Limits),
    "budget/charge" => BudgetCharge(Charge),

    "tool/call" => ToolStart(ToolStart),
    "tool/intent" => ToolIntent(ToolIntent),
    "tool/result" => ToolResult(ToolResult),

    "approval/asked" => ApprovalAsked(ApprovalAsked),
    "approval/decided" => ApprovalDecided(ApprovalDecided),
    "question/asked" => QuestionAsked(QuestionAsked),

    "subagent/descriptor" => SubagentDescriptor(Box<SubagentDescriptor>),
    "subagent/started" => SubagentStarted(SubagentStarted),
    "subagent/resumed" => SubagentResumed(SubagentResumed),
    "subagent/settled" => SubagentSettled(SubagentSettled),

    "script/tools" => ScriptTools(ScriptTools),
    "script/call" => InnerCall(InnerCall),
    "script/reply" => ScriptReply(ScriptReply),
    "script/request" => ScriptRequest(Box<ScriptRequest>),
    "script/answer" => ScriptAnswer(Box<ScriptAnswer>),
    "script/note" => ScriptNote(ScriptNote),
    "workflow/start" => WorkflowStart(Box<WorkflowStart>),
    "workflow/end" => WorkflowEnd(WorkflowEnd),

    "session/tags" => Tagged(Tagged),
    "session/check" => Check(Check),
    "session/score" => Scored(Scored),
    "attempts/plan" => AttemptsPlan(AttemptsPlan),
    "attempts/start" => AttemptsStart(AttemptsStart),
    "attempts/try" => TryStarted(TryStarted),
    "attempts/result" => TryEnded(TryEnded),
    "attempts/end" => AttemptsEnd(AttemptsEnd),
    "bisect/curve" => Curve(Curve),

    "job/registered" => JobRegistered(JobRegistered),
    "job/settled" => JobSettled(JobSettled),
}

impl Event {
    /// Its payload as JSON text, which [`Self::parse`] reads.
    pub fn payload(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    /// The message that this event adds to the history.
    pub fn history_message(&self) -> Option<&Arc<Message>> {
        match self {
            Self::ToolResult(result) if result.meta.within.is_some() => None,
            Self::UserMessage(message)
            | Self::AssistantMessage(AssistantMessage { message, .. })
            | Self::ToolResult(ToolResult { message, .. }) => Some(message),
            _ => None,
        }
    }

    /// The message that this event shows the model, at the end of the history or in place of its start.
    pub fn shown_message(&self) -> Option<&Arc<Message>> {
        match self {
            Self::Summary(summary) => Some(&summary.message),
            other => other.history_message(),
        }
    }

    /// Gives each message that has no id one made from the event's number.
    pub fn name_messages(&mut self, seq: Seq) {
        let messages = match self {
            Self::InboxSplice(splice) => &mut splice.inserted[..],
            Self::UserMessage(message)
            | Self::Summary(Summary { message, .. })
            | Self::SystemMessage(SystemMessage { message, .. })
            | Self::AssistantMessage(AssistantMessage { message, .. })
            | Self::ToolResult(ToolResult { message, .. }) => std::slice::from_mut(message),
            _ => return,
        };
        for (n, message) in messages.iter_mut().enumerate() {
            if message.id.as_str().is_empty() {
                let id = if n == 0 { format!("m{seq}") } else { format!("m{seq}.{n}") };
                Arc::make_mut(message).id = id.into();
            }
        }
    }
}

impl Serialize for SessionEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut line = serializer.serialize_struct("SessionEvent", 4)?;
        line.serialize_field("seq", &self.seq)?;
        line.serialize_field("time", &self.time)?;
        line.serialize_field("type", self.event.kind())?;
        line.serialize_field("data", &self.event)?;
        if let Event::Plugin(_) = self.event {
            line.serialize_field("ignorable", &true)?;
        }
        line.end()
    }
}
