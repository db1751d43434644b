//! The commands that a plugin has declared. No shell reads their arguments.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_actors::seams::{Exit, Policy, Process, Sandbox, Spawn, Stdio, Subprocess};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink};

use super::{Visit, undeclared};
use crate::permissions::starts_with_any;

/// This much of each stream is kept, and the rest is dropped.
const MOST_BYTES: u64 = 4 << 20;
const MOST_COMPLAINT_BYTES: u64 = 4096;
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
    async fn spawn(&self, argv: Vec<String>) -> Result<Process> {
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
        let revoked = self.session.clone().filter(|_| policy.is_confined()).map(|session| {
            let (policy, since) = (policy.clone(), session.next_seq());
            async move { policy.revoked(&session, since).await }
        });
        let spawn = Spawn { argv, cwd, env: Vec::new(), stdio: Stdio::Piped, policy };
        let process = self.seam::<Subprocess>()?.spawn(spawn).await?;
        if let Some(revoked) = revoked {
            process.control.kill_after(Box::pin(revoked));
        }
        Ok(process)
    }

    /// Joins `input` and `output` to a command until its output ends, and fails unless it succeeds.
    pub async fn pipe(
        &self,
        argv: Vec<String>,
        input: &mut (dyn AsyncRead + Send + Unpin),
        output: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<()> {
        let shown = argv.join(" ");
        let Process { stdin, mut stdout, stderr, control } = self.spawn(argv).await?;
        let (mut stdin, mut stderr) = stdin.zip(stderr).context("the command has no pipes")?;
        let feed = async move {
            copy(input, &mut stdin).await.ok();
            stdin.shutdown().await.ok();
        };
        let mut complaint = Vec::new();
        let listen = async {
            (&mut stderr).take(MOST_COMPLAINT_BYTES).read_to_end(&mut complaint).await.ok();
            copy(&mut stderr, &mut sink()).await.ok();
        };
        let beside = async {
            tokio::join!(feed, listen);
            std::future::pending::<()>().await
        };
        let carried = async {
            copy(&mut stdout, output).await?;
            anyhow::Ok(control.wait().await)
        };
        let exit = tokio::select! {
            biased;
            () = beside => Exit::Lost,
            exit = carried => exit?,
        };
        let complaint = String::from_utf8_lossy(&complaint);
        ensure!(exit == Exit::Code(0), "{shown:?} failed: {}", complaint.trim());
        Ok(())
    }

    pub(super) async fn exec(&self, Exec { argv, input, timeout_ms }: Exec) -> Result<Value> {
        self.may_send(&input).await?;
        let shown = argv.join(" ");
        let mut process = self.spawn(argv).await?;
        let whole = process.run_to_end(&input, MOST_BYTES);
        let millis = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let ended = tokio::time::timeout(Duration::from_millis(millis), whole).await;
        let (exit, [stdout, stderr]) =
            ended.map_err(|_| anyhow!("{shown:?} was stopped after {millis} ms"))?;
        let code = if let Exit::Code(code) = exit { Some(code) } else { None };
        Ok(json!({"code": code, "stdout": stdout, "stderr": stderr}))
    }
}
