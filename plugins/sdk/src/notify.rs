//! What the client is told unasked: each event, when a session runs and rests, and of subagents.
//!
//! The SDK collects a run's notifications until the root is idle, and drops a subagent's until it
//! has heard of its start. So nothing here overtakes an event that came before it.

use std::{collections::HashMap, sync::Arc};

use dsh_actors::{
    Feed, Session,
    hooks::{SubagentStart, SubagentStop},
};
use dsh_events::*;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;

use crate::{Server, rpc::notify};

pub struct Reporter {
    pub feed: Feed,
    pub subject: Arc<Subject>,
}

/// A session, as the client knows it.
pub struct Subject {
    id: SessionId,
    /// A root's is the client's own, which need not be fit for an id.
    pub name: String,
    running: watch::Sender<bool>,
    /// What runs each child, in the original's words.
    providers: Mutex<HashMap<Member, String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Logged<'a> {
    session_id: &'a str,
    event: &'a SessionEvent,
}

impl Subject {
    async fn tell(self: Arc<Self>, event: Arc<SessionEvent>) {
        notify("session.event", Logged { session_id: &self.name, event: &event }).await;
        match &event.event {
            Event::TurnStart(_) | Event::Overtaken(_) => self.set_running(true, None).await,
            Event::InboxSplice(it) if it.target == Queue::NextTurn && !it.inserted.is_empty() => {
                self.set_running(true, None).await
            }
            Event::SubagentSettled(settled) => self.finished(settled).await,
            _ => {}
        }
    }

    async fn set_running(&self, running: bool, error: Option<String>) {
        if self.running.send_replace(running) != running {
            let status = if running { "running" } else { "idle" };
            let mut params = json!({"sessionId": self.name, "status": status});
            error.into_iter().for_each(|error| params["error"] = error.into());
            notify("session.status", params).await;
        }
    }

    async fn finished(&self, SubagentSettled { member, status, text, .. }: &SubagentSettled) {
        let (child, provider) =
            (self.id.relative(*member), self.providers.lock().get(member).cloned());
        let (outcome, reason) = match status {
            SubagentStatus::Completed => ("ok", "completed"),
            SubagentStatus::Failed => ("error", "error"),
            _ => ("error", "aborted"),
        };
        let mut params = json!({
            "provider": provider.as_deref().unwrap_or("spawn"),
            "agentId": child,
            "parentSessionId": self.name,
            "childSessionId": child,
            "status": outcome,
            "stopReason": reason,
        });
        if *status == SubagentStatus::Completed {
            params["lastAssistantMessage"] = json!([Block::text(text)]);
        }
        notify("subagent.finished", params).await;
    }
}

impl Server {
    pub fn reporter(&self, id: &SessionId) -> Option<Arc<Reporter>> {
        self.reporters.lock().get(id).cloned()
    }

    /// Reports a session to the client, from its next event on.
    pub fn report_on(self: &Arc<Self>, session: &Session, name: String) {
        let (id, from) = (session.id().clone(), session.next_seq());
        let (running, providers) = Default::default();
        let subject = Arc::new(Subject { id: id.clone(), name, running, providers });
        let own = subject.clone();
        let feed = Feed::start(&self.scope, session.clone(), from, move |it| own.clone().tell(it));
        let reporter = Arc::new(Reporter { feed, subject });
        // A subagent is idle when it is unloaded.
        if id.is_root() {
            reporter.feed.scope.spawn(self.clone().report_rests(reporter.clone()));
        }
        self.reporters.lock().insert(id, reporter);
    }

    async fn report_rests(self: Arc<Self>, reporter: Arc<Reporter>) {
        let Reporter { feed, subject } = &*reporter;
        let mut running = subject.running.subscribe();
        while running.wait_for(|running| *running).await.is_ok() {
            let rested = self.desk.wait(&feed.session, dsh_actors::seams::Until::Idle, None).await;
            let rested_at = feed.session.next_seq();
            feed.caught_up().await;
            if feed.session.next_seq() == rested_at {
                subject.set_running(false, rested.err().map(|error| format!("{error:#}"))).await;
            }
        }
    }

    pub async fn stop_reporting(&self, id: &SessionId) {
        let Some(reporter) = self.reporters.lock().remove(id) else { return };
        reporter.feed.stop().await;
        reporter.subject.set_running(false, None).await;
    }

    async fn child_started(self: Arc<Self>, child: Session) -> anyhow::Result<()> {
        let (id, (parent, provider)) = (
            child.id(),
            child.read(|state| {
                let is_new = state.position.at().turn == 0;
                let own = if state.history.is_empty() { "spawn" } else { "fork" };
                let provider =
                    state.family.descriptor.runner.clone().or(is_new.then(|| own.into()));
                (state.family.parent.unwrap_or(ROOT), provider)
            }),
        );
        if let Some(parent) = self.reporter(&id.relative(parent)) {
            parent.subject.providers.lock().extend(provider.map(|it| (id.split().1, it)));
            parent.feed.caught_up().await;
            let edge = json!({"parentSessionId": parent.subject.name, "childSessionId": id});
            notify("subagent.started", edge).await;
            self.stop_reporting(id).await;
            self.report_on(&child, id.to_string());
        }
        Ok(())
    }
}

pub fn follow_subagents(server: &Arc<Server>) {
    let own = server.clone();
    server.scope.on(SubagentStart, move |child| own.clone().child_started(child));
    let own = server.clone();
    server.scope.on(SubagentStop, move |child| {
        let own = own.clone();
        async move {
            own.stop_reporting(child.id()).await;
            Ok(())
        }
    });
}
