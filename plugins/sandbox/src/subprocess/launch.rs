//! Starts one program in its enclosure, after a copy of a workspace has got what it borrows.

use std::io;
use std::sync::Arc;

use dsh_actors::seams::{Exit, Policy, Process, Spawn, Stdio, View};
use dsh_actors::tool::ToolError;
use dsh_events::ToolCode;

use super::Enclosures;
use crate::enclosure::Enclosure;
use crate::link::Link;
use crate::wire::{Launch, Launched, Streams, ToKeeper};
use crate::{loans, process};

impl Enclosures {
    pub async fn spawn(self: Arc<Self>, mut spawn: Spawn) -> Result<Process, ToolError> {
        let (enclosure, keeper) = self.enter_or_explain(&spawn.policy).await?;
        let policy = spawn.policy.clone();
        match &policy.view {
            Some(view) if enclosure.has_mounts() => spawn.cwd = view.as_shown(spawn.cwd),
            Some(view) => {
                spawn.cwd = view.in_copy(spawn.cwd);
                self.copy_loans(&enclosure, &policy, view).await;
            }
            None => {}
        }
        self.launch(enclosure, keeper, spawn).await
    }

    async fn copy_loans(
        self: &Arc<Self>,
        enclosure: &Enclosure,
        policy: &Arc<Policy>,
        view: &View,
    ) {
        let _alone = self.copying.lock().await;
        if !loans::are_due(view) {
            return;
        }
        let own = view.clone();
        let (commands, notices) =
            tokio::task::spawn_blocking(move || loans::copying(&own)).await.unwrap_or_default();
        enclosure.notices.lock().extend(notices);
        let mut is_done = true;
        for argv in commands {
            let spawn = Spawn {
                argv,
                cwd: "/".into(),
                env: Vec::new(),
                stdio: Stdio::OutputOnly,
                policy: policy.clone(),
            };
            let copied = async {
                let (enclosure, keeper) = self.enter_or_explain(policy).await?;
                Ok::<_, ToolError>(
                    self.launch(enclosure, keeper, spawn).await?.run_to_end("", 0).await.0,
                )
            };
            is_done &= copied.await.is_ok_and(|exit| exit == Exit::Code(0));
        }
        if is_done {
            loans::mark_copied(view);
        }
    }

    async fn enter_or_explain(
        self: &Arc<Self>,
        policy: &Arc<Policy>,
    ) -> Result<(Arc<Enclosure>, Link), ToolError> {
        self.enter(policy).await.map_err(|error| {
            let message = format!(
                "the command was not run, because the sandbox could not start: {error}. The user \
                 can run \"dsh doctor\", or do without one by --permission danger-full-access."
            );
            ToolError::new(ToolCode::SANDBOX_UNAVAILABLE, message)
        })
    }

    async fn launch(
        self: &Arc<Self>,
        enclosure: Arc<Enclosure>,
        keeper: Link,
        spawn: Spawn,
    ) -> Result<Process, ToolError> {
        let program = spawn.argv.first().cloned().unwrap_or_default();
        let streams = match spawn.stdio {
            Stdio::OutputOnly => Streams::Output,
            Stdio::Piped => Streams::Piped,
            Stdio::Pty { columns, rows } => Streams::Terminal { rows, columns },
        };
        let env = enclosure.variables.iter().cloned().chain(spawn.env).collect();
        let launch = ToKeeper::Launch(Launch { argv: spawn.argv, cwd: spawn.cwd, env, streams });
        let started = async {
            keeper.send(&launch, &[]).await?;
            let (launched, attached) = keeper.receive::<Launched>().await?;
            launched.map_err(io::Error::other)?;
            process::open(streams, attached)
        };
        match started.await {
            Ok((process, follower)) => {
                let own = self.clone();
                self.scope.spawn(async move {
                    follower.follow(keeper, enclosure).await;
                    own.free_unused().await;
                });
                Ok(process)
            }
            Err(error) => {
                drop(keeper);
                enclosure.leave(None).await;
                let cause = match error.raw_os_error() {
                    Some(libc::EMSGSIZE) => "its arguments are too long".to_owned(),
                    _ => error.to_string(),
                };
                Err(ToolError::new(
                    ToolCode::SPAWN_FAILED,
                    format!("cannot start {program}: {cause}"),
                ))
            }
        }
    }
}
