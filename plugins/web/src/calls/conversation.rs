//! Talking to a session: reading its chat, sending it messages, and stopping or resuming it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    SessionOptions,
    seams::{Blobs, Change, Delivery, Until},
};
use dsh_events::{Attachment, Block, CommandEnd, Message, MessageId, Phase, Queue, Seq, SessionId};
use image::ImageFormat;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{SessionRef, options::Options};
use crate::{
    app::App,
    view::{self, ChatPage},
};

const MOST_IMAGES: usize = 20;
const LONGEST_ID: usize = 128;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct ChatQuery {
    session: SessionId,
    /// The `older` of a page that has been read. Without it, the latest page is given.
    before: Option<Seq>,
}

pub async fn chat(app: Arc<App>, ChatQuery { session, before }: ChatQuery) -> Result<ChatPage> {
    app.read(session, move |stored| view::chat_page(stored, before)).await
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(rename = "Send")]
#[ts(optional_fields = nullable)]
pub struct Typed {
    pub session: SessionId,
    /// The sender chooses the id. A message that is sent twice under one id counts once.
    pub id: MessageId,
    pub text: String,
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub images: Vec<Attachment>,
    /// Whether it joins the open turn, rather than starting a turn of its own.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub steer: bool,
    /// Starts the session, if there is none with this id.
    pub create: Option<Options>,
    /// Turns plan mode on first.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    pub plan: bool,
}

/// What became of a message, so that the page can give back what was not used.
#[derive(Serialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Sent {
    /// The model gets it, with its images.
    Taken,
    /// It was a command that gave the model nothing.
    Ran,
    /// It was a command, and the chat says why it failed.
    Failed,
}

pub async fn send(app: Arc<App>, typed: Typed) -> Result<Sent> {
    let Typed { session, id, text, images, steer, create, plan } = typed;
    ensure!(
        (1..=LONGEST_ID).contains(&id.as_str().len()),
        "a message needs an id of up to {LONGEST_ID} bytes"
    );
    let message = message(&app, id.clone(), text, images).await?;
    let options = match create {
        Some(options) => Some(options.over(app.config.options.clone(), &app).await?),
        None => None,
    };
    let place =
        options.as_ref().map(|it| SessionOptions { cwd: it.cwd.clone(), ..Default::default() });
    let lease = app.holds.take(&session, place).await?;
    // A repeat neither undoes later settings nor sets an interrupted session going.
    if lease.session.read(|state| state.inbox.has_accepted(&id)) {
        lease.session.sync().await?;
        return Ok(Sent::Taken);
    }
    if let Some(options) = &options {
        app.desk.configure(&lease.session, options).await?;
    }
    if plan && !lease.session.read(|state| state.commands.has_started(&id)) {
        app.desk.change(&lease.session, Change::Planning(true)).await?;
    }
    lease.wake();
    let delivery = if steer { Delivery::Steer } else { Delivery::Queue };
    Ok(match app.desk.submit(&lease.session, message, delivery).await? {
        Some(done) if done.kind == CommandEnd::Error => Sent::Failed,
        Some(_) if !lease.session.read(|state| state.inbox.has_accepted(&id)) => Sent::Ran,
        _ => Sent::Taken,
    })
}

async fn message(
    app: &App,
    id: MessageId,
    text: String,
    images: Vec<Attachment>,
) -> Result<Message> {
    ensure!(!text.trim().is_empty() || !images.is_empty(), "the message is empty");
    ensure!(images.len() <= MOST_IMAGES, "a message takes {MOST_IMAGES} images at most");
    let mut message = Message { id, ..Message::user(text) };
    if message.text().trim().is_empty() {
        message.content.clear();
    }
    // An image that is not there would fail every later request of the session.
    for attachment in images {
        let stored = app.seam::<Blobs>().await?.get(attachment.attachment_id.clone()).await;
        ensure!(
            stored.is_ok_and(|bytes| image_type(&bytes) == Some(&attachment.media_type)),
            "the image {} is not stored; add it again",
            attachment.attachment_id
        );
        message.content.push(Block::Image { attachment });
    }
    Ok(message)
}

/// Every image that a message holds was encoded as one of these two.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let format = image::guess_format(bytes).ok()?;
    matches!(format, ImageFormat::Png | ImageFormat::Jpeg).then(|| format.to_mime_type())
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Unqueue {
    session: SessionId,
    id: MessageId,
    /// Moves it into the open turn, rather than dropping it.
    #[serde(default)]
    #[ts(as = "Option<_>", optional)]
    steer: bool,
}

/// Gives the message's images, which the page needs to put it back in the box.
pub async fn unqueue(
    app: Arc<App>,
    Unqueue { session, id, steer }: Unqueue,
) -> Result<Vec<Attachment>> {
    let lease = app.holds.take(&session, None).await?;
    let images = lease.session.read(|state| {
        let mut queued =
            [Queue::NextTurn, Queue::NextStep].into_iter().flat_map(|it| state.inbox.queue(it));
        queued.find(|message| message.id == id).map(|message| message.images().cloned().collect())
    });
    let images = images.context("that message is no longer queued")?;
    let change = if steer { Change::Promote(id) } else { Change::Withdraw(id) };
    app.desk.change(&lease.session, change).await.map(|()| images)
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Configure {
    session: SessionId,
    options: Options,
}

pub async fn configure(app: Arc<App>, Configure { session, options }: Configure) -> Result<()> {
    let options = options.over(SessionOptions::default(), &app).await?;
    let lease = app.holds.take(&session, None).await?;
    app.desk.configure(&lease.session, &options).await
}

/// Answers once the agent has no turn, and says whether the last was completed rather than cut short.
pub async fn wait(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<bool> {
    let lease = app.holds.take(&session, None).await?;
    app.desk.wait(&lease.session, Until::Idle, None).await?;
    Ok(lease.session.read(|state| state.position.phase() == Phase::Idle && !state.stopped_short()))
}

pub async fn stop(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<()> {
    let lease = app.holds.take(&session, None).await?;
    app.desk.stop(&lease.session).await
}

pub async fn resume(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<()> {
    app.holds.resume(&session).await
}
