//! The six `terminal_*` tools.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    Scope,
    seams::NewJob,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, JobStatus};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{KIND, OUTPUT_BYTES, Terminals, exit_code, report, type_and_wait};
use crate::{
    jobs::tools::listing,
    launcher::check_input,
    output::{end, render},
    shell::Shell,
};

/// A terminal silently drops the rest of a longer line.
const LINE_BYTES: usize = 4095;

pub fn offer(scope: &Scope, terminals: Arc<Terminals>) -> Result<()> {
    scope.tool(Open(terminals.clone()))?;
    scope.tool(Type(terminals.clone()))?;
    scope.tool(Read(terminals.clone()))?;
    scope.tool(Signal(terminals.clone()))?;
    scope.tool(Close(terminals.clone()))?;
    scope.tool(List(terminals))
}

/// Open an interactive bash on a terminal, for REPLs, debuggers and programs that ask questions.
#[derive(Deserialize, JsonSchema)]
struct OpenArgs {
    #[serde(rename = "type")]
    _kind: Option<Kind>,
    name: Option<String>,
    cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Shell,
}

struct Open(Arc<Terminals>);

impl Tool for Open {
    type Args = OpenArgs;
    const NAME: &str = "terminal_open";
    const EFFECTS: Effects = Effects::Irreversible;

    async fn run(&self, args: OpenArgs, call: &Invocation) -> Outcome {
        let place = self.0.launcher.place(call, args.cwd.as_deref()).await?;
        let shell = self.0.open(&place, args.name.unwrap_or_else(|| "bash".into())).await?;
        let on_cancel = shell.stop.clone().drop_guard();
        let screen = self.0.send(&shell, "").await;
        on_cancel.disarm();
        Ok(Output::text(format!("Opened sessionId {}.\n{screen}", shell.id)))
    }
}

/// Type into a terminal and get its new output, at the next shell prompt, after 3 s of silence or
/// after 30 s. With empty text and submit false, just wait.
#[derive(Deserialize, JsonSchema)]
struct SendArgs {
    #[serde(rename = "sessionId")]
    id: String,
    text: String,
    /// Press Enter after it; default true
    submit: Option<bool>,
    /// Return a job that ends at the next shell prompt
    run_in_background: Option<bool>,
}

struct Type(Arc<Terminals>);

/// Presses Ctrl-C when dropped, unless it was emptied first.
struct Interrupt<'a>(Option<&'a Shell>);

impl Drop for Interrupt<'_> {
    fn drop(&mut self) {
        if let Some(shell) = self.0 {
            shell.control.signal(libc::SIGINT);
        }
    }
}

impl Tool for Type {
    type Args = SendArgs;
    const NAME: &str = "terminal_send";
    const EFFECTS: Effects = Effects::Irreversible;

    async fn run(&self, args: SendArgs, call: &Invocation) -> Outcome {
        check_input(&args.text)?;
        if args.text.lines().any(|line| line.len() > LINE_BYTES) {
            return Err(ToolError::invalid_arguments(format!(
                "nothing was sent: a terminal takes lines of {LINE_BYTES} bytes at most; use a file"
            )));
        }
        let shell = self.0.find(call, &args.id)?;
        if shell.policy != self.0.launcher.place(call, None).await?.policy {
            return Err(ToolError::new(
                "TERMINAL_STALE",
                format!("permissions have changed since {} was opened; open another", args.id),
            ));
        }
        let keys = args.text + if args.submit == Some(false) { "" } else { "\n" };
        if args.run_in_background == Some(true) {
            return self.start_job(shell, keys, call).await;
        }
        let mut on_cancel = Interrupt(Some(&shell));
        let mut output = Output::text(self.0.send(&shell, &keys).await);
        on_cancel.0 = None;
        output.meta.exit_code = exit_code(&shell);
        Ok(output)
    }
}

