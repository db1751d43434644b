//! The row `sdk`: the protocol of the original's SDKs, on stdin and stdout.

mod asking;
mod methods;
mod notify;
mod rpc;
mod sessions;

use std::{
    collections::HashMap,
    num::NonZeroU64,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use anyhow::{Context as _, Result};
use dsh_actors::{
    Context, Desk, Plugin, Scope, SessionOptions, hooks::AgentRequest, rpc::Pending,
    seams::Answerer, stdio,
};
use dsh_events::SessionId;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::notify::Reporter;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// For every session that is started or resumed. Flags of `dsh sdk` take its place.
    options: SessionOptions,
}

pub fn plugins() -> Vec<Plugin> {
    vec![Desk::needed_by(Plugin::new("sdk", start)).essential()]
}

/// What `initialize` has settled.
#[derive(Clone)]
struct Setup {
    cwd: PathBuf,
    options: SessionOptions,
    max_tokens: Option<NonZeroU64>,
}

struct Server {
    desk: Desk,
    scope: Scope,
    flags: SessionOptions,
    setup: Mutex<Option<Setup>>,
    /// A root's lock is held while it is opened or given a message, so that its requests take
    /// effect in order.
    turnstiles: Mutex<HashMap<SessionId, Arc<tokio::sync::Mutex<()>>>>,
    /// Each session that is loaded has a reporter, subagents too.
    reporters: Mutex<HashMap<SessionId, Arc<Reporter>>>,
    /// Whether the client answers approvals and questions.
    answers: AtomicBool,
    pending: Pending,
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let server = Arc::new(Server {
        desk: Desk::new(cx)?,
        scope: cx.scope.clone(),
        flags: config.options,
        setup: Mutex::default(),
        turnstiles: Mutex::default(),
        reporters: Mutex::default(),
        answers: AtomicBool::default(),
        pending: Pending::default(),
    });
    notify::follow_subagents(&server);
    cx.register(Answerer(Box::new(asking::Client(server.clone()))));
    let own = server.clone();
    cx.around(AgentRequest, move |input, next| {
        let cap = own.setup.lock().as_ref().and_then(|setup| setup.max_tokens);
        async move {
            let mut header = next.run(input).await?;
            header.config.max_tokens = cap.map(u64::from).or(header.config.max_tokens);
            Ok(header)
        }
    });
    Ok(stdio::serve(cx, rpc::converse(server))?)
}

impl Server {
    fn setup(&self) -> Result<Setup> {
        self.setup.lock().clone().context("call initialize first")
    }
}
