//! The persistent variant of `bash`: one shell per session, whose state carries over.
//!
//! It reads commands from a pipe and has no terminal, so nothing in it can wait for a person.

use std::{collections::HashMap, sync::Arc, time::Duration};

use dsh_actors::{
    Plugin, Timeout,
    seams::{Exit, Jobs, Stdio},
    tool::{Escalation, EscalationArgs, Invocation, Outcome, Subject, Tool, ToolError},
};
use dsh_events::{Effects, SessionId};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    command::{Command, Ending, Streams, alongside},
    launcher::{Launcher, Place, SPILL_BYTES, check_input},
    marker::{Mark, Marker},
    shell::{Activity, NewShell, Shell},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    timeout_ms: Timeout,
    /// How much of a command's output the model is shown.
    max_output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { timeout_ms: Timeout::millis(300_000), max_output_bytes: 16_000 }
    }
}

pub fn plugin() -> Plugin {
    let plugin = Plugin::new("tool-bash-persistent", |config: Config, context| {
        context.tool(PersistentBash {
            launcher: Launcher::new(context, config.max_output_bytes, SPILL_BYTES)?,
            limit: config.timeout_ms.into(),
            shells: Mutex::default(),
        })
    });
    Launcher::declare(plugin).injects::<Jobs>()
}

/// Run a command in your bash shell, with no stdin or terminal. The directory, variables and
/// functions carry over. A timeout or exit resets the shell; put long work in the background with &.
#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    #[serde(flatten)]
    escalation: EscalationArgs,
}

struct PersistentBash {
    launcher: Launcher,
    limit: Duration,
    shells: Mutex<HashMap<SessionId, Kept>>,
}

#[derive(Clone)]
struct Kept {
    shell: Arc<Shell>,
    /// A `printf` format that marks the end of a command.
    end_mark: String,
}

impl Tool for PersistentBash {
    type Args = Args;
    const NAME: &str = "bash";
    const EFFECTS: Effects = Effects::Irreversible;

    fn escalation(&self, args: &Args) -> Option<Escalation> {
        args.escalation.over(Subject::Command(args.command.clone()))
    }

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        check_input(&args.command)?;
        let place = self.launcher.place(call, None).await?;
        let (mut ending, note) = if call.granted.is_some() {
            // What was allowed for one call must not stay with the shell.
            let streams = Streams::new(&self.launcher, &place);
            let command = Command::start(&self.launcher, &place, &args.command, streams).await?;
            let note = format!("this ran in a shell of its own, in {}", place.cwd.display());
            (command.run(tokio::time::sleep(self.limit)).await, Some(note))
        } else {
            let (kept, note) = self.shell(&place).await?;
            let showing = call.session.show_output(&call.call_id, || kept.shell.output.latest());
            (alongside(showing, self.run_in(&kept, &args.command, &place)).await, note)
        };
        ending.notes.extend(note);
        Ok(ending.into_output(self.limit))
    }
}

impl PersistentBash {
    /// The session's shell, and a note if it has taken the place of another.
    async fn shell(&self, place: &Place) -> Result<(Kept, Option<String>), ToolError> {
        let earlier = self.shells.lock().get(place.session.id()).cloned();
        if let Some(kept @ Kept { shell, .. }) = &earlier {
            if shell.policy == place.policy && !shell.stop.is_cancelled() && !shell.has_ended() {
                return Ok((kept.clone(), None));
            }
            shell.close().await;
        }
        let marker = Marker::new();
        let end_mark = marker.escaped("%d");
        let new = NewShell {
            kind: "shell",
            label: "the persistent shell".into(),
            arguments: &["--noprofile", "--norc"],
            stdio: Stdio::Piped,
            variables: &[],
            marker,
            scrollback_bytes: 0,
        };
        let kept = Kept { shell: Shell::open(&self.launcher, place, new).await?, end_mark };
        self.shells.lock().insert(place.session.id().clone(), kept.clone());
        // Marks go to a descriptor of their own, so that `exec >file` does not take them along.
        kept.shell.write("exec 2>&1 63>&1\n").await.ok();
        let note = earlier.map(|_| format!("this ran in a new shell, in {}", place.cwd.display()));
        Ok((kept, note))
    }

    async fn run_in(
        &self,
        Kept { shell, end_mark }: &Kept,
        command: &str,
        place: &Place,
    ) -> Ending {
        let on_cancel = shell.stop.clone().drop_guard();
        let quoted = command.replace('\'', r"'\''");
        let line = format!(
            "builtin eval -- '{quoted}' </dev/null 63>&-; \
             {{ builtin printf '{end_mark}' $? >&63; }} 2>/dev/null\n"
        );
        let rested = tokio::time::timeout(self.limit, async {
            // A write fails only if the shell has ended, and that is seen next.
            shell.write(&line).await.ok();
            shell.rests().await
        });
        let (activity, stopped) = match rested.await {
            Ok(activity) => (activity, false),
            Err(_) => (shell.close().await, true),
        };
        on_cancel.disarm();
        let (exit, output, note) = match activity {
            Activity::Marked(Mark::Ready(code)) => (Exit::Code(code), shell.output.take(), None),
            Activity::Marked(Mark::Busy) => (Exit::Lost, shell.output.take(), None),
            Activity::Ended(exit, output) => (
                exit,
                output.to_string(),
                Some("the shell has ended; the next call gets a new one"),
            ),
        };
        let mut ending = Ending::new(exit, stopped, output, command, place);
        ending.notes.extend(note.map(String::from));
        ending
    }
}
