//! Finds the file that a call names, on the machine that has it.

use std::path::{Component, Path, PathBuf};

use dsh_actors::{expand_home, remote::Service};
use dsh_store::{Direct, real_path};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct NamedFile {
    pub named: PathBuf,
    pub cwd: PathBuf,
    pub workspace: PathBuf,
    /// For a subagent's copy: the workspace whose path stands for it too.
    pub original: Option<PathBuf>,
}

impl Service for NamedFile {
    const NAME: &str = "snapshots/locate";
    type Answer = Option<PathBuf>;
}

impl NamedFile {
    /// Relative to the workspace; `None` if it is elsewhere.
    pub fn locate(&self, user_home: Option<&Path>) -> Option<PathBuf> {
        let path = self.cwd.join(expand_home(&self.named, user_home));
        let resolved = resolve(&path);
        let within = |top: &PathBuf| Some(resolved.strip_prefix(real_path(top).ok()?).ok()?.into());
        within(&self.workspace).or_else(|| within(self.original.as_ref()?))
    }
}

/// Follows links as far as the path exists.
fn resolve(path: &Path) -> PathBuf {
    if let Some(Direct::Present(path) | Direct::Missing(path)) = Direct::of(path) {
        return path;
    }
    let mut resolved = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = real_path(&resolved).unwrap_or(resolved);
    }
    resolved
}
