//! Says whether a confined command could change a file, even for a moment.

use std::path::Path;

use anyhow::Result;
use dsh_actors::Launch;
use dsh_actors::seams::{PathAccess, PathRule};
use dsh_events::SandboxMode;
use serde_json::Value;

use crate::diagnosis::{parse, try_out};
use crate::policy;

/// `file` has its links resolved. `sandbox` and `subprocess` are the `config` of those rows.
pub async fn can_change(
    file: &Path,
    workspace: &Path,
    launch: &Launch,
    sandbox: &Value,
    subprocess: &Value,
) -> Result<bool> {
    let mode = SandboxMode::WorkspaceWrite;
    let policy = policy::make(workspace, mode, false, launch, &parse(sandbox)?)?;
    let opens = |rule: &PathRule| rule.access == PathAccess::Write && file.starts_with(&rule.path);
    let rule = PathRule::governing(&policy.rules, file);
    let Some(rule) = rule.filter(|_| policy.rules.iter().any(opens)) else { return Ok(false) };
    Ok(match rule.access {
        PathAccess::Write => true,
        // An editor that replaces the file takes its mount away for a while.
        _ if rule.path == file => true,
        PathAccess::Hide => false,
        _ => try_out(policy, launch, subprocess).await?.is_none_or(|it| it.namespaces.is_err()),
    })
}
