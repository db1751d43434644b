//! All that a live session knows: the validator and the folds that the loop and the plugins read.

use dsh_events::{Event, Invalid, Position, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::*;

/// Differs between any two builds whose folds may differ.
pub const FOLD_VERSION: &str = env!("FOLD_VERSION");

macro_rules! session_state {
    ($($field:ident: $fold:ty,)*) => {
        /// Serialised, it is a checkpoint. Cloning it shares the history.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct SessionState {
            pub position: Position,
            $(pub $field: $fold,)*
        }

        impl SessionState {
            /// Validates the event and folds it in. An invalid event changes nothing.
            pub fn apply(&mut self, event: &SessionEvent) -> Result<(), Invalid> {
                let calls_were_open = !self.position.open_calls().is_empty();
                self.history.check(event)?;
                self.position.advance(event)?;
                if let Event::Branch(_) = event.event {
                    std::mem::take(self).hand_down(self, calls_were_open);
                }
                $(self.$field.apply(event);)*
                Ok(())
            }
        }
    };
}

session_state! {
    settings: Settings,
    outline: Outline,
    crashes: Crashes,
    inbox: Inbox,
    approvals: Approvals,
    jobs: JobTable,
    family: Family,
    scripts: Scripts,
    progress: Progress,
    preamble: Preamble,
    history: History,
    compactions: Compactions,
    context: ContextLedger,
    reach: Reach,
    plans: Plans,
    commands: CommandLog,
    usage: UsageTotals,
    account: Account,
    worked: WorkingTime,
    scoring: Scoring,
    attempts: Attempts,
    goal: GoalState,
    schedules: Schedules,
    observed: ObservedFiles,
    snapshot: LatestSnapshot,
    changed: TurnChanges,
    own: OwnFolds,
}

impl SessionState {
    /// The user's own folder: the workspace, or what that is a copy of. Trust and settings go by it.
    pub fn folder(&self) -> &std::path::Path {
        self.family.descriptor.originals.first().unwrap_or(&self.settings.workspace)
    }

    /// The workspace, if it is a copy that was made for this session.
    pub fn own_copy(&self) -> Option<std::path::PathBuf> {
        self.family.descriptor.copy_of.as_ref().map(|_| self.settings.workspace.clone())
    }

    /// Gives a subagent what it inherits. The answer that made it is left out, so that its first
    /// request extends the parent's last.
    fn hand_down(self, child: &mut Self, calls_were_open: bool) {
        let Self {
            position,
            settings,
            preamble,
            mut history,
            compactions,
            context,
            reach,
            observed,
            ..
        } = self;
        if calls_were_open {
            history.drop_last_answer();
        }
        *child = Self {
            position,
            settings,
            preamble,
            history,
            compactions: compactions.inherited(),
            context,
            reach,
            observed,
            ..Self::default()
        };
    }
}
