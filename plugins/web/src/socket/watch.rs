//! Follows one session for one tab: from memory while the server holds it, else from the disk.

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{LiveOutput, Panel, Session};
use dsh_events::{ROOT, SessionEvent, SessionId};
use dsh_projections::{Chat, ChatStatus, Projection, SessionState, SessionStatus};
use futures_util::StreamExt;
use serde::Serialize;
use tokio::sync::mpsc;
use ts_rs::TS;

use super::ServerMessage;
use crate::{
    app::App,
    holds::{Held, Hold, Lease},
    roster::Sessions,
    view::{self, Cursor},
};

/// How many events go into one message. It bounds how long the actors' thread is kept.
const BATCH: usize = 256;
/// How often a session that is being written, and is not in memory here, is looked at.
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq, Serialize, TS)]
pub struct SessionView {
    status: SessionStatus,
    holder: Holder,
    workspace: PathBuf,
    chat: ChatStatus,
}

/// Who writes the session's tree now.
#[derive(Clone, Copy, PartialEq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
enum Holder {
    Nobody,
    Here,
    Elsewhere,
}

impl SessionView {
    fn of(state: &SessionState, holder: Holder) -> Self {
        // A session that nobody holds shows as interrupted, and Resume asks any open request again.
        let status = match SessionStatus::of(state) {
            status if holder == Holder::Nobody => status.unheld(false),
            status => status,
        };
        let workspace = state.settings.workspace.clone();
        let mut chat = ChatStatus::of(state);
        // A fork or a crash leaves jobs in the journal, but none runs unless a process holds it.
        if holder == Holder::Nobody {
            chat.jobs.clear();
        }
        Self { status, holder, workspace, chat }
    }
}

struct Watch {
    app: Arc<App>,
    id: SessionId,
    out: mpsc::Sender<ServerMessage>,
    chat: Chat,
    cursor: Cursor,
    /// It is kept only while the session is read from the disk, once the chat has caught up.
    state: Option<SessionState>,
    shown: Option<SessionView>,
    /// This keeps the link to another process open until the session is followed from memory.
    attached: Option<Lease>,
}

pub async fn run(app: Arc<App>, id: SessionId, cursor: Cursor, out: mpsc::Sender<ServerMessage>) {
    let session = id.clone();
    let last = match app.read(id.clone(), move |stored| view::chat_at(stored, cursor)).await {
        Ok(None) => ServerMessage::Reset { session },
        Ok(Some(chat)) => {
            let watch = Watch {
                app,
                id,
                out: out.clone(),
                chat,
                cursor,
                state: None,
                shown: None,
                attached: None,
            };
            let Err(error) = watch.follow().await;
            ServerMessage::Failed { session, error: format!("{error:#}") }
        }
        Err(error) => ServerMessage::Failed { session, error: format!("{error:#}") },
    };
    out.send(last).await.ok();
}

impl Watch {
    async fn follow(mut self) -> Result<std::convert::Infallible> {
        loop {
            match self.app.holds.live(&self.id) {
                Some((hold, session)) => {
                    // The line to another process is kept for as long as a tab looks on.
                    let attach = session.is_elsewhere().then(|| self.app.holds.attach(&self.id));
                    let _lease = futures_util::future::OptionFuture::from(attach).await;
                    self.attached = None;
                    self.follow_live(&hold, &session).await?
                }
                None => self.follow_stored().await?,
            }
        }
    }

