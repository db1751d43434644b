//! What plugins show beside a session, and how they react to the user. Neither takes the session from its holder.

use std::{future::ready, ops::Range, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Gesture, Log, Panel, PanelView, Reaction, Responder, Session, SessionError,
    seams::{Secrets, Stored},
};
use dsh_events::{Seq, SessionEvent, SessionId};
use dsh_projections::SessionState;
use futures_util::{FutureExt, TryFutureExt};
use serde::Deserialize;
use ts_rs::TS;

use super::SessionRef;
use crate::app::App;

pub async fn panels(app: Arc<App>, SessionRef { session }: SessionRef) -> Result<Vec<PanelView>> {
    panels_of(&app, session).await
}

pub async fn panels_of(app: &App, id: SessionId) -> Result<Vec<PanelView>> {
    // A script registers its panels as it starts.
    app.scope.settled().await;
    if app.scope.registered::<Panel>().is_empty() && !app.holds.last_panels.has(&id) {
        return Ok(Vec::new());
    }
    let session = looked_at(app, id).await?;
    let mut panels = app.scope.panels(&session).await;
    let mut last = app.holds.last_panels.of(&session);
    last.retain(|last| panels.iter().all(|live| live.id != last.id));
    panels.extend(last);
    Ok(panels)
}

#[derive(Deserialize, TS)]
pub struct Gestured {
    session: SessionId,
    gesture: Gesture,
}

pub async fn gesture(
    app: Arc<App>,
    Gestured { session, gesture }: Gestured,
) -> Result<Vec<Reaction>> {
    if app.scope.registered::<Responder>().is_empty() {
        return Ok(Vec::new());
    }
    let session = looked_at(&app, session).await?;
    Ok(app.scope.react(&session, gesture).await)
}

async fn looked_at(app: &App, id: SessionId) -> Result<Session> {
    if let Some((_, session)) = app.holds.live(&id) {
        return Ok(session);
    }
    let stored = app.library.read(id.clone()).await?;
    let state = stored.with(|stored| stored.state(Seq::MAX)).await?;
    Ok(Session::new(id, state, Arc::new(ReadOnly(stored)), Secrets::default()))
}

struct ReadOnly(Stored);

impl Log for ReadOnly {
    fn append(&self, _: Vec<u8>, _: &SessionEvent, _: &SessionState) {}

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        ready(Ok(())).boxed()
    }

    fn read(
        &self,
        range: Range<Seq>,
    ) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        let stored = self.0.clone();
        let events = async move { stored.events(range).await };
        events.map_err(|error| SessionError::Storage(format!("{error:#}"))).boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        Err(SessionError::Storage(format!("session {} is only being looked at", self.0.id())))
    }
}
