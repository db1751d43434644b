//! JSON-RPC 2.0 without its transport: the frames, and the requests that await their answers.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INTERNAL_ERROR: i64 = -32603;

#[derive(Debug, Default, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[serde(default)]
pub struct Error {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::new(INTERNAL_ERROR, format!("{error:#}"))
    }
}

pub type Answer = Result<Value, Error>;

pub enum Frame {
    /// Without an id it is a notification.
    Call {
        id: Option<Value>,
        method: String,
        params: Value,
    },
    Answer {
        id: Value,
        answer: Answer,
    },
    Invalid {
        id: Value,
    },
}

impl From<Value> for Frame {
    fn from(mut frame: Value) -> Self {
        let mut take = |field| frame.get_mut(field).map(Value::take);
        match (take("id"), take("method"), take("result"), take("error").filter(|it| !it.is_null()))
        {
            (id, Some(Value::String(method)), ..) => {
                Self::Call { id, method, params: take("params").unwrap_or_default() }
            }
            (Some(id), None, _, Some(error)) => {
                Self::Answer { id, answer: Err(Error::deserialize(error).unwrap_or_default()) }
            }
            (Some(id), None, Some(result), None) => Self::Answer { id, answer: Ok(result) },
            (id, ..) => Self::Invalid { id: id.unwrap_or_default() },
        }
    }
}

/// The text of a request or, without an id, of a notification.
pub fn call(id: Option<u64>, method: &str, params: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Call<'a, P> {
        jsonrpc: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<u64>,
        method: &'a str,
        params: P,
    }
    serde_json::to_string(&Call { jsonrpc: "2.0", id, method, params }).unwrap_or_default()
}

/// The text of a notification that has no params.
pub fn signal(method: &str) -> String {
    json!({"jsonrpc": "2.0", "method": method}).to_string()
}

pub fn answer(id: &Value, answer: Answer) -> String {
    match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string(),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string(),
    }
}

pub fn parse<T: DeserializeOwned>(params: Value) -> anyhow::Result<T> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_path_to_error::deserialize(params).map_err(|it| anyhow::anyhow!("wrong params: {it}"))
}

/// Our requests that the other end has yet to answer. Clones refer to the same ones.
#[derive(Clone, Default)]
pub struct Pending(Arc<Mutex<Requests>>);

#[derive(Default)]
struct Requests {
    last_id: u64,
    open: HashMap<u64, oneshot::Sender<Answer>>,
    is_closed: bool,
}

impl Pending {
    /// The id for a new request, and its answer: `None` if the connection ends first.
    pub fn open(&self) -> (u64, impl Future<Output = Option<Answer>> + Send + use<>) {
        let ((asker, answer), mut requests) = (oneshot::channel(), self.0.lock());
        requests.last_id += 1;
        let id = requests.last_id;
        requests.open.retain(|_, asker| !asker.is_closed());
        if !requests.is_closed {
            requests.open.insert(id, asker);
        }
        (id, async { answer.await.ok() })
    }

    /// An answer that nobody waits for any more is dropped.
    pub fn resolve(&self, id: &Value, answer: Answer) {
        id.as_u64().and_then(|id| self.0.lock().open.remove(&id)).map(|asker| asker.send(answer));
    }

    /// Returns whether the request was still open.
    pub fn forget(&self, id: u64) -> bool {
        self.0.lock().open.remove(&id).is_some()
    }

    pub fn close(&self) {
        *self.0.lock() = Requests { is_closed: true, ..Requests::default() };
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().is_closed
    }
}