    /// Follows the session in memory until it is released.
    async fn follow_live(&mut self, hold: &Hold, session: &Session) -> Result<()> {
        self.state = None;
        let mut batches = pin!(session.follow(self.cursor.next).ready_chunks(BATCH));
        let mut output = pin!(session.follow_output());
        loop {
            // A status is never ahead of the chat that stands beside it.
            let view = session.read(|state| {
                let is_level = state.position.next_seq() == self.cursor.next;
                is_level.then(|| SessionView::of(state, Holder::Here))
            });
            self.show(view).await?;
            tokio::select! {
                biased;
                () = hold.released.cancelled() => break,
                Some(batch) = batches.next() => match batch.into_iter().collect::<Result<Vec<_>, _>>() {
                    Ok(events) => self.push(&events).await?,
                    Err(_) if hold.is_closing() => hold.released.cancelled().await,
                    Err(error) => return Err(error.into()),
                },
                Some(LiveOutput { call_id, text }) = output.next() => {
                    self.send(ServerMessage::Output { session: self.id.clone(), call_id, text }).await?;
                }
            }
        }
        self.state = Some(session.read(SessionState::clone));
        Ok(())
    }

    /// Follows the session on the disk, and returns when it has to be opened afresh or is held here.
    async fn follow_stored(&mut self) -> Result<()> {
        let root = self.id.relative(ROOT);
        let (mut sessions, mut held) =
            (self.app.roster.subscribe(), self.app.holds.held.subscribe());
        let line =
            |sessions: &Sessions| sessions.as_ref()?.iter().find(|it| it.id == root).cloned();
        let listed = line(&sessions.borrow());
        let (stored, mut may_attach) = (self.app.library.read(self.id.clone()).await?, true);
        loop {
            // This is asked first, so that a writer's last events are read after it has gone.
            let is_held = stored.with(|stored| Ok(stored.is_held())).await?;
            let from = self.cursor.next;
            let events = stored.events(from..from + BATCH as u64).await?;
            self.push(&events).await?;
            if events.len() == BATCH {
                continue;
            }
            if self.state.is_none() {
                let end = self.cursor.next;
                self.state = Some(stored.with(move |stored| stored.state(end)).await?);
            }
            if is_held && self.id.is_root() && std::mem::take(&mut may_attach) {
                self.attached = self.app.holds.attach(&root).await.ok();
            }
            let holder = match self.app.holds.on_tree(&root).filter(|it| it.session().is_some()) {
                _ if self.app.holds.live(&self.id).is_some() => return Ok(()),
                _ if !is_held => Holder::Nobody,
                Some(_) => Holder::Here,
                None => Holder::Elsewhere,
            };
            self.show(self.state.as_ref().map(|state| SessionView::of(state, holder))).await?;
            if !is_held {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        // An idle session costs no open database.
        drop(stored);
        let is_taken = |held: &Held| {
            held.get(&root).is_some_and(|hold| hold.session().is_some() && !hold.is_closing())
        };
        tokio::select! {
            _ = sessions.wait_for(|sessions| line(sessions) != listed) => {}
            _ = held.wait_for(is_taken) => {}
        }
        Ok(())
    }

    async fn push(
        &mut self,
        events: &[impl std::borrow::Borrow<SessionEvent> + Sync],
    ) -> Result<()> {
        let (from, mut panels) = (self.cursor.next, false);
        for event in events.iter().map(|event| event.borrow()) {
            if let Some(state) =
                self.state.as_mut().filter(|it| it.position.next_seq() == event.seq)
            {
                state.apply(event)?;
            }
            self.chat.apply(event);
            self.cursor = Cursor::after(event);
            panels |= Panel::is_outdated_by(&event.event);
        }
        if events.is_empty() {
            return Ok(());
        }
        let (session, cursor, updates) = (self.id.clone(), self.cursor, self.chat.take_updates());
        let drafting = self.chat.drafting().map(|(tool, _)| tool.to_owned());
        self.send(ServerMessage::Events { session, from, cursor, updates, drafting, panels }).await
    }

    async fn show(&mut self, view: Option<SessionView>) -> Result<()> {
        let Some(view) = view.filter(|view| self.shown.as_ref() != Some(view)) else {
            return Ok(());
        };
        self.shown = Some(view.clone());
        self.send(ServerMessage::Status { session: self.id.clone(), view: view.into() }).await
    }

    async fn send(&self, message: ServerMessage) -> Result<()> {
        self.out.send(message).await.map_err(|_| anyhow::anyhow!("the tab has gone"))
    }
}
