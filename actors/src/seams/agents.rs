//! The agent loop, as every front end drives it.

use dsh_events::{Message, ModelSelection};

use crate::{Session, seam};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// Into the open turn at its next step; with no turn open, as a new turn.
    Steer,
    /// As a turn of its own, after those that are waiting.
    Queue,
}

seam! {
    /// Runs one supervised agent for each session that it is handed.
    pub Agents: AgentsProvider = "agents" {
        /// The model of a session that has not chosen one.
        fn default_model() -> Result<ModelSelection, anyhow::Error>;
        /// Delivers a message and sets the agent going. It is durable when this returns, and a
        /// person's message with an id that was already accepted counts once.
        fn send(session: Session, message: Message, delivery: Delivery) -> Result<(), anyhow::Error>;
        /// Does whatever the session is owed. After a turn that was cancelled or failed, it goes on in a new one.
        fn resume(session: Session) -> Result<(), anyhow::Error>;
        /// Stops the open turn at once. Queued messages stay queued.
        fn cancel(session: Session) -> Result<(), anyhow::Error>;
        /// Waits until the agent has nothing to do and all is durable. It fails if the agent could not go on.
        fn idle(session: Session) -> Result<(), anyhow::Error>;
    }
}
