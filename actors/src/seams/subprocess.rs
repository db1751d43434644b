//! Starting programs. None outlives the harness, and none inherits its keys.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use super::Policy;
use crate::{BoxFuture, seam, tool::ToolError};

seam! {
    /// Starts programs under a policy.
    pub Subprocess: SubprocessProvider = "subprocess" {
        fn spawn(spawn: Spawn) -> Result<Process, ToolError>;
    }
}

#[derive(Serialize, Deserialize)]
pub struct Spawn {
    /// The program, looked up on `PATH`, and its arguments.
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the harness's own environment, after its credentials are taken out.
    pub env: Vec<(String, String)>,
    pub stdio: Stdio,
    pub policy: Arc<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stdio {
    /// No input and no terminal; stdout and stderr are pipes.
    OutputOnly,
    /// All three are pipes.
    Piped,
    /// A new terminal that controls the process: `stdin` and `stdout` are its other end.
    Pty { columns: u16, rows: u16 },
}

pub struct Process {
    pub stdin: Option<Box<dyn AsyncWrite + Send + Unpin>>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Option<Box<dyn AsyncRead + Send + Unpin>>,
    pub control: Box<dyn ProcessControl>,
}

/// Dropping it kills the process and all its descendants, unless they were released.
pub trait ProcessControl: Send + Sync {
    /// Resolves when the process itself has ended. It may be called many times.
    fn wait(&self) -> BoxFuture<'static, Exit>;

    /// Signals the process's group or, on a terminal, the group in the foreground.
    fn signal(&self, signal: i32);

    /// On a terminal: whether the process's own group is the one in the foreground.
    fn is_foreground(&self) -> BoxFuture<'static, bool>;

    /// Kills the process and all its descendants, and resolves when they are gone.
    fn kill(&self) -> BoxFuture<'static, ()>;

    /// Kills the process and all its descendants, even released ones, once `cause` resolves.
    /// It is polled only while one of them lives, and dropped once none does.
    fn kill_after(&self, cause: BoxFuture<'static, ()>);

    /// Lets its descendants live on until the harness ends.
    fn release(self: Box<Self>);
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// What was watching the process went away.
    Lost,
}
