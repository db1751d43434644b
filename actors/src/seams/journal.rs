//! The journal: where sessions are kept.

use std::{ops::Range, path::PathBuf};

use dsh_events::{Member, Seq, SessionEvent, SessionId};
use dsh_projections::{Hit, Query};
use serde::Serialize;
use ts_rs::TS;

use crate::{Session, seam};

seam! {
    /// Opens sessions for writing. Each stays open, and closed to other processes, until it is closed or the plugin stops.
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
        /// How many subagents were ever started in the session's tree.
        fn branches(session: Session) -> Result<Member, anyhow::Error>;
        /// Frees a subagent's memory, or lets go of a root's whole tree. Its handles stop working, and
        /// `open` loads it again. A front end calls [`crate::Desk::release`] instead.
        fn close(session: Session) -> Result<(), anyhow::Error>;
        /// The roots that are open.
        fn held() -> Result<Vec<Session>, anyhow::Error>;
        /// Finds the durable runs that were cut off on the machine that this process works on, and
        /// records that they are picked up. The caller opens and resumes each that has no refusal,
        /// and tells the user of the others.
        fn pick_up() -> Result<Vec<PickedUp>, anyhow::Error>;
        /// Searches these sessions of the asker's workspace; with none named, the asker and then the newest others.
        fn search(asker: Session, ids: Vec<SessionId>, search: JournalSearch) -> Result<Vec<SessionHits>, anyhow::Error>;
        /// Events of a session in the asker's workspace, whoever holds it. The range is cut to those that exist.
        fn read(asker: Session, id: SessionId, range: Range<Seq>) -> Result<Vec<SessionEvent>, anyhow::Error>;
    }
}

/// A durable run that was cut off.
pub struct PickedUp {
    pub session: SessionId,
    pub workspace: PathBuf,
    /// Why it must wait for a person after all.
    pub refusal: Option<String>,
}

pub struct JournalSearch {
    pub query: Query,
    /// The last event to look at, in each session.
    pub through: Seq,
    /// How many matches to give in all.
    pub most: usize,
    pub most_per_session: usize,
    /// How many sessions to read.
    pub most_sessions: usize,
    /// Reads each root's subagents after it, and gives their matches under their own ids.
    pub with_subagents: bool,
}

/// What a search found in one session.
#[derive(Debug, Serialize, TS)]
pub struct SessionHits {
    pub session: SessionId,
    pub title: String,
    pub cwd: PathBuf,
    /// The newest is first.
    pub hits: Vec<Hit>,
    /// How many older matches there are.
    pub more: usize,
    /// Why the session could not be read to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl crate::Scope {
    /// The session that the user knows as theirs. It keeps the allowances and the account of its whole tree.
    pub async fn root_of(&self, session: &Session) -> Result<Session, crate::tool::ToolError> {
        match self.lookup::<Journal>().filter(|_| !session.id().is_root()) {
            Some(journal) => Ok(journal.open(session.id().split().0).await?),
            None => Ok(session.clone()),
        }
    }
}
