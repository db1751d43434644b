//! Terminals: interactive shells on a PTY, each private to its session.

mod tools;

use std::{collections::HashMap, sync::Arc, time::Duration};

use dsh_actors::{
    Plugin, Timeout,
    seams::{Jobs, Stdio},
    tool::{Invocation, ToolError},
};
use dsh_events::{JobId, SessionId};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{
    launcher::{Launcher, Place, SPILL_BYTES},
    marker::{Mark, Marker},
    output::render,
    shell::{Activity, NewShell, Shell},
};

const KIND: &str = "terminal";
const OUTPUT_BYTES: usize = 48_000;
const SCROLLBACK_BYTES: usize = 4 << 20;

/// A prompt counts once it has stood this long; until then bash may yet take up a line typed ahead.
const PROMPT_STANDS: Duration = Duration::from_millis(50);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// After this much silence a program is taken to be waiting.
    idle_ms: u64,
    /// The longest that `terminal_send` waits.
    timeout_ms: Timeout,
}

impl Default for Config {
    fn default() -> Self {
        Self { idle_ms: 3_000, timeout_ms: Timeout::millis(30_000) }
    }
}

pub fn plugin() -> Plugin {
    let plugin = Plugin::new("tool-terminal", |config: Config, context| {
        let terminals = Terminals {
            launcher: Launcher::new(context, OUTPUT_BYTES, SPILL_BYTES)?,
            idle: Duration::from_millis(config.idle_ms),
            limit: config.timeout_ms.into(),
            open: Mutex::default(),
        };
        tools::offer(context, Arc::new(terminals))
    });
    Launcher::declare(plugin).injects::<Jobs>()
}

struct Terminals {
    launcher: Launcher,
    idle: Duration,
    limit: Duration,
    open: Mutex<HashMap<(SessionId, JobId), Arc<Shell>>>,
}

impl Terminals {
    async fn open(&self, place: &Place, label: String) -> Result<Arc<Shell>, ToolError> {
        let marker = Marker::new();
        let (prompt, started) = (format!("$ {}", marker.escaped("$?")), marker.escaped(""));
        let new = NewShell {
            kind: KIND,
            label,
            // Line editing would redraw, and so garble, the echo of a long line.
            arguments: &["--noprofile", "--norc", "--noediting", "+H", "-i"],
            stdio: Stdio::Pty { columns: 160, rows: 40 },
            variables: &[
                ("PS1", &prompt),
                ("PS0", &started),
                ("PROMPT_COMMAND", ""),
                ("HISTFILE", ""),
            ],
            marker,
            scrollback_bytes: SCROLLBACK_BYTES,
        };
        let shell = Shell::open(&self.launcher, place, new).await?;
        let mut open = self.open.lock();
        // The scrollback of one that has ended is kept until its session opens another.
        open.retain(|(session, _), shell| session != place.session.id() || !shell.has_ended());
        open.insert((place.session.id().clone(), shell.id.clone()), shell.clone());
        Ok(shell)
    }

    fn find(&self, call: &Invocation, id: &str) -> Result<Arc<Shell>, ToolError> {
        self.open.lock().get(&(call.session.id().clone(), id.into())).cloned().ok_or_else(|| {
            ToolError::new(
                "TERMINAL_NOT_FOUND",
                format!("no terminal {id} is open; see terminal_list, or use terminal_open"),
            )
        })
    }

    /// Types, waits until there is a reason to look, and says what has appeared.
    async fn send(&self, shell: &Shell, keys: &str) -> String {
        let waited = timeout(self.limit, type_and_wait(shell, keys, self.idle));
        report(shell, waited.await.unwrap_or("timeout"))
    }
}

/// Returns the reason why the wait is over.
async fn type_and_wait(shell: &Shell, keys: &str, idle: Duration) -> &'static str {
    if !keys.is_empty() {
        // A write fails only if the shell has ended, and that is seen next.
        shell.write(keys).await.ok();
    }
    let mut activity = shell.activity.subscribe();
    loop {
        let (silence, reason) = match *activity.borrow_and_update() {
            Activity::Ended(..) => return "session_exit",
            Activity::Marked(Mark::Ready(_)) => (PROMPT_STANDS, "stdin_read"),
            Activity::Marked(Mark::Busy) => (idle, "inferred_idle"),
        };
        if timeout(silence, activity.changed()).await.is_err() {
            return reason;
        }
    }
}

/// The exit code of the last command, if the shell is at its prompt.
fn exit_code(shell: &Shell) -> Option<i32> {
    match *shell.activity.borrow() {
        Activity::Marked(Mark::Ready(code)) => Some(code),
        _ => None,
    }
}

fn report(shell: &Shell, reason: &str) -> String {
    let unread = match &*shell.activity.borrow() {
        Activity::Ended(_, unread) => unread.to_string(),
        Activity::Marked(_) => shell.output.take(),
    };
    let failed = exit_code(shell).filter(|code| *code != 0);
    let failed = failed.map(|code| format!("exit code: {code}"));
    render(&unread, failed.into_iter().chain([format!("wait: {reason}")]))
}
