//! Starting programs. None outlives the harness, and none inherits its keys.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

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
    /// These variables are added to the harness's own environment, after its credentials are taken out.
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

/// How long output is awaited after the exit, from something that the program left running.
const LINGER: Duration = Duration::from_millis(200);

impl Process {
    /// Gives it `input`, which it need not read, and waits for its exit. Returns that with the
    /// first `most` bytes of its stdout and of its stderr.
    pub async fn run_to_end(&mut self, input: impl AsRef<[u8]>, most: u64) -> (Exit, [String; 2]) {
        let Self { stdin, stdout, stderr, control } = self;
        let feed = async {
            if let Some(mut stdin) = stdin.take() {
                stdin.write_all(input.as_ref()).await.ok();
            }
        };
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let (output, errors) =
            (keep(Some(stdout), most, &mut out), keep(stderr.as_mut(), most, &mut err));
        tokio::select! {
            _ = async { tokio::join!(feed, output, errors) } => {}
            () = control.wait().then(|_| tokio::time::sleep(LINGER)) => {}
        }
        (control.wait().await, [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into()))
    }
}

async fn keep(stream: Option<impl AsyncRead + Unpin>, most: u64, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    (&mut stream).take(most).read_to_end(kept).await.ok();
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
}

/// Finds the ports that a process listens on. It looks afresh at each call.
pub type Ports = Box<dyn Fn() -> BoxFuture<'static, Vec<u16>> + Send + Sync>;

/// Dropping it kills the process and all its descendants, unless they were released.
pub trait ProcessControl: Send + Sync {
    /// Resolves when the process itself has ended. It may be called many times.
    fn wait(&self) -> BoxFuture<'static, Exit>;

    /// Signals the process's group or, on a terminal, the group in the foreground.
    fn signal(&self, signal: i32);

    /// On a terminal: whether the process's own group is the one in the foreground.
    fn is_foreground(&self) -> BoxFuture<'static, bool>;

    /// Finds the TCP ports that it and its descendants listen on, if they are this machine's.
    fn ports(&self) -> Ports {
        Box::new(|| std::future::ready(Vec::new()).boxed())
    }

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
