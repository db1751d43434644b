//! Many calls at once over a script's one channel: the harness runs handlers, and they ask for things.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, anyhow, bail};
use dsh_actors::{
    BoxFuture, Scope, Stopped, now,
    seams::{HostCall, HostReply, Said, Script},
    tool::ToolError,
};
use dsh_events::ToolCode;
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

/// The call that lasts as long as the plugin. Its timers and its global `fetch` ask within it.
const BACKGROUND: u64 = 0;

/// Hears what a plugin writes to its console.
pub type Log = Arc<dyn Fn(String) + Send + Sync>;

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| anyhow!("{error}"))
}

/// What a handler threw.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Thrown {
    pub message: String,
    pub code: Option<ToolCode>,
}

pub struct Link {
    row: Arc<str>,
    invocations: mpsc::UnboundedSender<Value>,
    state: Mutex<State>,
    /// How many handlers are running.
    running: watch::Sender<usize>,
}

#[derive(Default)]
struct State {
    calls: HashMap<u64, mpsc::UnboundedSender<Heard>>,
    last_id: u64,
    ended: bool,
    /// Why the script ended, unless it was unloaded.
    death: Option<String>,
    on_death: Option<Box<dyn FnOnce(String) + Send>>,
}

enum Heard {
    Asks { name: String, args: Value, owed: OwedReply },
    Ends(Result<Value, Thrown>),
}

/// Dropped unanswered, it fails the script's promise, so that no handler waits for ever.
struct OwedReply {
    number: u32,
    replies: mpsc::UnboundedSender<HostReply>,
    answer: Option<Result<Value>>,
}

impl Drop for OwedReply {
    fn drop(&mut self) {
        let (value, code) = match self.answer.take() {
            Some(Ok(value)) => (value, None),
            Some(Err(error)) => {
                let ToolError { code, message } = error.into();
                (message.into(), Some(code))
            }
            None => ("the handler that was given this has ended".into(), Some(ToolCode::ABORTED)),
        };
        self.replies.send(HostReply { number: self.number, time: now(), value, code }).ok();
    }
}

/// Ends the calls of a link whose task is dropped.
struct Hangup(Arc<Link>);

impl Drop for Hangup {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.ended, state.on_death) = (true, None);
        state.calls.clear();
    }
}

impl Link {
    /// The script lives until `scope` unwinds. The call is its background.
    pub fn open(scope: &Scope, script: Box<dyn Script>, log: Log) -> (Arc<Self>, Call) {
        let (invocations, queued) = mpsc::unbounded_channel();
        let (state, running) = Default::default();
        let link = Arc::new(Self { row: scope.name().clone(), invocations, state, running });
        let (background, hangup) = (link.expect(BACKGROUND), Hangup(link.clone()));
        scope.spawn(async move {
            let hangup = hangup;
            let Err(death) = hangup.0.converse(script, queued, log).await;
            let on_death = {
                let mut state = hangup.0.state.lock();
                state.death = Some(format!("{death:#}"));
                state.on_death.take()
            };
            on_death.into_iter().for_each(|tell| tell(format!("{death:#}")));
        });
        (link, background)
    }

    /// `tell` hears of the script's death before any of its callers do.
    pub fn on_death(&self, tell: impl FnOnce(String) + Send + 'static) {
        let death = self.state.lock().death.clone();
        match death {
            Some(death) => tell(death),
            None => self.state.lock().on_death = Some(Box::new(tell)),
        }
    }

    /// Waits until no handler is running.
    pub async fn idle(&self) {
        self.running.subscribe().wait_for(|running| *running == 0).await.ok();
    }

    pub fn invoke(self: &Arc<Self>, handler: u32, input: Value, session: Value) -> Call {
        let id = {
            let mut state = self.state.lock();
            state.last_id += 1;
            state.last_id
        };
        let invocation = json!({"id": id, "handler": handler, "input": input, "session": session});
        self.invocations.send(invocation).ok();
        self.running.send_modify(|running| *running += 1);
        self.expect(id)
    }

    fn expect(self: &Arc<Self>, id: u64) -> Call {
        let (sender, heard) = mpsc::unbounded_channel();
        let mut state = self.state.lock();
        if !state.ended {
            state.calls.insert(id, sender);
        }
        Call { link: self.clone(), id, heard }
    }

    /// The two take turns: the script says all that it can, and is then sent one thing.
    async fn converse(
        &self,
        mut script: Box<dyn Script>,
        mut invocations: mpsc::UnboundedReceiver<Value>,
        log: Log,
    ) -> Result<std::convert::Infallible> {
        let ((replies, mut answered), mut listening) = (mpsc::unbounded_channel(), 0);
        loop {
            match script.next().await? {
                Said::Call(call) if call.name == "listen" => listening = call.number,
                Said::Call(call) => self.route(call, &replies)?,
                Said::Print(line) | Said::Note(_, line) => log(line),
                Said::Failed(error) => bail!("{error}"),
                Said::Returned(_) => bail!("the script ended"),
                Said::Waiting => {
                    let reply = tokio::select! {
                        Some(reply) = answered.recv() => reply,
                        Some(value) = invocations.recv() => {
                            HostReply { number: listening, time: now(), value, code: None }
                        }
                    };
                    script.reply(reply).await?;
                }
            }
        }
    }

    fn route(&self, call: HostCall, replies: &mpsc::UnboundedSender<HostReply>) -> Result<()> {
        let HostCall { number, name, args } = call;
        let (within, args): (u64, Value) = parse(args)?;
        let heard = match &*name {
            "return" => Heard::Ends(Ok(args)),
            "throw" => Heard::Ends(Err(parse(args)?)),
            _ => {
                let owed = OwedReply { number, replies: replies.clone(), answer: None };
                Heard::Asks { name, args, owed }
            }
        };
        if let Some(call) = self.state.lock().calls.get(&within) {
            call.send(heard).ok();
        }
        Ok(())
    }

    fn why_ended(&self) -> anyhow::Error {
        match &self.state.lock().death {
            Some(death) => anyhow!("the plugin {} crashed: {death}", self.row),
            None => Stopped(self.row.clone()).into(),
        }
    }
}

/// One run of a handler. Dropping it stops all that the handler has asked for.
pub struct Call {
    link: Arc<Link>,
    id: u64,
    heard: mpsc::UnboundedReceiver<Heard>,
}

/// Does what a handler asks for by name.
pub type Serve<'a> = dyn Fn(String, Value) -> BoxFuture<'a, Result<Value>> + Send + Sync + 'a;

impl Call {
    /// What the handler asked for and did not await is finished too.
    pub async fn finish(mut self, serve: &Serve<'_>) -> Result<Value> {
        let mut serving = FuturesUnordered::new();
        let ending = loop {
            tokio::select! {
                biased;
                Some(()) = serving.next() => {}
                heard = self.heard.recv() => match heard {
                    Some(Heard::Asks { name, args, owed }) => serving.push(owed.settle(serve(name, args))),
                    Some(Heard::Ends(ending)) => break ending,
                    None => return Err(self.link.why_ended()),
                },
            }
        };
        while serving.next().await.is_some() {}
        Ok(ending?)
    }
}

impl OwedReply {
    async fn settle(mut self, answer: BoxFuture<'_, Result<Value>>) {
        self.answer = Some(answer.await);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.link.state.lock().calls.remove(&self.id);
        self.link.running.send_modify(|running| *running -= usize::from(self.id != BACKGROUND));
    }
}
