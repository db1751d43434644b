//! JSON-RPC with one language server process, framed as the Language Server Protocol has it.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::Arc,
    time::Duration,
};

use dsh_actors::{
    LastWords, Scope,
    seams::{Process, ProcessControl},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::{mpsc, oneshot, watch},
};

const LARGEST_MESSAGE: u64 = 64 << 20;
const LONGEST_LINE: u64 = 4096;

const METHOD_NOT_FOUND: i64 = -32601;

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
    /// Whole messages, so that a cancelled caller never leaves half of one on the pipe.
    outgoing: mpsc::UnboundedSender<Value>,
    calls: Mutex<Calls>,
    /// The tokens of the work that the server says it is doing, such as indexing.
    work: watch::Sender<HashSet<String>>,
    log: LastWords,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
    closed: bool,
}

/// Tells the server when nobody wants a request's answer any more.
struct Waiting<'a>(&'a Connection, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if self.0.shared.calls.lock().waiting.remove(&self.1).is_some() {
            self.0.notify("$/cancelRequest", json!({ "id": self.1 }));
        }
    }
}

impl Connection {
    pub fn new(process: Process, scope: &Scope) -> Self {
        let Process { stdin, stdout, stderr, control } = process;
        let (outgoing, mut queued) = mpsc::unbounded_channel::<Value>();
        let (calls, work, log) = Default::default();
        let shared = Arc::new(Shared { outgoing, calls, work, log });
        if let Some(mut stdin) = stdin {
            scope.spawn(async move {
                while let Some(message) = queued.recv().await {
                    let body = message.to_string();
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
        !self.shared.calls.lock().closed
    }

    pub fn work(&self) -> watch::Receiver<HashSet<String>> {
        self.shared.work.subscribe()
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.shared.send(json!({ "method": method, "params": params }));
    }

    pub async fn request(&self, method: &str, params: &Value) -> Result<Value, Fault> {
        let (answer, answered) = oneshot::channel();
        let waiting = {
            let mut calls = self.shared.calls.lock();
            calls.last_id += 1;
            let id = calls.last_id;
            let answer = Some((id, answer)).filter(|_| !calls.closed);
            calls.waiting.extend(answer);
            Waiting(self, id)
        };
        self.shared.send(json!({ "id": waiting.1, "method": method, "params": params }));
        let Ok(mut response) = answered.await else {
            // Its last words may still be on their way.
            tokio::time::timeout(Duration::from_secs(1), self.control.wait()).await.ok();
            return Err(Fault::Gone(self.shared.log.clone()));
        };
        let error = &response["error"];
        match error["code"].as_i64() {
            None => Ok(response["result"].take()),
            Some(METHOD_NOT_FOUND) => Err(Fault::Unsupported),
            Some(-32802..=-32800) => Err(Fault::Outdated),
            Some(_) => Err(Fault::Refused(error["message"].as_str().unwrap_or_default().into())),
        }
    }
}

impl Shared {
    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing.send(message).ok();
    }

    async fn listen(self: Arc<Self>, stdout: impl AsyncRead + Unpin) {
        let mut stdout = BufReader::new(stdout);
        while let Ok(message) = receive(&mut stdout).await {
            self.dispatch(message);
        }
        *self.calls.lock() = Calls { closed: true, ..Calls::default() };
        self.work.send_modify(HashSet::clear);
    }

    fn dispatch(&self, message: Value) {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            None => {
                let waiting = id.as_u64().and_then(|id| self.calls.lock().waiting.remove(&id));
                if let Some(answer) = waiting {
                    answer.send(message).ok();
                }
            }
            Some("$/progress") => self.work.send_modify(|work| {
                let token = params["token"].to_string();
                if params["value"]["kind"] == "end" {
                    work.remove(&token);
                } else {
                    work.insert(token);
                }
            }),
            Some(_) if id.is_null() => {}
            Some("workspace/configuration") => {
                let defaults = vec![Value::Null; params["items"].as_array().map_or(0, Vec::len)];
                self.send(json!({ "id": id, "result": defaults }));
            }
            Some("window/workDoneProgress/create" | "client/registerCapability") => {
                self.send(json!({ "id": id, "result": null }));
            }
            Some(method) => {
                let error = json!({ "code": METHOD_NOT_FOUND, "message": method });
                self.send(json!({ "id": id, "error": error }));
            }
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
