//! A prompt, from the editor's request until the agent and its subagents are at rest.

use std::sync::{Arc, atomic::Ordering};

use agent_client_protocol::v1::schema::{ContentBlock, StopReason};
use anyhow::{Result, bail};
use dsh_actors::{CancellationToken, seams::Delivery};
use dsh_events::{Finish, TurnEndReason};

use crate::{content, thread::Thread};

impl Thread {
    /// One that comes while another is under way steers its turn, and both end together.
    pub async fn prompt(self: &Arc<Self>, blocks: Vec<ContentBlock>) -> Result<StopReason> {
        let cancel = self.cancel.lock().clone();
        let began_at = self.session.read(|state| state.position.at());
        self.prompts.fetch_add(1, Ordering::Relaxed);
        let outcome = self.work(blocks, &cancel).await;
        self.caught_up(&self.session).await;
        self.prompts.fetch_sub(1, Ordering::Relaxed);
        if cancel.is_cancelled() {
            return Ok(StopReason::Cancelled);
        }
        outcome?;
        let (at, progress) =
            self.session.read(|state| (state.position.at(), state.progress.clone()));
        // After a command that set no turn going, the latest ending is an old one.
        Ok(match progress.turn_end.filter(|_| at != began_at) {
            Some(TurnEndReason::Error { error }) => bail!(error.message),
            Some(TurnEndReason::Blocked { reason }) => bail!(reason),
            Some(TurnEndReason::Aborted) => StopReason::Cancelled,
            Some(TurnEndReason::MaxTokens) => StopReason::MaxTokens,
            Some(_) if progress.finish == Some(Finish::Refusal) => StopReason::Refusal,
            Some(TurnEndReason::Completed) | None => StopReason::EndTurn,
        })
    }

    async fn work(&self, blocks: Vec<ContentBlock>, cancel: &CancellationToken) -> Result<()> {
        let (desk, session) = (&self.host.desk, &self.session);
        let message = content::message(&self.host.scope, blocks).await?;
        let Some(trusted) = cancel.run_until_cancelled(self.settle_trust()).await else {
            return Ok(());
        };
        trusted?;
        let id = message.id.clone();
        let submitted = desk.submit(session, message, Delivery::Steer).await;
        if submitted.is_ok()
            && let Some(rested) = cancel.run_until_cancelled(desk.at_rest(session, true)).await
        {
            return rested;
        }
        if cancel.is_cancelled() {
            // The cancel may have come before the agent had the message.
            desk.stop(session).await?;
            // If the model never saw it, it must not come up at the next prompt.
            session.withdraw(&id)?;
        }
        submitted.map(drop)
    }

    /// Also stops a turn that no prompt waits for, such as a schedule's.
    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancel.lock()).cancel();
        let stopped = self.host.desk.agents.cancel(self.session.clone());
        self.host.scope.spawn(async { stopped.await.unwrap_or_default() });
    }
}
