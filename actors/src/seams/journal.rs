//! The journal: where sessions are kept.

use std::path::PathBuf;

use dsh_events::SessionId;

use crate::{Session, seam};

seam! {
    /// Opens sessions for writing. Each stays open, and closed to other processes, until the plugin stops.
    pub Journal: JournalProvider = "journal" {
        /// Starts a session in this workspace. If this process has it open already, that is the one returned.
        fn create(id: SessionId, workspace: PathBuf) -> Result<Session, anyhow::Error>;
        /// Takes over a stored session. It runs nothing.
        fn open(id: SessionId) -> Result<Session, anyhow::Error>;
    }
}
