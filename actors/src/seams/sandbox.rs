//! What a session's commands and file tools may touch.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use dsh_events::Grant;
use dsh_events::SandboxMode;

use crate::{Session, seam, tool::ToolError};

seam! {
    /// Turns a session's permission into rules about paths and the network.
    pub Sandbox: SandboxProvider = "sandbox" {
        /// The session's policy, widened by what one call was granted.
        fn policy(session: Session, granted: Option<Grant>) -> Result<Arc<Policy>, ToolError>;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Policy {
    pub mode: SandboxMode,
    pub network: bool,
    pub workspace: PathBuf,
    /// Where the harness puts output that commands and tools may read.
    pub spill: PathBuf,
    pub writable: Vec<PathBuf>,
    /// Never writable, even inside a writable folder.
    pub protected: Vec<PathBuf>,
    /// Neither readable nor writable.
    pub hidden: Vec<PathBuf>,
}

impl Policy {
    /// `path` is absolute, with its links resolved.
    pub fn check_read(&self, path: &Path) -> Result<(), ToolError> {
        if self.mode != SandboxMode::DangerFullAccess && within(&self.hidden, path) {
            return Err(self.denied("read", path));
        }
        Ok(())
    }

    /// `path` is absolute, with its links resolved. It need not exist.
    pub fn check_write(&self, path: &Path) -> Result<(), ToolError> {
        let allowed = within(&self.writable, path)
            && !within(&self.protected, path)
            && !within(&self.hidden, path);
        if self.mode != SandboxMode::DangerFullAccess && !allowed {
            return Err(self.denied("write", path));
        }
        Ok(())
    }

    fn denied(&self, action: &str, path: &Path) -> ToolError {
        ToolError::new(
            "SANDBOX_DENIED",
            format!("{} mode may not {action} {}", self.mode.name(), path.display()),
        )
    }
}

fn within(roots: &[PathBuf], path: &Path) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}
