//! The one set of rules for sending, resuming, stopping and waiting.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result, ensure};
use dsh_events::{Event, Message, Overtaken, Phase, Queue, Source, TurnEndReason};
use dsh_projections::{SessionState, SessionStatus};
use futures_util::StreamExt;

use super::Awake;
use crate::{
    Scope, Session, Stopped,
    seams::{Agents, Delivery, Until},
};

#[derive(Clone)]
pub struct Turns {
    pub session: Session,
    pub scope: Scope,
    awake: Awake,
    /// [`Scope::starts`] when the agent was last woken.
    woken_at: Arc<AtomicU64>,
    /// Each stop under way holds this lock. A run that ended before they did would leave its
    /// subagents' turns open.
    stopping: Arc<tokio::sync::RwLock<()>>,
}

impl Turns {
    pub fn new(session: Session, scope: Scope, awake: Awake) -> Self {
        let was_cut_off = awake.lock().contains(session.id());
        let woken_at = AtomicU64::new(if was_cut_off { 0 } else { scope.starts() }).into();
        Self { session, scope, awake, woken_at, stopping: Arc::default() }
    }

    pub async fn agents(&self) -> Result<Agents> {
        self.scope.wanted().await
    }

    fn is_awake(&self) -> bool {
        self.awake.lock().contains(self.session.id())
    }

    /// If the user has something to say to a turn that was cut off, that overtakes the turn. Returns whether it did.
    fn wake_with(&self, has_message: bool) -> Result<bool> {
        let was_asleep = self.awake.lock().insert(self.session.id().clone());
        let ((at, phase), has_unread) = self.session.read(|it| {
            (it.place(), it.inbox.queue(Queue::NextStep).iter().any(|it| it.source == Source::User))
        });
        let overtakes = was_asleep && phase != Phase::Idle && (has_message || has_unread);
        if overtakes {
            self.session.append(Event::Overtaken(Overtaken { turn: at.turn }))?;
        }
        Ok(overtakes && has_message)
    }

    /// Fails, with advice, if the session's workspace is gone.
    pub async fn require_workspace(&self) -> Result<()> {
        let (id, workspace) =
            (self.session.id(), self.session.read(|it| it.settings.workspace.clone()));
        ensure!(
            !self.session.is_away(),
            "session {id} last worked in another home; \"dsh resume {id}\" with its --store brings its files here"
        );
        ensure!(
            self.scope.has_workspace(&self.session).await?,
            "the workspace of session {id}, {}, is gone; if it has moved, run \"dsh resume {id} --cwd DIR\"",
            workspace.display()
        );
        Ok(())
    }

    /// The message is queued by this call, and is durable when the future resolves.
    pub fn send(
        &self,
        message: Message,
        mut delivery: Delivery,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let agents = self.scope.lookup::<Agents>().context("no agent loop is running")?;
        let is_new = self.session.read(|it| !it.inbox.has_accepted(&message.id));
        if self.wake_with(is_new && message.source == Source::User)? {
            delivery = Delivery::Steer;
        }
        let (own, sent) =
            (self.clone(), agents.send(self.session.clone(), message.clone(), delivery));
        Ok(async move {
            match sent.await {
                // A message with an id of its own counts once, so it can be sent again.
                Err(error) if error.is::<Stopped>() && !message.id.as_str().is_empty() => {
                    own.scope.settled().await;
                    own.agents().await?.send(own.session.clone(), message, delivery).await
                }
                sent => sent,
            }
        })
    }

    pub async fn resume(&self) -> Result<()> {
        if self.session.read(|state| state.has_work() || state.stopped_short()) {
            self.require_workspace().await?;
        }
        let agents = self.agents().await?;
        self.wake_with(false)?;
        agents.resume(self.session.clone()).await
    }

    /// Any row that has restarted may have forgotten work, so the agent is woken again.
    pub fn revive(&self) {
        let starts = self.scope.starts();
        let is_owed =
            |it: &SessionState| SessionStatus::of(it) != SessionStatus::Idle && !it.stopped_short();
        if self.woken_at.swap(starts, Ordering::Relaxed) != starts
            && self.is_awake()
            && self.session.read(is_owed)
            && let Some(agents) = self.scope.lookup::<Agents>()
        {
            drop(agents.resume(self.session.clone()));
        }
    }

    pub fn cancel(&self) {
        self.scope.lookup::<Agents>().map(|agents| agents.cancel(self.session.clone()));
    }

    pub async fn stop(&self) -> Result<()> {
        let (agents, session) = (self.agents().await?, &self.session);
        let _stopping = self.stopping.read().await;
        self.awake.lock().remove(session.id());
        agents.cancel(session.clone()).await.and(agents.idle(session.clone()).await)?;
        // If the turn is still open, no agent was working on it.
        session.end_turn_early(TurnEndReason::Aborted)?;
        Ok(session.sync().await?)
    }

    /// It fails if the agent could not go on. No event is appended between the end of the work and its return.
    pub async fn wait(&self, until: Until) -> Result<()> {
        let session = &self.session;
        loop {
            self.scope.settled().await;
            self.revive();
            let (agents, starts, before) =
                (self.agents().await?, self.scope.starts(), session.next_seq());
            let rested = match until {
                Until::Quiet => agents.quiet(&self.scope, session).await,
                Until::Idle | Until::Rested => agents.idle(session.clone()).await,
            };
            drop(self.stopping.write().await);
            self.scope.settled().await;
            if self.scope.starts() != starts || rested.as_ref().is_err_and(|it| it.is::<Stopped>())
            {
                continue;
            }
            rested?;
            if until == Until::Rested
                && session.read(|it| it.family.is_busy() && !it.stopped_short())
            {
                std::pin::pin!(session.follow(session.next_seq())).next().await.transpose()?;
            } else if until == Until::Quiet || session.next_seq() == before {
                return Ok(());
            }
        }
    }
}
