//! The commands that a plugin has declared. No shell reads their arguments.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, ensure};
use dsh_actors::seams::{Exit, Policy, Sandbox, Spawn, Stdio, Subprocess};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Visit, undeclared};
use crate::permissions::starts_with_any;

/// Of each stream. The rest is dropped.
const MOST_BYTES: u64 = 4 << 20;
const DEFAULT_TIMEOUT_MS: u64 = 60_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Exec {
    argv: Vec<String>,
    #[serde(default)]
    input: String,
    timeout_ms: Option<u64>,
}

impl Visit {
    pub(super) async fn exec(&self, Exec { argv, input, timeout_ms }: Exec) -> Result<Value> {
        let (permissions, shown) = (&self.instance.manifest.permissions, argv.join(" "));
        let cwd = match &self.session {
            Some(session) => session.read(|state| state.settings.workspace.clone()),
            None => self.launch().cwd.clone(),
        };
        let policy = if starts_with_any(&argv, &permissions.unconfined) {
            ensure!(!self.is_rerun(), "a rerun runs nothing outside the sandbox");
            Arc::new(Policy::unconfined(cwd.clone()))
        } else if starts_with_any(&argv, &permissions.commands) {
            self.seam::<Sandbox>()?.confined_policy(self.session()?.clone()).await?
        } else {
            return Err(undeclared(format!("run {shown:?}"), "commands"));
        };
        self.may_send(&input).await?;
        let revoked = self.session.clone().filter(|_| policy.is_confined()).map(|session| {
            let (policy, since) = (policy.clone(), session.next_seq());
            async move { policy.revoked(&session, since).await }
        });
        let spawn = Spawn { argv, cwd, env: Vec::new(), stdio: Stdio::Piped, policy };
        let mut process = self.seam::<Subprocess>()?.spawn(spawn).await?;
        if let Some(revoked) = revoked {
            process.control.kill_after(Box::pin(revoked));
        }
        let whole = process.run_to_end(&input, MOST_BYTES);
        let millis = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let ended = tokio::time::timeout(Duration::from_millis(millis), whole).await;
        let (exit, [stdout, stderr]) =
            ended.map_err(|_| anyhow!("{shown:?} was stopped after {millis} ms"))?;
        let code = if let Exit::Code(code) = exit { Some(code) } else { None };
        Ok(json!({"code": code, "stdout": stdout, "stderr": stderr}))
    }
}
