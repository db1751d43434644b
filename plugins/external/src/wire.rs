//! Lines of JSON to and from one process, within bounds, and JSON-RPC on top of them.

use std::{future::pending, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_actors::{
    LastWords,
    rpc::{self, Frame, Pending},
    seams::{Exit, Process, ProcessControl, Secrets},
};
use dsh_projections::bytes;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::{sleep, timeout},
};

const LONGEST_LINE: usize = 16 << 20;
/// How much of the end of a program's other output explains a failure.
const LOG_BYTES: usize = 2000;
/// How long a program that has ended may keep its output open, and the other way round.
const LINGER: Duration = Duration::from_secs(1);

type Output = Box<dyn AsyncRead + Send + Unpin>;

/// Dropping it kills the process and all its descendants.
pub struct Wire {
    stdin: Option<Box<dyn AsyncWrite + Send + Unpin>>,
    stdout: BufReader<Output>,
    log: Log,
    control: Box<dyn ProcessControl>,
    received: u64,
    most: u64,
    pending: Pending,
}

/// The end of its stderr, and of the lines on its stdout that are no messages.
struct Log {
    stderr: Output,
    tail: LastWords,
    secrets: Secrets,
}

/// Takes what a JSON-RPC peer says of its own accord.
pub trait Listener: Send {
    /// Gives the result if it is a request that we serve.
    fn hear(&mut self, method: &str, params: &Value) -> Result<Option<Value>>;
}

impl Wire {
    pub fn new(process: Process, most: u64, secrets: Secrets) -> Result<Self> {
        let Process { stdin, stdout, stderr, control } = process;
        let log = Log {
            stderr: stderr.context("it has no stderr")?,
            tail: LastWords::default(),
            secrets,
        };
        let stdout = BufReader::new(stdout);
        Ok(Self { stdin, stdout, log, control, received: 0, most, pending: Pending::default() })
    }

    /// A program that has ended shows as such on the reading side.
    pub async fn write(&mut self, text: &str) {
        let Some(stdin) = &mut self.stdin else { return };
        tokio::select! {
            _ = stdin.write_all(text.as_bytes()) => {}
            () = self.log.keep() => {}
        }
    }

    pub fn end_input(&mut self) {
        self.stdin = None;
    }

    /// The next JSON object. Other lines, such as a launcher's banner, go to the log.
    pub async fn receive(&mut self) -> Result<Value> {
        loop {
            // A flood of short lines must not keep the one thread from all else.
            tokio::task::coop::consume_budget().await;
            let line = self.line().await?;
            match serde_json::from_str(&String::from_utf8_lossy(&line)) {
                Ok(message @ Value::Object(_)) => return Ok(message),
                _ => self.log.tail.add(&line),
            }
        }
    }

    async fn line(&mut self) -> Result<Vec<u8>> {
        let (mut line, exit) = (Vec::new(), self.control.wait());
        let mut bounded = (&mut self.stdout).take(LONGEST_LINE as u64);
        tokio::select! {
            biased;
            read = bounded.read_until(b'\n', &mut line) => drop(read?),
            () = async { exit.await; sleep(LINGER).await } => {}
            () = self.log.keep() => {}
        }
        self.received += line.len() as u64;
        ensure!(line.len() < LONGEST_LINE, "it sent a line of more than {}", bytes(LONGEST_LINE));
        ensure!(
            self.received <= self.most,
            "it sent more than {} bytes (maxOutputBytes)",
            self.most
        );
        if line.is_empty() {
            match timeout(LINGER, self.control.wait()).await {
                Ok(Exit::Code(code)) => bail!("it exited with code {code} before it had answered"),
                Ok(Exit::Signal(signal)) => bail!("it was ended by signal {signal}"),
                Ok(Exit::Lost) | Err(_) => bail!("its output ended before it had answered"),
            }
        }
        Ok(line)
    }

    /// Ends the process and all its descendants, and gives the log.
    pub async fn close(mut self) -> String {
        self.control.kill().await;
        timeout(LINGER, self.log.drain()).await.ok();
        self.log.tail.quote(LOG_BYTES, &self.log.secrets)
    }

    pub async fn notify(&mut self, method: &str) {
        self.write(&(rpc::signal(method) + "\n")).await;
    }

    /// Makes a request, and gives its result.
    pub async fn call(
        &mut self,
        method: &str,
        params: Value,
        listener: &mut dyn Listener,
    ) -> Result<Value> {
        let (id, answer) = self.pending.open();
        self.write(&(rpc::call(Some(id), method, params) + "\n")).await;
        let mut answer = std::pin::pin!(answer);
        loop {
            self.serve(listener).await?;
            let Some(Some(answer)) = (&mut answer).now_or_never() else { continue };
            return answer.map_err(|rpc::Error { message, data, .. }| {
                anyhow!(
                    "{method} failed: {message}{}",
                    data.map(|it| format!(" {it}")).unwrap_or_default()
                )
            });
        }
    }

    /// Takes one message. All but an answer goes to the listener.
    pub async fn serve(&mut self, listener: &mut dyn Listener) -> Result<()> {
        match self.receive().await?.into() {
            Frame::Call { id, method, params } => {
                let result = listener.hear(&method, &params)?;
                let answer =
                    result.ok_or_else(|| rpc::Error::new(rpc::METHOD_NOT_FOUND, "not served"));
                if let Some(id) = id {
                    self.write(&(rpc::answer(&id, answer) + "\n")).await;
                }
            }
            Frame::Answer { id, answer } => self.pending.resolve(&id, answer),
            Frame::Invalid { .. } => {}
        }
        Ok(())
    }
}

impl Log {
    async fn drain(&mut self) {
        self.tail.clone().keep(&mut self.stderr).await
    }

    /// Reads stderr and never resolves. Without it, a program would block once that pipe is full.
    async fn keep(&mut self) {
        self.drain().await;
        pending().await
    }
}
