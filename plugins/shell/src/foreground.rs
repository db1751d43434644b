//! `/background`: lets a person turn the command that the agent is waiting for into a job.

use std::sync::Arc;

use anyhow::Context;
use dsh_actors::{
    seams::{CommandOutput, SlashCommand},
    tool::ToolError,
};
use dsh_events::{JobId, SessionId};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Takes the job that the command has become, or why it has not.
pub type Answer = oneshot::Sender<Result<JobId, ToolError>>;
type Waiting = (SessionId, oneshot::Sender<Answer>);

/// The calls that are waiting for their commands.
#[derive(Clone, Default)]
pub struct Foreground(Arc<Mutex<Vec<Waiting>>>);

impl Foreground {
    /// Resolves when the user asks for it, for as long as it is polled.
    pub async fn sent_away(&self, session: &SessionId) -> Answer {
        let (ask, asked) = oneshot::channel();
        self.0.lock().retain(|(_, ask)| !ask.is_closed());
        self.0.lock().push((session.clone(), ask));
        match asked.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }

    pub fn command(&self) -> SlashCommand {
        let (own, summary) = (self.clone(), "Let the running command go on as a job");
        SlashCommand::new("background", "", summary, move |call| {
            let (answer, answered) = oneshot::channel();
            let is_wanted = |(id, ask): &mut Waiting| id == call.session.id() && !ask.is_closed();
            let found = own.0.lock().extract_if(.., is_wanted).next();
            found.and_then(|(_, ask)| ask.send(answer).ok());
            async move {
                let job =
                    answered.await.ok().context("the agent is running no command of its own")??;
                Ok(CommandOutput::text(format!("It goes on as job {job}. /jobs shows it.")))
            }
        })
    }
}
