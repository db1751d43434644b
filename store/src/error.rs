//! How storage fails, in words for the user.

use std::{io, path::Path};

use dsh_events::SessionId;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no session {0}; list them with \"dsh sessions --all\"")]
    NoSession(SessionId),
    #[error("{0:?} cannot be a session id: use up to 128 letters, digits, '-' and '_'")]
    BadId(String),
    #[error(
        "session {id} is open in process {pid}; follow it with \"dsh replay {id} --follow\", or fork it"
    )]
    Held { id: SessionId, pid: String },
    #[error("the journal of session {id} is damaged: {detail}")]
    Damaged { id: SessionId, detail: String },
    #[error("cannot use {path}: {detail}")]
    Io { path: String, detail: String },
}

/// Names the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::Io {
            path: path.display().to_string(),
            detail: error.to_string(),
        })
    }
}
