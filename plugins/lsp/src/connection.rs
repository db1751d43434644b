//! JSON-RPC with one language server process, framed as the Language Server Protocol has it.

use std::{collections::HashSet, io, sync::Arc, time::Duration};

use dsh_actors::{
    LastWords, Scope,
    rpc::{self, Frame, METHOD_NOT_FOUND, Pending},
    seams::{Process, ProcessControl},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::{mpsc, watch},
};

const LARGEST_MESSAGE: u64 = 64 << 20;
const LONGEST_LINE: u64 = 4096;

pub enum Fault {
    /// The process has ended, after logging this.
    Gone(LastWords),
    Unsupported,
    /// Its view of the files changed as it worked, so asking again may do.
    Outdated,
    Refused(String),
}

/// Dropping it kills the server.
pub struct Connection {
    shared: Arc<Shared>,
    control: Box<dyn ProcessControl>,
}

struct Shared {
    /// Messages are queued whole, so that a cancelled caller never leaves half of one on the pipe.
    outgoing: mpsc::UnboundedSender<String>,
    calls: Pending,
    /// The tokens of the work that the server says it is doing, such as indexing.
    work: watch::Sender<HashSet<String>>,
    log: LastWords,
}

/// Tells the server when nobody wants a request's answer any more.
struct Waiting<'a>(&'a Connection, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.0.shared.calls.forget(self.1) {
            self.0.notify("$/cancelRequest", json!({ "id": self.1 }));
        }
    }
}

impl Connection {
    pub fn new(process: Process, scope: &Scope) -> Self {
        let Process { stdin, stdout, stderr, control } = process;
        let (outgoing, mut queued) = mpsc::unbounded_channel::<String>();
        let (calls, work, log) = Default::default();
        let shared = Arc::new(Shared { outgoing, calls, work, log });
        if let Some(mut stdin) = stdin {
            scope.spawn(async move {
                while let Some(body) = queued.recv().await {
                    let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
                    // A server that has ended shows as such on the reading side.
                    stdin.write_all(frame.as_bytes()).await.ok();
                }
            });
        }
        scope.spawn(shared.clone().listen(stdout));
        if let Some(stderr) = stderr {
            scope.spawn(shared.log.clone().keep(stderr));
        }
        Self { shared, control }
    }

    pub fn is_open(&self) -> bool {
        !self.shared.calls.is_closed()
    }

    pub fn work(&self) -> watch::Receiver<HashSet<String>> {
        self.shared.work.subscribe()
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.shared.send(rpc::call(None, method, params));
    }

    pub async fn request(&self, method: &str, params: &Value) -> Result<Value, Fault> {
        let (id, answer) = self.shared.calls.open();
        let _waiting = Waiting(self, id);
        self.shared.send(rpc::call(Some(id), method, params));
        let Some(answer) = answer.await else {
            // Its last words may still be on their way.
            tokio::time::timeout(Duration::from_secs(1), self.control.wait()).await.ok();
            return Err(Fault::Gone(self.shared.log.clone()));
        };
        answer.map_err(|error| match error.code {
            METHOD_NOT_FOUND => Fault::Unsupported,
            -32802..=-32800 => Fault::Outdated,
            _ => Fault::Refused(error.message),
        })
    }
}

impl Shared {
    fn send(&self, message: String) {
        self.outgoing.send(message).ok();
    }

    async fn listen(self: Arc<Self>, stdout: impl AsyncRead + Unpin) {
        let mut stdout = BufReader::new(stdout);
        while let Ok(message) = receive(&mut stdout).await {
            self.dispatch(message.into());
        }
        self.calls.close();
        self.work.send_modify(HashSet::clear);
    }

    fn dispatch(&self, frame: Frame) {
        match frame {
            Frame::Answer { id, answer } => self.calls.resolve(&id, answer),
            Frame::Call { method, params, .. } if method == "$/progress" => {
                self.work.send_modify(|work| {
                    let token = params["token"].to_string();
                    if params["value"]["kind"] == "end" {
                        work.remove(&token);
                    } else {
                        work.insert(token);
                    }
                })
            }
            Frame::Call { id: Some(id), method, params } => {
                let answer = match &*method {
                    "workspace/configuration" => {
                        Ok(vec![Value::Null; params["items"].as_array().map_or(0, Vec::len)].into())
                    }
                    "window/workDoneProgress/create" | "client/registerCapability" => {
                        Ok(Value::Null)
                    }
                    _ => Err(rpc::Error::new(METHOD_NOT_FOUND, method)),
                };
                self.send(rpc::answer(&id, answer));
            }
            Frame::Call { .. } | Frame::Invalid { .. } => {}
        }
    }
}

/// Lines that are no header, such as a launcher's banner, are passed over.
async fn receive(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Value> {
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        if (&mut *from).take(LONGEST_LINE).read_until(b'\n', &mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        match (line.strip_prefix("content-length:"), length) {
            (Some(number), _) => length = number.trim().parse::<u64>().ok(),
            (None, Some(length)) if line.is_empty() => break length,
            _ => {}
        }
    };
    let mut body = Vec::new();
    from.take(length.min(LARGEST_MESSAGE)).read_to_end(&mut body).await?;
    Ok(serde_json::from_slice(&body)?)
}
