//! The figures that stand beside a conversation.

use std::path::PathBuf;

use dsh_events::*;
use serde::Serialize;
use ts_rs::TS;

use crate::{Amount, Owed, SessionState, Spend};

/// Its cost does not grow with the history, so take it afresh after each batch of events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ChatStatus {
    pub title: String,
    pub cwd: PathBuf,
    pub activity: ChatActivity,
    /// As `PROVIDER/MODEL`. Missing until the session has chosen one or made a request.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The preset's name, which is empty for the default.
    pub preset: String,
    /// The one in force, which in plan mode is read-only. Missing while the configuration's applies.
    pub permission: Option<SandboxMode>,
    pub network: Option<bool>,
    pub planning: bool,
    /// The size of the next request.
    pub context_tokens: u64,
    pub context_window: Option<u64>,
    /// The share of this session's prompt tokens that came from the provider's cache, from 0 to 1.
    pub cache_rate: Option<f64>,
    /// The session's own, and that of its subagents when they last settled.
    pub spend: Spend,
    /// The subagents' part of that.
    pub subagent_spend: Spend,
    /// What a fork copied, which is no part of it.
    pub inherited_spend: Spend,
    pub limits: Limits,
    /// What counts against the limits.
    pub spent: Amount,
    pub todos: Vec<Todo>,
    pub goal: Option<Goal>,
    pub goal_rounds: u32,
    /// What a person has sent and the model has not seen yet, in the order that it will.
    pub queued: Vec<QueuedMessage>,
    /// Its own children that are at work.
    pub subagents: Vec<WorkingSubagent>,
    /// The jobs that are running, with open shells and what commands have left running.
    pub jobs: Vec<RunningJob>,
    /// What the latest `dsh bisect --rollouts` found.
    pub curve: Option<Curve>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct RunningJob {
    #[ts(type = "string")]
    pub id: JobId,
    pub label: String,
}

/// What the journal says. Whether a process is there to do the work, it cannot know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ChatActivity {
    #[default]
    Idle,
    /// The latest turn was cancelled or failed, and a resume would go on with it.
    Stopped,
    Thinking,
    Calling,
    Compacting,
    /// A call is waiting for the user.
    Waiting,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct QueuedMessage {
    pub id: MessageId,
    pub text: String,
    /// It joins the open turn, rather than waiting for one of its own.
    pub steers: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct WorkingSubagent {
    pub member: Member,
    pub label: String,
}

impl ChatStatus {
    pub fn of(state: &SessionState) -> Self {
        let SessionState { settings, family, .. } = state;
        let config = &state.preamble.header().config;
        let asked =
            (!config.model.is_empty()).then(|| format!("{}/{}", config.provider, config.model));
        let usage = state.usage.session.usage;
        let queued = [Queue::NextStep, Queue::NextTurn].into_iter().flat_map(|queue| {
            let typed = state.inbox.queue(queue).iter().filter(|it| it.source == Source::User);
            typed.map(move |message| QueuedMessage {
                id: message.id.clone(),
                text: message.text(),
                steers: queue == Queue::NextStep,
            })
        });
        let working = |&member: &Member| {
            Some(WorkingSubagent { member, label: family.children.get(&member)?.label.clone() })
        };
        Self {
            title: state.outline.title.clone(),
            cwd: settings.cwd.clone(),
            activity: activity(state),
            model: settings.model.as_ref().map(ToString::to_string).or(asked),
            effort: settings.model.as_ref().and_then(|model| model.reasoning_effort.clone()),
            preset: settings.preset.name.clone(),
            permission: settings.permission.mode,
            network: settings.permission.network,
            planning: settings.planning,
            context_tokens: match state.history.measured() {
                Some(last) => (last.prompt_tokens.saturating_add(state.history.tokens()))
                    .saturating_sub(last.history_tokens),
                None => state.tokens(),
            },
            context_window: config.context_window,
            cache_rate: (usage.prompt_tokens() > 0)
                .then(|| usage.cache_read_tokens as f64 / usage.prompt_tokens() as f64),
            spend: state.usage.tree(),
            subagent_spend: state.usage.subagents,
            inherited_spend: state.usage.inherited,
            limits: state.account.limits,
            spent: state.spent(),
            todos: state.plans.todos.clone(),
            goal: state.goal.goal.clone(),
            goal_rounds: state.goal.rounds_started,
            queued: queued.collect(),
            subagents: family.running.iter().filter_map(working).collect(),
            curve: state.scoring.curve.clone(),
            jobs: (state.jobs.running.iter().chain(&state.jobs.left_running))
                .map(|job| RunningJob { id: job.id.clone(), label: job.label.clone() })
                .collect(),
        }
    }

    /// The jobs that a typed command would kill, by taking away a permission that they may be using.
    pub fn jobs_killed_by(&self, typed: &str) -> &[RunningJob] {
        let typed = typed.to_lowercase();
        let narrows = |mode| mode < self.permission.unwrap_or(SandboxMode::DangerFullAccess);
        let takes_away =
            |word: &&str| match SandboxMode::ALL.into_iter().find(|it| it.name() == *word) {
                Some(mode) => narrows(mode),
                None => *word == "no-network" && self.network != Some(false),
            };
        let kills = match &typed.split_whitespace().collect::<Vec<_>>()[..] {
            ["/plan", "off" | "approve"] => false,
            ["/plan", ..] => narrows(SandboxMode::ReadOnly),
            ["/permission", words @ ..] => words.iter().any(takes_away),
            _ => false,
        };
        if kills && typed.starts_with('/') { &self.jobs } else { &[] }
    }
}

fn activity(state: &SessionState) -> ChatActivity {
    match state.position.phase() {
        _ if state.approvals.waiting() => ChatActivity::Waiting,
        // A compaction that has failed stays owed, and waits for the next request.
        _ if state.compactions.owed.is_some() && !state.compactions.failed_in_step => {
            ChatActivity::Compacting
        }
        Phase::Idle if state.due_check().is_some() => ChatActivity::Calling,
        Phase::Idle if state.stopped_short() => ChatActivity::Stopped,
        Phase::Idle if state.owed() == Owed::Nothing => ChatActivity::Idle,
        Phase::Answered if !state.position.open_calls().is_empty() => ChatActivity::Calling,
        _ => ChatActivity::Thinking,
    }
}
