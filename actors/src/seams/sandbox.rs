//! What a session's commands and file tools may touch.

use std::{
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use dsh_events::Grant;
use dsh_events::{Event, SandboxMode, Seq};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

use super::Host;
use crate::{Session, seam, tool::ToolError};

seam! {
    /// Turns a session's permission into rules about paths and the network.
    pub Sandbox: SandboxProvider = "sandbox" {
        /// The session's policy, widened by what one call was granted.
        fn policy(session: Session, granted: Option<Grant>) -> Result<Arc<Policy>, ToolError>;
        /// The policy for what is read without anyone asking. It hides credentials even under full access.
        fn confined_policy(session: Session) -> Result<Arc<Policy>, ToolError>;
    }
}

/// An extension point: more paths to hide from a session, or to protect from it.
pub struct DeniedPaths(pub Box<Denials>);

type Denials = dyn Fn(&Session) -> Vec<PathRule> + Send + Sync;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub mode: SandboxMode,
    /// Whether every host may be reached.
    pub network: bool,
    /// The hosts that may be reached without asking when `network` is off.
    pub hosts: Vec<Host>,
    pub workspace: PathBuf,
    /// Where the harness puts output that commands and tools may read.
    pub spill: PathBuf,
    /// A temporary folder of the workspace's own. It is writable in every mode.
    pub scratch: PathBuf,
    /// Parents come before their children. A path that no rule covers can only be read.
    pub rules: Vec<PathRule>,
    /// Only a workspace that is a copy of another has a view.
    pub view: Option<View>,
}

/// Each command looks its sandbox up by its policy, and the rules are too many to hash that often.
impl Hash for Policy {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.mode, self.network, &self.workspace).hash(state);
    }
}

/// How a copy of a workspace passes for the original, so that what was installed there works in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    pub copy: PathBuf,
    /// The path that leads to the copy too, if any can.
    pub original: Option<PathBuf>,
    pub loans: Vec<Loan>,
    /// A folder for the overlays' own use, on the copy's file system.
    pub layers: PathBuf,
}

/// Something large and ignored that commands see in the copy, though it is not there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loan {
    /// The path is relative to the copy.
    pub path: PathBuf,
    pub source: PathBuf,
    /// Whether what commands write there reaches `source`.
    pub is_shared: bool,
}

impl View {
    pub fn in_copy(&self, path: PathBuf) -> PathBuf {
        self.original
            .as_ref()
            .and_then(|original| moved(&path, original, &self.copy))
            .unwrap_or(path)
    }

    /// The path by which commands are to know a place in the copy.
    pub fn as_shown(&self, path: PathBuf) -> PathBuf {
        let original = self.original.as_ref().filter(|original| original.is_dir());
        original.and_then(|original| moved(&path, &self.copy, original)).unwrap_or(path)
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

/// What may be done to a path and, but for deeper rules, to all beneath it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathRule {
    pub path: PathBuf,
    pub access: PathAccess,
}

/// Of two rules for one path, the later kind wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PathAccess {
    Read,
    Write,
    /// Something outside the sandbox would act on it: it may not be changed, moved or created.
    Protect,
    /// As `Protect`, and it may not be read either.
    Hide,
}

impl PathAccess {
    pub fn is_guarded(self) -> bool {
        self >= Self::Protect
    }
}

impl PathRule {
    /// Whether `rules` let the folder above this path be written.
    pub fn is_in_writable(&self, rules: &[Self]) -> bool {
        let above = self.path.parent().and_then(|parent| Self::governing(rules, parent));
        above.is_some_and(|above| above.access == PathAccess::Write)
    }

    /// The deepest of `rules` that covers `path`.
    pub fn governing<'a>(rules: &'a [Self], path: &Path) -> Option<&'a Self> {
        // Comparing bytes first turns most rules away at a fraction of the cost. It needs a path without `//` or `/./`.
        let typed = path.as_os_str().as_encoded_bytes();
        let is_plain = !typed.windows(2).any(|it| matches!(it, b"//" | b"./"));
        let plain = (!is_plain).then(|| path.components().collect::<PathBuf>());
        let bytes = plain.as_ref().map_or(typed, |it| it.as_os_str().as_encoded_bytes());
        rules.iter().rfind(|rule| {
            bytes.starts_with(rule.path.as_os_str().as_encoded_bytes())
                && path.starts_with(&rule.path)
        })
    }
}

impl Policy {
    /// The policy for programs that the user configured, such as hooks and servers, outside any session.
    pub fn unconfined(workspace: PathBuf) -> Self {
        let (spill, scratch) = (std::env::temp_dir(), std::env::temp_dir());
        let mode = SandboxMode::DangerFullAccess;
        Self {
            mode,
            network: true,
            hosts: Vec::new(),
            workspace,
            spill,
            scratch,
            rules: Vec::new(),
            view: None,
        }
    }

    pub fn is_confined(&self) -> bool {
        self.mode != SandboxMode::DangerFullAccess
    }

    /// Resolves when `session`, at `since` or later, is given less than this policy allows.
    /// A running process cannot be confined further, so it must then be ended.
    pub async fn revoked(&self, session: &Session, since: Seq) {
        let mut events = std::pin::pin!(session.follow(since));
        while let Some(Ok(event)) = events.next().await {
            let narrows = match &event.event {
                Event::PlanMode(plan) => plan.active && self.mode > SandboxMode::ReadOnly,
                Event::Permission(change) => {
                    change.mode.is_some_and(|mode| mode < self.mode)
                        || (change.network == Some(false) && self.network && self.is_confined())
                }
                _ => false,
            };
            if narrows {
                return;
            }
        }
    }

    /// Where a file tool finds what commands know by this absolute path. What is on loan, and the copy
    /// has no file of its own for, it finds in the original, which it can only read.
    pub fn locate(&self, path: PathBuf) -> PathBuf {
        let Some(view) = &self.view else { return path };
        let path = view.in_copy(path);
        let lent = view.loans.iter().filter(|_| self.is_confined()).find_map(|loan| {
            let source = moved(&path, &view.copy.join(&loan.path), &loan.source)?;
            (source.exists() && !path.is_file()).then_some(source)
        });
        lent.unwrap_or(path)
    }
}
