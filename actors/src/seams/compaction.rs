//! Making room in a model's window.

use dsh_events::{CompactionEnd, Trigger};

use crate::{Session, seam};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compacted {
    Now(CompactionEnd),
    /// A turn is open, so it is recorded as owed.
    BeforeNextRequest,
    /// The history holds nothing that a summary could replace.
    Nothing,
}

seam! {
    /// Shortens a history on request. When to do so unasked is the provider's own business, in
    /// `agent/pre-step`: the loop runs that point again after a summary, so standing context returns.
    pub Compaction: CompactionProvider = "compaction" {
        /// `focus` says what the summary should keep, and may be empty.
        fn compact(session: Session, trigger: Trigger, focus: String) -> Result<Compacted, anyhow::Error>;
    }
}
