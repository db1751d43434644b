//! What a client can call: the original's methods, and then ours.

use std::{
    num::NonZeroU64,
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_actors::{
    Session, SessionOptions, new_id,
    rpc::parse,
    seams::{Change, Delivery, Images, Llm, Order, Until},
};
use dsh_events::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Server, Setup, sessions::Otherwise};

/// The most events in one answer to `session/replay`.
const PAGE: u64 = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    cwd: PathBuf,
    provider: String,
    model: String,
    reasoning_effort: Option<String>,
    max_tokens: Option<NonZeroU64>,
}

/// The params of every `session/` method; each uses some of them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    session_id: String,
    #[serde(default)]
    content_blocks: Vec<Content>,
    path: Option<PathBuf>,
    /// An event's number, or `turn:N`.
    at: Option<Value>,
    #[serde(default)]
    from: Seq,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Content {
    Text { text: String },
    Image { data: String },
}

impl Server {
    pub async fn initialize(&self, params: Value) -> Result<Value> {
        let Initialize { cwd, provider, model, reasoning_effort, max_tokens } = parse(params)?;
        let cwd = self.desk.folder(cwd).await?;
        let effort = reasoning_effort.or(self.flags.effort.clone());
        let model = ModelSelection { provider, model, reasoning_effort: effort.clone() };
        let llm = self.scope.lookup::<Llm>().context("no row provides the seam llm")?;
        llm.resolve(model.clone()).await?;
        let options =
            SessionOptions { model: Some(model.to_string()), effort, ..self.flags.clone() };
        *self.setup.lock() = Some(Setup { cwd, options, max_tokens });
        Ok(json!({"serverInfo": {"name": "dsh", "version": env!("CARGO_PKG_VERSION")}}))
    }

    pub async fn call(self: &Arc<Self>, method: &str, params: Value) -> Result<Value> {
        if method == "approvals/subscribe" {
            self.answers.store(true, Ordering::Relaxed);
            return Ok(json!({}));
        }
        let params = || parse::<Params>(params);
        match method {
            "session/prompt" => return self.prompt(params()?).await,
            "session/working-directory/get" => return self.directory(params()?, false).await,
            "session/working-directory/set" => return self.directory(params()?, true).await,
            "session/fork" => return self.fork(params()?).await,
            "session/replay" => return self.replay(params()?).await,
            "session/resume" => drop(self.session(&params()?.session_id, Otherwise::Load).await?),
            "session/wait" => self.wait(&self.open(params()?).await?).await?,
            "session/continue" => self.desk.resume(&self.open(params()?).await?).await?,
            "session/cancel" => self.desk.stop(&self.open(params()?).await?).await?,
            "session/close" => self.close(params()?).await?,
            _ => bail!("there is no method {method:?}"),
        }
        Ok(json!({}))
    }

    async fn open(self: &Arc<Self>, params: Params) -> Result<Session> {
        Ok(self.session(&params.session_id, Otherwise::Fail).await?.0)
    }

    /// The text goes to the model as it is, even if it starts with a slash.
    async fn prompt(self: &Arc<Self>, params: Params) -> Result<Value> {
        let is_blank =
            |it: &Content| matches!(it, Content::Text { text } if text.trim().is_empty());
        anyhow::ensure!(!params.content_blocks.iter().all(is_blank), "the prompt is empty");
        let (session, turn) = self.session(&params.session_id, Otherwise::LoadOrCreate).await?;
        let mut content = Vec::new();
        for block in params.content_blocks {
            content.push(match block {
                Content::Text { text } => Block::Text { text },
                Content::Image { data } => {
                    let bytes = BASE64_STANDARD.decode(data).context("an image is not base64")?;
                    let images = self.scope.lookup::<Images>().context("the row images is off")?;
                    Block::Image { attachment: images.attach(bytes.into()).await? }
                }
            });
        }
        let id = MessageId::from(new_id());
        let message = Message { id: id.clone(), ..Message::new(Role::User, Source::User, content) };
        let sent = self.desk.order(&session, Order::Send(message, Delivery::Queue));
        drop(turn);
        sent.await.map(|_| json!({"messageId": id}))
    }

    async fn directory(self: &Arc<Self>, params: Params, moves: bool) -> Result<Value> {
        let path = moves.then(|| params.path.context("there is no path")).transpose()?;
        let (session, _turn) = self.session(&params.session_id, Otherwise::LoadOrCreate).await?;
        let (old, workspace) =
            session.read(|state| (state.settings.cwd.clone(), state.settings.workspace.clone()));
        let current = self.desk.folder(old).await.unwrap_or(workspace);
        let cwd = match path {
            Some(path) => self.desk.folder(current.join(path)).await?,
            None => current,
        };
        self.desk.change(&session, Change::Directory(cwd.clone())).await?;
        Ok(json!({"cwd": cwd.display().to_string()}))
    }

    async fn wait(&self, session: &Session) -> Result<()> {
        self.desk.wait(session, Until::Rested, None).await?;
        if let Some(reporter) = self.reporter(session.id()) {
            reporter.feed.caught_up().await;
        }
        Ok(())
    }

    async fn close(self: &Arc<Self>, params: Params) -> Result<()> {
        let (session, _turn) = self.session(&params.session_id, Otherwise::Fail).await?;
        self.desk.stop(&session).await.ok();
        self.stop_reporting(session.id()).await;
        self.desk.release(&session).await
    }

    async fn fork(&self, params: Params) -> Result<Value> {
        let parent = self.stored(&params.session_id).await?;
        let at = params.at.map(|at| at.as_str().map_or_else(|| at.to_string(), String::from));
        let at = parent.with(move |session| match at {
            Some(at) => session.locate(&at),
            None => Ok(session.end()?.saturating_sub(1)),
        });
        let (at, library) = (at.await?, self.desk.library().await?);
        let fork = library.fork(parent.id().clone(), at, SessionOptions::default(), None).await?;
        Ok(json!({"sessionId": fork.id, "notes": fork.notes}))
    }

    async fn replay(&self, Params { session_id, from, .. }: Params) -> Result<Value> {
        let end = from.saturating_add(PAGE);
        let events = self.stored(&session_id).await?.events(from..end).await?;
        let next = (events.len() as u64 == PAGE).then_some(end);
        Ok(json!({"events": serde_json::to_value(events)?, "next": next}))
    }
}
