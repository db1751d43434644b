//! How storage fails, in words for the user.

use std::{fmt, io, path::Path};

use dsh_events::{Seq, SessionId};

/// The version of a tree's files and keys. Records and payloads have versions of their own.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no session {0}; list them with \"dsh sessions --all\"")]
    NoSession(SessionId),
    #[error("{0:?} cannot be a session id: use up to 128 letters, digits, '-' and '_'")]
    BadId(String),
    #[error(
        "session {id} is open in process {pid}; reach it with \"dsh attach {id}\" or \"dsh send {id} MESSAGE\", follow it with \"dsh replay {id} --follow\", or fork it"
    )]
    Held { id: SessionId, pid: String },
    #[error(
        "session {id} is held by {holder}, and can be taken over once that has been silent for {seconds} s"
    )]
    HeldElsewhere { id: SessionId, holder: String, seconds: u64 },
    #[error("another holder has taken it over, or it has been removed")]
    Fenced,
    #[error(
        "session {id} is kept in {address}, where another machine may have it; add --store {address}, or fork it"
    )]
    KeptIn { id: SessionId, address: String },
    #[error("the store {address} cannot be reached: {detail}")]
    Unreachable { address: String, detail: String },
    #[error("the journal of session {id} is damaged: {detail}")]
    Damaged { id: SessionId, detail: String },
    #[error(
        "session {id} is stored in format {format}, and this dsh reads format {FORMAT}; upgrade dsh to open it"
    )]
    Newer { id: SessionId, format: u32 },
    #[error("there is no space left for {path}; make room, as \"dsh rm\" and \"dsh gc\" do")]
    Full { path: String },
    #[error("cannot use {path}: {detail}")]
    Io { path: String, detail: String },
}

/// Names the path in an I/O error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::io(path, error.to_string()))
    }
}

impl StoreError {
    /// RocksDB gives the system's errors only as text.
    pub fn io(path: &Path, detail: String) -> Self {
        let path = path.display().to_string();
        if ["No space left on device", "quota exceeded"].iter().any(|it| detail.contains(it)) {
            Self::Full { path }
        } else {
            Self::Io { path, detail }
        }
    }
}

/// What a tree was found to have lost.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    /// Garbage follows the last record, as a power cut can leave it. All that was synced is there.
    Torn,
    /// The files are sound, but end before this event, which had been synced.
    Cut(SessionId, Seq),
    /// What can be read is followed by something that cannot.
    Damage(String),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torn => {
                f.write_str("the journal ends in a torn write, which had not been synced")
            }
            Self::Cut(id, seq) => write!(
                f,
                "the end of the journal is lost: session {id} had been recorded up to event {seq}"
            ),
            Self::Damage(detail) => f.write_str(detail),
        }
    }
}
