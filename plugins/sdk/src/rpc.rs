//! JSON-RPC: the client's requests and our answers, and our requests and its answers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use dsh_actors::{
    new_id,
    stdio::{self, INVALID_REQUEST},
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use crate::Server;

/// The original's code for every request that fails, even one for a method that it lacks.
const FAILED: i32 = -32603;

/// How long requests that are under way may take once the client has left.
const GRACE: Duration = Duration::from_millis(500);

/// Returns when the client asks for that, or closes our input.
pub async fn converse(server: Arc<Server>) -> Result<()> {
    let (requests, mut goodbye) = (TaskTracker::new(), None);
    while let Some(mut frame) = stdio::receive().await {
        let mut take = |field| frame.get_mut(field).map(Value::take);
        let (id, method, params) = (take("id"), take("method"), take("params").unwrap_or_default());
        match (id, method, take("result"), take("error")) {
            (id, Some(Value::String(method)), ..) if method == "shutdown" => {
                goodbye = id;
                break;
            }
            // All that follows depends on it.
            (id, Some(Value::String(method)), ..) if method == "initialize" => {
                respond(id, server.initialize(params).await).await
            }
            (id, Some(Value::String(method)), ..) => {
                let own = server.clone();
                let answer = async move { respond(id, own.call(&method, params).await).await };
                server.scope.spawn(requests.track_future(answer));
            }
            (Some(id), None, result, error) if result.is_some() || error.is_some() => {
                server.pending.resolve(&id, result)
            }
            (id, ..) => {
                let why = "a frame is one object, with a method or with the answer to a request";
                stdio::send(stdio::error(&id.unwrap_or_default(), INVALID_REQUEST, why)).await?
            }
        }
    }
    requests.close();
    tokio::time::timeout(GRACE, requests.wait()).await.ok();
    respond(goodbye, Ok(json!({}))).await;
    Ok(())
}

async fn respond(id: Option<Value>, outcome: Result<Value>) {
    let Some(id) = id else { return };
    let frame = match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string(),
        Err(error) => stdio::error(&id, FAILED, &format!("{error:#}")),
    };
    stdio::send(frame).await.ok();
}

pub fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_path_to_error::deserialize(params).map_err(|error| anyhow!("wrong params: {error}"))
}

/// A client that has gone is noticed at the end of its input.
pub async fn notify(method: &str, params: impl Serialize) {
    #[derive(Serialize)]
    struct Notification<'a, P> {
        jsonrpc: &'a str,
        method: &'a str,
        params: P,
    }
    if let Ok(frame) = serde_json::to_string(&Notification { jsonrpc: "2.0", method, params }) {
        stdio::send(frame).await.ok();
    }
}

/// Our requests that the client has yet to answer.
#[derive(Default)]
pub struct Pending(Mutex<HashMap<String, oneshot::Sender<Value>>>);

impl Pending {
    /// `None` if the client answers with an error.
    pub async fn request(&self, method: &str, params: Value) -> Option<Value> {
        let (id, (sender, answer)) = (new_id(), oneshot::channel());
        self.0.lock().retain(|_, asker| !asker.is_closed());
        self.0.lock().insert(id.clone(), sender);
        let frame = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        stdio::send(frame.to_string()).await.ok()?;
        answer.await.ok()
    }

    /// An answer that comes after its call was cancelled is dropped.
    fn resolve(&self, id: &Value, result: Option<Value>) {
        let asker = id.as_str().and_then(|id| self.0.lock().remove(id));
        if let Some((asker, result)) = asker.zip(result) {
            asker.send(result).ok();
        }
    }
}
