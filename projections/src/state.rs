//! All that a live session knows: the validator and the folds that the loop and the plugins read.

use dsh_events::{Invalid, Position, SessionEvent};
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
                self.position.advance(event)?;
                $(self.$field.apply(event);)*
                Ok(())
            }
        }
    };
}

session_state! {
    settings: Settings,
    outline: Outline,
    inbox: Inbox,
    approvals: Approvals,
    jobs: JobTable,
    progress: Progress,
    preamble: Preamble,
    history: History,
    context: ContextLedger,
    reach: Reach,
    plans: Plans,
    commands: CommandLog,
    usage: UsageTotals,
    observed: ObservedFiles,
}
