//! The journal: where sessions are kept.

use std::path::PathBuf;

use dsh_events::SessionId;

use crate::{Session, seam};

seam! {
    /// Opens sessions for writing. Each stays open, and closed to other processes, until the plugin stops.
    pub Journal: JournalProvider = "journal" {
        /// Starts a session in this workspace. If there is one with this id already, it is opened.
        fn create(id: SessionId, workspace: PathBuf) -> Result<Session, anyhow::Error>;
        /// Takes over a stored session, and with it its whole tree. It runs nothing.
        fn open(id: SessionId) -> Result<Session, anyhow::Error>;
        /// Starts a subagent's session in the parent's tree. With `inherit` it shares the parent's
        /// events so far, by reference; without, only its workspace.
        ///
        /// A tree's events reach the disk in the order of their appends, whichever sessions they are in.
        fn branch(parent: Session, inherit: bool) -> Result<Session, anyhow::Error>;
        /// Frees a subagent's memory. Its handles stop working, and `open` loads it again.
        fn close(child: Session) -> Result<(), anyhow::Error>;
    }
}
