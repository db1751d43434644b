//! `!command`: the user's own command, outside the sandbox. The agent is told of it with the next message.

use std::time::Duration;

use anyhow::{Result, ensure};
use dsh_actors::{
    CancellationToken, Session,
    seams::{Change, Credentials, Exit, Sandbox, Spawn, Stdio, Subprocess},
};
use dsh_events::{Grant, Message};
use dsh_projections::{ItemBody, USER_DEEDS, start_and_end};
use tokio::{io::AsyncReadExt, time::timeout};

use super::Driver;
use crate::text::last_bytes;

/// Only the end of a longer output is kept.
const KEPT_BYTES: usize = 256 << 10;
const TOLD_BYTES: usize = 16_000;
/// How long output may go on after the shell has ended.
const LINGER: Duration = Duration::from_millis(50);

/// Takes the colours out, and puts each state of a progress bar on a line of its own.
fn plain(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output).replace("\r\n", "\n").replace('\r', "\n");
    anstream::adapter::strip_str(&text).to_string()
}

impl Driver {
    pub(super) async fn run_shell(&self, command: &str) -> Result<()> {
        let (stop, shown) = (CancellationToken::new(), format!("!{command}"));
        let own = stop.clone();
        let started = self.ui.get(move |app| {
            let is_free = app.shell.is_none();
            if is_free {
                app.shell = Some((own, String::new()));
                app.transcript.print(&ItemBody::User {
                    id: Default::default(),
                    text: shown,
                    images: Vec::new(),
                });
            }
            is_free
        });
        ensure!(started.await?, "your last command is still running; esc stops it");
        let session = self.session().await;
        let ran = self.capture(&session, command, &stop).await;
        self.ui.with(|app| app.shell = None);
        let (output, exit) = ran?;
        // Secrets are redacted before this cut, which could leave half of one.
        let output = self.seam::<Credentials>()?.secrets_for(session).await?.redact(output);
        let output = last_bytes(output.trim_end(), KEPT_BYTES / 2);
        let ending = match exit {
            Some(Exit::Code(0)) => String::new(),
            Some(Exit::Code(code)) => format!("\n[exit code: {code}]"),
            Some(_) => "\n[killed]".into(),
            None => "\n[stopped]".into(),
        };
        let text = format!("{}{ending}", if output.is_empty() { "(no output)" } else { output });
        let told = start_and_end(&text, TOLD_BYTES, "\n[… cut …]\n");
        let told = format!("The user ran this command themselves:\n{command}\nIt printed:\n{told}");
        self.desk
            .change(&self.session().await, Change::Note(Message::plugin(USER_DEEDS, told)))
            .await?;
        self.ui.print(ItemBody::CommandResult { text, failed: false });
        Ok(())
    }

    /// There is no exit if the user stopped it.
    async fn capture(
        &self,
        session: &Session,
        command: &str,
        stop: &CancellationToken,
    ) -> Result<(String, Option<Exit>)> {
        let policy =
            self.seam::<Sandbox>()?.policy(session.clone(), Some(Grant::DangerFullAccess)).await?;
        let spawn = Spawn {
            argv: vec!["bash".into(), "-c".into(), format!("exec 2>&1; {command}")],
            cwd: session.read(|state| state.settings.cwd.clone()),
            env: Vec::new(),
            stdio: Stdio::OutputOnly,
            policy,
        };
        let process = self.seam::<Subprocess>()?.spawn(spawn).await?;
        // Standard error is read too, since bash reports a syntax error before it redirects.
        let errors = process.stderr.unwrap_or_else(|| Box::new(tokio::io::empty()));
        let (mut stream, mut output) = (process.stdout.chain(errors), Vec::new());
        let exit = {
            let mut reading = std::pin::pin!(async {
                let mut piece = vec![0; 1 << 16];
                while let Ok(length @ 1..) = stream.read(&mut piece).await {
                    output.extend_from_slice(&piece[..length]);
                    output.drain(..output.len().saturating_sub(KEPT_BYTES));
                    let latest = plain(&output[output.len().saturating_sub(2000)..]);
                    self.ui
                        .with(|app| app.shell = app.shell.take().map(|(stop, _)| (stop, latest)));
                    tokio::task::yield_now().await;
                }
                process.control.wait().await
            });
            tokio::select! {
                exit = &mut reading => Some(exit),
                exit = process.control.wait() => Some(timeout(LINGER, reading).await.unwrap_or(exit)),
                () = stop.cancelled() => None,
            }
        };
        if exit.is_some() {
            process.control.release();
        }
        Ok((plain(&output), exit))
    }
}
