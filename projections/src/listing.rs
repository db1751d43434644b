//! A session's line in a list of sessions.

use std::path::{Path, PathBuf};

use dsh_events::{Event, Phase, Seq, SessionId};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{End, Outline, Owed, SessionState, Tally};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum SessionStatus {
    Running,
    /// It is waiting for the user to answer.
    Waiting,
    Idle,
    /// `dsh resume` would go on with it.
    Interrupted,
    #[default]
    Damaged,
}

/// One line of the index. Stored, its status is what it would be with a live writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub id: SessionId,
    #[serde(flatten)]
    pub outline: Outline,
    /// The workspace. On another machine it is `MACHINE:PATH`, which is not absolute.
    pub cwd: PathBuf,
    /// The copy of `cwd` that it works in, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    pub status: SessionStatus,
    pub model: Option<String>,
    pub turns: u32,
    pub events: u64,
    #[serde(flatten)]
    pub tally: Tally,
    /// It has had no task and no setting, as after a lone `/help`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blank: bool,
    /// It has a check, which may or may not have given a score yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checked: bool,
    #[serde(default)]
    pub durable: bool,
    /// Its last writer did not close it.
    #[serde(skip)]
    pub crashed: bool,
    /// What is wrong with a damaged session, or what another has lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl SessionStatus {
    /// What it is while no process holds the session. A durable run's request waits through crashes.
    pub fn unheld(self, is_durable: bool) -> Self {
        match self {
            Self::Running => Self::Interrupted,
            Self::Waiting if !is_durable => Self::Interrupted,
            other => other,
        }
    }

    pub fn of(state: &SessionState) -> Self {
        if state.approvals.waiting() {
            Self::Waiting
        } else if state.position.phase() != Phase::Idle
            || state.owed() != Owed::Nothing
            || state.family.is_busy()
            || state.scripts.owed.is_some()
            || state.due_check().is_some()
            || !state.schedules.pending.is_empty()
        {
            Self::Running
        } else if state.stopped_short() || !state.family.paused.is_empty() {
            Self::Interrupted
        } else {
            Self::Idle
        }
    }
}

fn is_blank(state: &SessionState) -> bool {
    let settings = &state.settings;
    state.position.at().turn == 0
        && SessionStatus::of(state) == SessionStatus::Idle
        && settings.model.is_none()
        && settings.permission == Default::default()
}

impl Listing {
    /// `place` is a workspace as in [`Self::cwd`], or else the command that reaches a machine,
    /// which stands for all its folders.
    pub fn is_in(&self, place: &Path) -> bool {
        self.cwd == place
            || self.worktree.as_deref() == Some(place)
            || self.machine.as_ref().is_some_and(|machine| place.as_os_str() == &**machine)
    }

    /// What it is while no process holds the session.
    pub fn unheld(mut self) -> Self {
        let held = self.status;
        self.status = held.unheld(self.durable);
        // A fork of an open turn that nobody has run yet was never alive.
        let is_new_fork =
            self.outline.forked_from.is_some() && !self.crashed && self.tally.steps == 0;
        if self.status != held && !is_new_fork {
            self.tally.end.get_or_insert(End::Killed);
        }
        self
    }

    /// Whether the files that it may change are in `folder`, or hold it.
    pub fn works_in(&self, folder: &Path) -> bool {
        let own = self.worktree.as_ref().unwrap_or(&self.cwd);
        own.starts_with(folder) || folder.starts_with(own)
    }

    /// The counts and the time may lag while a turn runs; nothing else may.
    pub fn is_outdated_by(&self, event: &Event, state: &SessionState) -> bool {
        matches!(
            event,
            Event::TurnStart(_)
                | Event::TurnEnd(_)
                | Event::ModelSelection(_)
                | Event::WorkspaceMove(_)
                | Event::SubagentDescriptor(_)
                | Event::Machine(_)
                | Event::Durable(_)
                | Event::Name(_)
                | Event::Title(_)
                | Event::Tagged(_)
                | Event::Check(_)
                | Event::Scored(_)
        ) || self.status != SessionStatus::of(state)
            || self.blank != is_blank(state)
    }

    pub fn of(id: &SessionId, state: &SessionState) -> Self {
        let (workspace, original) = (&state.settings.workspace, state.family.worktree_of());
        Self {
            id: id.clone(),
            outline: state.outline.clone(),
            cwd: state.settings.address(original.unwrap_or(workspace)),
            worktree: original.map(|_| workspace.clone()),
            machine: state.settings.machine.clone(),
            status: SessionStatus::of(state),
            blank: is_blank(state),
            checked: state.scoring.check.is_some(),
            model: state.settings.model.as_ref().map(ToString::to_string),
            turns: state.position.at().turn,
            events: state.position.next_seq() - Seq::FIRST,
            tally: Tally::of(state),
            durable: state.settings.durable,
            crashed: false,
            error: None,
        }
    }
}
