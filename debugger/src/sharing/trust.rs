//! What an import changes in someone else's events, so that they can allow and set off nothing here.
//!
//! Each event is changed where it stands. Anything appended would be gone in a fork from before it.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use dsh_events::{DirectoryChange, Event, Json, Limits, PluginEvent, SessionStart};
use serde::{Deserialize, Serialize};

/// No folder can ever be made here.
const NOWHERE: &str = "/dev/null/imported";
const WITHHELD: &str = "import/withheld";
#[derive(Serialize, Deserialize)]
struct Withheld {
    #[serde(rename = "type")]
    kind: String,
    data: Json,
}

fn folder(event: &mut Event) -> Option<&mut PathBuf> {
    match event {
        Event::SessionStart(SessionStart { cwd })
        | Event::WorkspaceMove(DirectoryChange { cwd })
        | Event::WorkingDirectory(DirectoryChange { cwd }) => Some(cwd),
        _ => None,
    }
}

/// What the user calls this event's power, if it can allow something or set work off unasked.
/// There is no catch-all, so that each new kind of event has to be judged here.
pub fn power(event: &Event) -> Option<&'static str> {
    use Event::*;
    match event {
        Machine(_) => Some("remote machine"),
        Permission(_) => Some("permissions"),
        ApprovalAsked(_) | ApprovalDecided(_) => Some("approvals"),
        Durable(_) | PickUp(_) => Some("--durable"),
        Name(_) | Arrival(_) => Some("--name and --store"),
        ScheduleChange(_) => Some("schedules"),
        GoalChange(_) => Some("goal"),
        Check(_) | AttemptsPlan(_) => Some("check"),
        // What a plugin's own event allows is unknown.
        Plugin(own) => (own.kind != WITHHELD).then_some("plugins' events"),
        // `disarm` takes the paths out of these.
        SessionStart(_) | WorkspaceMove(_) | WorkingDirectory(_) | SubagentDescriptor(_) => None,
        // `disarm` keeps an answer from being given to a plugin that runs here.
        ScriptRequest(_) | ScriptAnswer(_) => None,
        // These can only narrow what a session does.
        BudgetLimits(_) | BudgetCharge(_) | PlanMode(_) | PlanDeferred(_) => None,
        // These choose among what is set up here, and each call is still judged here.
        Preset(_) | ModelSelection(_) | RequestHeader(_) | ScriptTools(_) => None,
        // These say how the work went, and without their plan no try is set going.
        Tagged(_) | Scored(_) | Curve(_) | AttemptsStart(_) | TryStarted(_) | TryEnded(_)
        | AttemptsEnd(_) => None,
        // These are the conversation, and the record of its work.
        EndSeed(_) | Branch(_) | Title(_) | Notice(_) | Snapshot(_) | InboxSplice(_)
        | Overtaken(_) | TurnStart(_) | TurnEnd(_) | StepStart(_) | StepEnd(_) | UserMessage(_)
        | ContextFiles(_) | CommandRun(_) | CommandDone(_) | TodoWrite(_) | SystemMessage(_)
        | LlmRequest(_) | LlmRetry(_) | Omission(_) | AssistantChunks(_) | AssistantMessage(_)
        | CompactionStart(_) | Prune(_) | Rewrite(_) | SummaryRequest(_) | SummaryFailure(_)
        | Summary(_) | CompactionEnd(_) | ToolStart(_) | ToolIntent(_) | ToolResult(_)
        | QuestionAsked(_) | SubagentStarted(_) | SubagentResumed(_) | SubagentSettled(_)
        | InnerCall(_) | ScriptReply(_) | ScriptNote(_) | WorkflowStart(_) | WorkflowEnd(_)
        | JobRegistered(_) | JobSettled(_) => None,
    }
}

/// The limits of an imported run, lowered to the user's `own` where those are tighter.
pub fn tightened(theirs: Limits, own: Limits) -> Limits {
    let lower =
        |theirs: Option<u64>, own: Option<u64>| theirs.map(|it| own.map_or(it, |own| it.min(own)));
    Limits {
        max_steps: lower(theirs.max_steps, own.max_steps),
        max_tokens: lower(theirs.max_tokens, own.max_tokens),
        max_cost: theirs.max_cost.map(|it| own.max_cost.map_or(it, |own| it.min(own))),
        max_time_ms: lower(theirs.max_time_ms, own.max_time_ms),
    }
}

pub fn disarm(mut event: Event) -> Result<Event> {
    if let Some(cwd) = folder(&mut event) {
        let parts = cwd.strip_prefix(NOWHERE).unwrap_or(cwd).components();
        let names: PathBuf = parts.filter(|part| matches!(part, Component::Normal(_))).collect();
        *cwd = Path::new(NOWHERE).join(names);
    }
    if let Event::SubagentDescriptor(descriptor) = &mut event {
        // The sandbox would open these paths, and their hooks and servers would be loaded.
        descriptor.originals.clear();
    }
    if let Event::ScriptAnswer(answer) = &mut event {
        answer.key.clear();
    }
    if let Event::Snapshot(snapshot) = &mut event {
        // No archive holds these, and a rewind would write what they name into a `.git` folder.
        (snapshot.whole, snapshot.repositories, snapshot.git_work) = (None, None, None);
    }
    if power(&event).is_some() {
        let kind = event.kind();
        let data = Json::new(&Withheld { kind: kind.into(), data: Json::new(&event)? })?;
        return Ok(Event::Plugin(PluginEvent { kind: WITHHELD.into(), data }));
    }
    Ok(event)
}

/// Undoes [`disarm`], for reading only.
pub fn as_recorded(mut event: Event) -> Event {
    if let Some(cwd) = folder(&mut event)
        && let Ok(original) = cwd.strip_prefix(NOWHERE)
    {
        *cwd = Path::new("/").join(original);
    }
    let original = match &event {
        Event::Plugin(own) if own.kind == WITHHELD => own.data.parse::<Withheld>().ok(),
        _ => None,
    };
    original.and_then(|it| Event::parse(&it.kind, it.data.as_str())?.ok()).unwrap_or(event)
}
