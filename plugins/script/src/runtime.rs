//! The row `code-runtime`: each script gets a process of its own, which is this binary again.

use std::{
    num::{NonZeroU16, NonZeroU32},
    os::unix::process::ExitStatusExt,
    process::Stdio,
};

use anyhow::{Context as _, Result};
use dsh_actors::{
    BoxFuture, Plugin, Reply,
    seams::{CodeRuntime, CodeRuntimeProvider, HostReply, Program, Said, Script},
    tool::ToolError,
};
use dsh_events::ToolCode;
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::engine;

/// Each is for one script.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Limits {
    /// The processor time that a script may take. Waiting for a call does not count.
    pub compute_seconds: NonZeroU16,
    /// The processor time that a plugin may take without once waiting. It has no other limit on time.
    pub spin_seconds: NonZeroU16,
    pub memory_mb: NonZeroU16,
    /// All that it prints, returns and passes to its calls.
    pub output_mb: NonZeroU16,
    /// Calls, phases and logs, each of which is recorded.
    pub max_calls: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            compute_seconds: const { NonZeroU16::new(60).unwrap() },
            spin_seconds: const { NonZeroU16::new(5).unwrap() },
            memory_mb: const { NonZeroU16::new(512).unwrap() },
            output_mb: const { NonZeroU16::new(16).unwrap() },
            max_calls: const { NonZeroU32::new(10_000).unwrap() },
        }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new("code-runtime", |limits: Limits, cx| {
        cx.provide::<CodeRuntime>(Box::new(limits)).map(drop)
    })
    .provides::<CodeRuntime>()
}

impl CodeRuntimeProvider for Limits {
    fn start(&mut self, program: Program) -> Reply<Result<Box<dyn Script>, ToolError>> {
        Reply::later(launch(*self, program, Life::OneRun))
    }

    fn host(&mut self, program: Program) -> Reply<Result<Box<dyn Script>, ToolError>> {
        Reply::later(launch(*self, program, Life::Hosted))
    }
}

/// As [`CodeRuntime::host`] with the default limits, for a command that mounts no rows.
pub async fn host(program: Program) -> Result<Box<dyn Script>, ToolError> {
    launch(Limits::default(), program, Life::Hosted).await
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Life {
    #[default]
    OneRun,
    Hosted,
}

/// The first line that a script's process is sent.
#[derive(Serialize, Deserialize)]
pub struct Order(pub Limits, pub Program, #[serde(default)] pub Life);

async fn launch(
    limits: Limits,
    program: Program,
    life: Life,
) -> Result<Box<dyn Script>, ToolError> {
    let mut process = Process::spawn(limits, life).context("cannot start the script's process")?;
    process.send(&Order(limits, program, life)).await?;
    Ok(Box::new(process))
}

/// The harness and the script talk in lines of JSON, and take turns, so neither can block the other.
struct Process {
    child: Child,
    input: ChildStdin,
    output: Take<BufReader<ChildStdout>>,
    limits: Limits,
    life: Life,
    calls: u32,
}

impl Process {
    fn spawn(limits: Limits, life: Life) -> Result<Self> {
        // The link still works after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("dsh").arg(engine::FLAG).env_clear().env("TZ", "UTC0").current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // It has a process group of its own, so that Ctrl-C is a cancel and not the script's failure.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let output = BufReader::new(output).take(u64::from(limits.output_mb.get()) << 20);
        Ok(Self { child, input, output, limits, life, calls: 0 })
    }

    async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<(), ToolError> {
        let mut line = serde_json::to_vec(message).map_err(anyhow::Error::from)?;
        line.push(b'\n');
        match self.input.write_all(&line).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.cause_of_death().await),
        }
    }

    async fn receive(&mut self) -> Result<Said, ToolError> {
        let Limits { output_mb, max_calls, .. } = self.limits;
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line).await.context("cannot read from the script")?;
        if !line.ends_with(b"\n") {
            return Err(match self.output.limit() {
                0 => over(&format!("{output_mb} MB of output"), "outputMb"),
                _ => self.cause_of_death().await,
            });
        }
        let said = serde_json::from_slice(&line).map_err(|error| {
            ToolError::new(
                ToolCode::SCRIPT_FAILED,
                format!("the script gave a value that cannot be read: {error}"),
            )
        })?;
        self.calls += u32::from(matches!(said, Said::Call(_) | Said::Note(..)));
        if self.calls > max_calls.get() {
            return Err(over(&format!("{max_calls} calls and logs"), "maxCalls"));
        }
        if self.life == Life::Hosted && matches!(said, Said::Waiting) {
            self.output.set_limit(u64::from(output_mb.get()) << 20);
            self.calls = 0;
        }
        Ok(said)
    }

    async fn cause_of_death(&mut self) -> ToolError {
        let Limits { compute_seconds, spin_seconds, memory_mb, .. } = self.limits;
        match self.child.wait().await {
            Ok(status) if status.signal() == Some(libc::SIGXCPU) => {
                over(&format!("{compute_seconds} s of computing"), "computeSeconds")
            }
            Ok(status) if status.signal() == Some(libc::SIGPROF) => {
                over(&format!("{spin_seconds} s of computing without a pause"), "spinSeconds")
            }
            Ok(status) if status.code() == Some(engine::OUT_OF_MEMORY) => {
                over(&format!("{memory_mb} MB of memory"), "memoryMb")
            }
            Ok(status) => {
                ToolError::new("SCRIPT_DIED", format!("the script's process died ({status})"))
            }
            Err(error) => {
                ToolError::new("SCRIPT_DIED", format!("the script's process is lost: {error}"))
            }
        }
    }
}

fn over(limit: &str, key: &str) -> ToolError {
    let message =
        format!("the script was stopped at its limit of {limit} ({key} in the code-runtime row)");
    ToolError::new("SCRIPT_LIMIT", message)
}

impl Script for Process {
    fn next(&mut self) -> BoxFuture<'_, Result<Said, ToolError>> {
        self.receive().boxed()
    }

    fn reply(&mut self, reply: HostReply) -> BoxFuture<'_, Result<(), ToolError>> {
        async move { self.send(&reply).await }.boxed()
    }
}
