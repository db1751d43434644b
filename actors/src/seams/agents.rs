//! The agent loop, as the owners of sessions and of subagents drive it.

use dsh_events::{Message, ModelSelection, Phase, SessionId};

use futures_util::{FutureExt, StreamExt, future::select_all};

use crate::{BoxFuture, Registered, Scope, Session, seam};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Delivery {
    /// The message joins the open turn at its next step. With no turn open, it starts one.
    Steer,
    /// The message gets a turn of its own, after those that are waiting.
    Queue,
}

seam! {
    /// Runs one supervised agent for each session that it is handed.
    pub Agents: AgentsProvider = "agents" {
        /// The model of a session that has not chosen one.
        fn default_model() -> Result<ModelSelection, anyhow::Error>;
        /// Delivers a message and sets the agent going. It is durable when this returns, and a
        /// message with an id that was already accepted counts once.
        fn send(session: Session, message: Message, delivery: Delivery) -> Result<(), anyhow::Error>;
        /// Does whatever the session is owed. After a turn that was cancelled or failed, it goes on in a new one.
        fn resume(session: Session) -> Result<(), anyhow::Error>;
        /// Stops the open turn at once. Queued messages stay queued.
        fn cancel(session: Session) -> Result<(), anyhow::Error>;
        /// Waits until the agent has nothing to do and all is durable. It fails if the agent could not go on.
        fn idle(session: Session) -> Result<(), anyhow::Error>;
        /// Stops the session's agent and frees its memory, recording nothing. The next message starts another.
        fn dismiss(session: Session) -> Result<(), anyhow::Error>;
    }
}

/// An extension point: work outside a session that may yet wake its agent, such as a subagent.
/// While there is any, it gives a future that resolves when that may have changed. A message that
/// the work ends in must be sent before the work stops counting.
pub struct Outstanding(pub Box<Watch>);

type Watch = dyn Fn(&Session) -> Option<BoxFuture<'static, ()>> + Send + Sync;

/// An extension point: for a root whose work is part of another's, such as a try, the session whose budget it spends.
pub struct Payer(pub Box<FindPayer>);

type FindPayer = dyn Fn(&SessionId) -> Option<Session> + Send + Sync;

/// An extension point: a front end registers it if the process ends once the agent is quiet.
pub struct ExitsWhenIdle;

impl Agents {
    /// Waits until the agent is idle and nothing is [`Outstanding`], or its turn has stopped short.
    pub async fn quiet(&self, scope: &Scope, session: &Session) -> anyhow::Result<()> {
        let progress = || session.read(|state| (state.position.at(), state.owed()));
        loop {
            self.idle(session.clone()).await?;
            let idle_at = progress();
            if session.read(|state| state.stopped_short() && state.position.phase() == Phase::Idle)
            {
                return Ok(());
            }
            scope.settled().await;
            let pending = scope.outstanding(session);
            if pending.is_empty() {
                // The last of it may have woken the agent just now.
                self.idle(session.clone()).await?;
                if progress() == idle_at {
                    return Ok(());
                }
            } else {
                let mut events = std::pin::pin!(session.follow(session.next_seq()));
                tokio::select! {
                    _ = select_all(pending) => {}
                    _ = events.next() => {}
                }
            }
        }
    }
}

impl Scope {
    /// For each source of [`Outstanding`] work: a future that resolves when it changes or its plugin stops.
    pub fn outstanding(&self, session: &Session) -> Vec<BoxFuture<'static, ()>> {
        let sources = self.registered::<Outstanding>();
        let change = |source: &Registered<Outstanding>| {
            let (change, scope) =
                (source.scope.call(|| (source.0)(session)).ok()??, source.scope.clone());
            Some(async move { scope.run(change).await.unwrap_or_default() }.boxed())
        };
        sources.iter().filter_map(change).collect()
    }
}