impl Type {
    async fn start_job(&self, shell: Arc<Shell>, keys: String, call: &Invocation) -> Outcome {
        let output = shell.output.clone();
        let job = NewJob {
            kind: "pty-send",
            label: format!("{}: {keys}", shell.id),
            announced: true,
            unread: Box::new(move || output.take()),
        };
        let job = self.0.launcher.jobs()?.register(call.session.clone(), job).await?;
        let text = format!("Started job {}. You will be told when it ends.", job.id);
        self.0.launcher.scope.spawn(async move {
            let waited = job.stop.run_until_cancelled(type_and_wait(&shell, &keys, Duration::MAX));
            let Some(reason) = waited.await else {
                shell.control.signal(libc::SIGINT);
                return job.settle(JobStatus::Killed, shell.output.take(), None);
            };
            let code = exit_code(&shell);
            let status = if code == Some(0) { JobStatus::Completed } else { JobStatus::Failed };
            job.settle(status, report(&shell, reason), code);
        });
        Ok(Output::text(text))
    }
}

/// Read a terminal's scrollback.
#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    #[serde(rename = "sessionId")]
    id: String,
    /// Newest lines to skip
    offset: Option<usize>,
    /// Lines; default 500
    count: Option<usize>,
}

struct Read(Arc<Terminals>);

impl Tool for Read {
    type Args = ReadArgs;
    const NAME: &str = "terminal_read";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: ReadArgs, call: &Invocation) -> Outcome {
        let (offset, count) = (args.offset.unwrap_or(0), args.count.unwrap_or(500));
        let page = self.0.find(call, &args.id)?.output.scrollback(|text| {
            let mut lines: Vec<_> = text.lines().rev().skip(offset).take(count).collect();
            lines.reverse();
            let page = lines.join("\n");
            let page = end(&page, OUTPUT_BYTES);
            let next = offset.saturating_add(page.split('\n').count());
            let older = text.lines().count().saturating_sub(next);
            render(page, (older > 0).then(|| format!("{older} older lines, from offset {next}")))
        });
        Ok(Output::text(page))
    }
}

/// Signal the program in a terminal's foreground.
#[derive(Deserialize, JsonSchema)]
struct SignalArgs {
    #[serde(rename = "sessionId")]
    id: String,
    signal: SignalName,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[repr(i32)]
enum SignalName {
    #[serde(rename = "SIGINT")]
    Interrupt = libc::SIGINT,
    #[serde(rename = "SIGTERM")]
    Terminate = libc::SIGTERM,
    #[serde(rename = "SIGKILL")]
    Kill = libc::SIGKILL,
    #[serde(rename = "SIGTSTP")]
    Suspend = libc::SIGTSTP,
    #[serde(rename = "SIGHUP")]
    HangUp = libc::SIGHUP,
}

struct Signal(Arc<Terminals>);

impl Tool for Signal {
    type Args = SignalArgs;
    const NAME: &str = "terminal_signal";
    const EFFECTS: Effects = Effects::Irreversible;

    async fn run(&self, args: SignalArgs, call: &Invocation) -> Outcome {
        let shell = self.0.find(call, &args.id)?;
        if args.signal == SignalName::Kill && shell.control.is_foreground().await {
            return Err(ToolError::invalid_arguments(
                "SIGKILL would hit the shell itself; use terminal_close to end it",
            ));
        }
        shell.control.signal(args.signal as i32);
        Ok(Output::text(self.0.send(&shell, "").await))
    }
}

/// Close a terminal and kill all that it started.
#[derive(Deserialize, JsonSchema)]
struct CloseArgs {
    #[serde(rename = "sessionId")]
    id: String,
}

struct Close(Arc<Terminals>);

impl Tool for Close {
    type Args = CloseArgs;
    const NAME: &str = "terminal_close";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: CloseArgs, call: &Invocation) -> Outcome {
        let shell = self.0.find(call, &args.id)?;
        shell.close().await;
        self.0.open.lock().remove(&(call.session.id().clone(), shell.id.clone()));
        Ok(Output::text(format!("Closed {}.", shell.id)))
    }
}

/// List your terminals.
#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

struct List(Arc<Terminals>);

impl Tool for List {
    type Args = ListArgs;
    const NAME: &str = "terminal_list";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, _: ListArgs, call: &Invocation) -> Outcome {
        let rows = self.0.launcher.jobs()?.list(call.session.clone()).await?;
        Ok(listing(rows.iter().filter(|row| row.kind == KIND), "(no terminals)"))
    }
}
