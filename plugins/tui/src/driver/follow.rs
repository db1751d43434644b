//! Brings the loop what happens: events, live output, subagents and changed defaults.

use std::pin::pin;

use anyhow::Result;
use dsh_actors::{Panel, Scope, Session, follow_subagents, seams::Configuration};
use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{Chat, SessionStatus};
use futures_util::StreamExt;

use super::Driver;

/// How many events are read to open a session, unless its last step has more.
const TAIL: u64 = 1000;

/// The last events, from a point where a chat can start.
async fn tail(session: &Session, end: Seq) -> Result<Vec<SessionEvent>> {
    let mut length = TAIL;
    loop {
        let mut events = session.events(end.saturating_sub(length)..end).await?;
        match events.iter().position(Chat::can_start_at) {
            Some(first) => return Ok(events.split_off(first)),
            None if length >= end - Seq::FIRST => return Ok(events),
            None => length *= 4,
        }
    }
}

impl Driver {
    /// Shows the session as it was before the event `end`, with its tail if it `is_old`.
    pub(super) async fn show_until(&self, session: &Session, end: Seq, is_old: bool) -> Result<()> {
        let tail = if is_old { tail(session, end).await? } else { Vec::new() };
        let is_whole = tail.first().is_none_or(|first| first.seq == Seq::FIRST);
        let is_owed = !session.is_elsewhere()
            && session.read(|state| SessionStatus::of(state) != SessionStatus::Idle);
        let shown = session.clone();
        self.ui.with(move |app| app.show(shown, &tail, is_whole, is_old && is_owed));
        Ok(())
    }

    /// Passes the session's events and live output to the loop for as long as `scope` lives.
    pub(super) fn follow(&self, session: Session, scope: &Scope, from: Seq) {
        let (mut events, mut output) =
            (session.follow(from).boxed(), session.follow_output().boxed());
        let (ui, driver) = (self.ui.clone(), self.clone());
        scope.spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    event = events.next() => {
                        let Some(Ok(event)) = event else { break };
                        use Event::*;
                        if Panel::is_outdated_by(&event.event) {
                            driver.outdated.notify_one();
                        }
                        ui.with(move |app| {
                            app.is_paused &= !matches!(event.event, LlmRequest(_) | ToolStart(_));
                            app.transcript.apply(&event);
                        });
                    }
                    Some(live) = output.next() => ui.with(move |app| app.transcript.show_output(&live.call_id, live.text)),
                }
            }
        });
    }

    pub(super) async fn follow_subagents(self) -> Result<()> {
        let mut events = pin!(follow_subagents(&self.scope));
        while let Some((id, event)) = events.next().await {
            let (root, member) = id.split();
            match &event.event {
                Event::AssistantChunks(_) => continue,
                Event::Notice(notice) => {
                    self.ui.warn(format!("subagent {member}: {}", notice.text))
                }
                _ => {}
            }
            self.ui.with(move |app| {
                if app.shows(&root) {
                    app.subagents.hear(member, &event.event);
                }
            });
        }
        Ok(())
    }

    pub(super) async fn follow_defaults(self) -> Result<()> {
        let Some(configuration) = self.scope.lookup::<Configuration>() else { return Ok(()) };
        let mut changes = configuration.changes().await?;
        loop {
            if let Ok(defaults) = configuration.defaults().await {
                self.ui.with(|app| app.defaults = Some(defaults));
            }
            if changes.changed().await.is_err() {
                return Ok(());
            }
            self.outdated.notify_one();
        }
    }
}
