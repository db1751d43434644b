//! The files that a plugin has declared. What the sandbox hides or protects stays so.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use dsh_actors::{
    expand_home,
    seams::{FileKind, Fs, PathAccess, PathRule, Policy, Sandbox},
};
use dsh_events::{SandboxMode, ToolCode};
use serde_json::{Value, json};

use super::{Visit, spell, undeclared};

const MOST_BYTES: u64 = 8 << 20;

/// A path that a permission covers.
struct Reached {
    fs: Fs,
    policy: Arc<Policy>,
    /// It is canonical, as is the declared path that covers it.
    path: PathBuf,
    declared: PathBuf,
}

/// Follows only the links that no command can have made, since any other would widen the permission.
async fn through_users_links(fs: &Fs, policy: &Arc<Policy>, declared: &Path) -> PathBuf {
    let mut reached = PathBuf::new();
    for part in declared {
        let rule = PathRule::governing(&policy.rules, &reached);
        let is_writable = reached.starts_with(&policy.workspace)
            || rule.is_some_and(|it| it.access == PathAccess::Write);
        reached.push(part);
        if !is_writable && let Ok(stat) = fs.stat(policy.clone(), reached.clone()).await {
            reached = stat.path;
        }
    }
    reached
}

impl Visit {
    fn expand(&self, path: &str) -> PathBuf {
        expand_home(path, self.launch().user_home.as_deref())
    }

    async fn reach(&self, given: &str, writing: bool) -> Result<Reached> {
        let permissions = &self.instance.manifest.permissions;
        let readable = if writing { &[][..] } else { &permissions.read };
        let declared: Vec<_> = readable.iter().chain(&permissions.write).collect();
        let refusal = || {
            let verb = if writing { "write" } else { "read" };
            undeclared(format!("{verb} {given}"), verb)
        };
        if declared.is_empty() {
            return Err(refusal());
        }
        let fs = self.seam::<Fs>()?;
        let policy = self.seam::<Sandbox>()?.confined_policy(self.session()?.clone()).await?;
        let path = fs.stat(policy.clone(), policy.workspace.join(self.expand(given))).await?.path;
        let mut declared: Vec<_> =
            declared.into_iter().map(|it| policy.workspace.join(self.expand(it))).collect();
        // One that covers it as it is written has no links to look for.
        declared.sort_by_key(|it| !path.starts_with(it));
        for mut declared in declared {
            if !path.starts_with(&declared) {
                declared = through_users_links(&fs, &policy, &declared).await;
            }
            if path.starts_with(&declared) {
                return Ok(Reached { fs, policy, path, declared });
            }
        }
        Err(refusal())
    }

    pub(super) async fn read(&self, given: &str, as_text: bool) -> Result<Value> {
        let Reached { fs, policy, path, .. } = self.reach(given, false).await?;
        let (content, truncated) = if as_text {
            fs.read_text(policy, path, MOST_BYTES).await.map(|it| (it.text.into(), it.truncated))?
        } else {
            fs.read(policy, path, MOST_BYTES).await.map(|it| (spell(&it.bytes), it.truncated))?
        };
        ensure!(!truncated, "{given} is over the {} MB that a plugin can read", MOST_BYTES >> 20);
        Ok(content)
    }

    pub(super) async fn list(&self, given: &str) -> Result<Value> {
        let Reached { fs, policy, path, .. } = self.reach(given, false).await?;
        let entries = fs.list(policy, path, 1).await?.into_iter();
        Ok(entries
            .map(|it| json!({"name": it.path.to_string_lossy(), "folder": it.kind == FileKind::Folder}))
            .collect())
    }

    pub(super) async fn write(&self, given: &str, content: Vec<u8>) -> Result<()> {
        let Reached { fs, mut policy, path, declared } = self.reach(given, true).await?;
        self.may_send(&String::from_utf8_lossy(&content).into()).await?;
        let is_guarded =
            PathRule::governing(&policy.rules, &declared).is_some_and(|it| it.access.is_guarded());
        if policy.mode != SandboxMode::ReadOnly && !is_guarded && !self.is_rerun() {
            let rules = &mut Arc::make_mut(&mut policy).rules;
            rules.push(PathRule { path: declared, access: PathAccess::Write });
            rules.sort_by(|a, b| (&a.path, a.access).cmp(&(&b.path, b.access)));
        }
        let expected = match fs.read(policy.clone(), path.clone(), MOST_BYTES).await {
            Err(error) if error.code == ToolCode::FS_NOT_FOUND => None,
            old => Some(blake3::hash(&old?.bytes).to_string()),
        };
        fs.write(policy, path, expected, content.into()).await?;
        Ok(())
    }
}
