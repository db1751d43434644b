//! Pure folds, `state × event → state`. No I/O and no clock.
//!
//! Each advances by one event in constant time. [`SessionState`] bundles those that a live session needs.

mod answer;
mod approvals;
mod attempts;
mod bill;
mod budget;
mod changed_files;
mod chat;
mod commands;
mod compaction;
mod context;
mod crashes;
mod failure;
pub mod front_matter;
mod goal;
mod history;
mod inbox;
mod jobs;
mod listing;
mod markup;
mod observed;
mod omission;
mod outcome;
mod outline;
mod owed;
mod own;
mod plan;
mod prefix;
mod printable;
mod report;
mod request;
mod schedules;
mod scoring;
mod scripts;
mod search;
mod settings;
mod snapshots;
mod spelling;
mod state;
mod subagents;
mod synonyms;
mod tally;
mod tokens;
mod trajectory;
mod transcript;
mod usage;
mod window;
mod working_time;

pub use answer::*;
pub use approvals::*;
pub use attempts::*;
pub use bill::*;
pub use budget::*;
pub use changed_files::*;
pub use chat::*;
pub use commands::*;
pub use compaction::*;
pub use context::*;
pub use crashes::*;
pub use failure::*;
pub use goal::*;
pub use history::*;
pub use inbox::*;
pub use jobs::*;
pub use listing::*;
pub use markup::*;
pub use observed::*;
pub use outcome::*;
pub use outline::*;
pub use owed::*;
pub use own::*;
pub use plan::*;
pub use prefix::*;
pub use printable::*;
pub use report::*;
pub use request::*;
pub use schedules::*;
pub use scoring::*;
pub use scripts::*;
pub use search::*;
pub use settings::*;
pub use snapshots::*;
pub use spelling::*;
pub use state::*;
pub use subagents::*;
pub use synonyms::*;
pub use tally::*;
pub use tokens::*;
pub use trajectory::*;
pub use transcript::*;
pub use usage::*;
pub use working_time::*;

use dsh_events::SessionEvent;

/// A fold over a session's events, which starts from its default value.
pub trait Projection: Default {
    fn apply(&mut self, event: &SessionEvent);

    fn fold<'a>(events: impl IntoIterator<Item = &'a SessionEvent>) -> Self {
        let mut state = Self::default();
        events.into_iter().for_each(|event| state.apply(event));
        state
    }
}
