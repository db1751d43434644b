//! The conversation with the client: its requests and our answers, and the answers to our own.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    rpc::{self, Frame, INVALID_REQUEST},
    stdio,
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use crate::Server;

/// How long requests that are under way may take once the client has left.
const GRACE: Duration = Duration::from_millis(500);

/// Returns when the client asks for that, or closes our input.
pub async fn converse(server: Arc<Server>) -> Result<()> {
    let (requests, mut goodbye) = (TaskTracker::new(), None);
    while let Some(frame) = stdio::receive().await {
        match frame.into() {
            Frame::Call { id, method, .. } if method == "shutdown" => {
                goodbye = id;
                break;
            }
            // It is answered before the next frame is read, as all later requests depend on it.
            Frame::Call { id, method, params } if method == "initialize" => {
                respond(id, server.initialize(params).await).await
            }
            Frame::Call { id, method, params } => {
                let own = server.clone();
                let answer = async move { respond(id, own.call(&method, params).await).await };
                server.scope.spawn(requests.track_future(answer));
            }
            Frame::Answer { id, answer } => server.pending.resolve(&id, answer),
            Frame::Invalid { id } => {
                let why = "a frame is one object, with a method or with the answer to a request";
                stdio::send(rpc::answer(&id, Err(rpc::Error::new(INVALID_REQUEST, why)))).await?
            }
        }
    }
    requests.close();
    tokio::time::timeout(GRACE, requests.wait()).await.ok();
    respond(goodbye, Ok(json!({}))).await;
    Ok(())
}

/// The original has one code for every request that fails, even one for a method that it lacks.
async fn respond(id: Option<Value>, outcome: Result<Value>) {
    if let Some(id) = id {
        stdio::send(rpc::answer(&id, outcome.map_err(Into::into))).await.ok();
    }
}

/// A client that has gone is noticed at the end of its input.
pub async fn notify(method: &str, params: impl Serialize) {
    stdio::send(rpc::call(None, method, params)).await.ok();
}

impl Server {
    /// Returns `None` if the client answers with an error.
    pub async fn request(&self, method: &str, params: Value) -> Option<Value> {
        let (id, answer) = self.pending.open();
        stdio::send(rpc::call(Some(id), method, params)).await.ok()?;
        answer.await?.ok()
    }
}
