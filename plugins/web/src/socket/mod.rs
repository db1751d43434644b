//! A tab's one socket. Everything on it is pulled at the tab's own pace, so no agent waits for a tab.

mod watch;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use dsh_actors::{CancellationToken, Cue};
use dsh_events::{CallId, Seq, SessionId};
use dsh_projections::{ChatUpdate, Listing};
use serde::{Deserialize, Serialize};
use tokio::{sync::mpsc, time};
use tokio_util::sync::DropGuard;
use ts_rs::TS;

use self::watch::SessionView;
use crate::{app::App, asks::Ask, view::Cursor};

const LARGEST_MESSAGE: usize = 4096;
const MOST_WATCHES: usize = 256;
/// How many messages may wait for the network before the watches do.
const QUEUE: usize = 16;
/// Pings keep a proxy from closing a quiet socket.
const PING_PERIOD: Duration = Duration::from_secs(25);
/// A tab that takes in nothing for this long is dropped. It loses nothing, as it keeps its cursors.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum ClientMessage {
    /// Asks for all that follows the cursor. It takes the place of an earlier watch of the session.
    Watch {
        session: SessionId,
        cursor: Cursor,
    },
    Unwatch {
        session: SessionId,
    },
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum ServerMessage {
    Sessions {
        sessions: Arc<Vec<Listing>>,
    },
    /// All approvals and questions that are open.
    Asks {
        asks: Vec<Ask>,
    },
    /// Settings, keys or the state of a row may have changed.
    Configuration,
    Warning {
        text: String,
    },
    /// What the events from `from` up to the cursor do to the chat.
    Events {
        session: SessionId,
        from: Seq,
        cursor: Cursor,
        updates: Vec<ChatUpdate>,
        /// The tool whose arguments the model is writing.
        drafting: Option<String>,
        /// Whether the session's panels may have changed.
        panels: bool,
    },
    Status {
        session: SessionId,
        view: Box<SessionView>,
    },
    /// The end of what a running command has printed. It takes the place of the one before.
    Output {
        session: SessionId,
        call_id: CallId,
        text: String,
    },
    /// What a plugin asks of the tabs that show this session.
    Cue {
        session: SessionId,
        cue: Cue,
    },
    /// The journal does not hold the event that the cursor follows, so the chat must be read again.
    Reset {
        session: SessionId,
    },
    /// The watch has ended.
    Failed {
        session: SessionId,
        error: String,
    },
}

pub async fn upgrade(State(app): State<Arc<App>>, upgrade: WebSocketUpgrade) -> Response {
    let upgrade = upgrade.max_message_size(LARGEST_MESSAGE).max_frame_size(LARGEST_MESSAGE);
    upgrade.read_buffer_size(LARGEST_MESSAGE).on_upgrade(|socket| async move {
        // An error only means that the tab has gone.
        app.scope.run(converse(&app, socket)).await.ok();
    })
}

async fn converse(app: &Arc<App>, mut socket: WebSocket) -> Result<()> {
    let (out, mut pushed) = mpsc::channel(QUEUE);
    let mut watches = Watches { app, out, running: HashMap::new() };
    let (mut sessions, mut asks) = (app.roster.subscribe(), app.asks.0.subscribe());
    let (mut warnings, mut changes) =
        (app.warnings.subscribe(), app.configuration.changes().await?);
    let mut cues = app.cues.subscribe();
    let mut pings = time::interval_at(time::Instant::now() + PING_PERIOD, PING_PERIOD);
    asks.mark_changed();
    loop {
        let message = tokio::select! {
            received = socket.recv() => match received {
                Some(Ok(Message::Text(text))) => match watches.obey(&text) {
                    Ok(()) => continue,
                    Err(error) => ServerMessage::Warning { text: format!("{error:#}") },
                },
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => return Ok(()),
            },
            Some(message) = pushed.recv() => message,
            Ok(()) = sessions.changed() => {
                let Some(sessions) = sessions.borrow_and_update().clone() else { continue };
                ServerMessage::Sessions { sessions }
            }
            Ok(()) = asks.changed() => {
                let asks = asks.borrow_and_update().iter().map(|it| it.ask.clone()).collect();
                ServerMessage::Asks { asks }
            }
            changed = changes.changed() => {
                if changed.is_err() {
                    changes = app.configuration.changes().await?;
                }
                ServerMessage::Configuration
            }
            warning = warnings.recv() => match warning {
                Ok(text) => ServerMessage::Warning { text },
                Err(_) => continue,
            },
            cued = cues.recv() => match cued {
                Ok((session, cue)) if watches.running.contains_key(&session) => ServerMessage::Cue { session, cue },
                _ => continue,
            },
            _ = pings.tick() => {
                time::timeout(PATIENCE, socket.send(Message::Ping(Default::default()))).await??;
                continue;
            }
        };
        let text = serde_json::to_string(&message)?;
        time::timeout(PATIENCE, socket.send(Message::text(text))).await??;
    }
}

struct Watches<'a> {
    app: &'a Arc<App>,
    out: mpsc::Sender<ServerMessage>,
    running: HashMap<SessionId, DropGuard>,
}

impl Watches<'_> {
    fn obey(&mut self, text: &str) -> Result<()> {
        match serde_json::from_str(text)? {
            ClientMessage::Unwatch { session } => drop(self.running.remove(&session)),
            ClientMessage::Watch { session, cursor } => {
                self.running.remove(&session);
                ensure!(
                    self.running.len() < MOST_WATCHES,
                    "a tab can watch {MOST_WATCHES} sessions at most"
                );
                let end = CancellationToken::new();
                self.running.insert(session.clone(), end.clone().drop_guard());
                let watch = watch::run(self.app.clone(), session, cursor, self.out.clone());
                self.app.scope.spawn(async move {
                    end.run_until_cancelled(watch).await;
                });
            }
        }
        Ok(())
    }
}
