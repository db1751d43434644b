//! A prompt, from the editor's request until the agent and its subagents are at rest.

use std::sync::{Arc, atomic::Ordering};

use agent_client_protocol::v1::schema::{ContentBlock, StopReason};
use anyhow::{Result, bail};
use dsh_actors::{
    CancellationToken,
    seams::{Change, Delivery, Until},
};
use dsh_projections::{SessionState, TurnOutcome};

use crate::{content, thread::Thread};

impl Thread {
    /// A prompt that comes while another is under way steers its turn, and both end together.
    pub async fn prompt(self: &Arc<Self>, blocks: Vec<ContentBlock>) -> Result<StopReason> {
        let cancel = self.cancel.lock().clone();
        self.prompts.fetch_add(1, Ordering::Relaxed);
        let outcome = self.work(blocks, &cancel).await;
        self.caught_up(&self.session).await;
        self.prompts.fetch_sub(1, Ordering::Relaxed);
        if cancel.is_cancelled() {
            return Ok(StopReason::Cancelled);
        }
        Ok(match outcome? {
            Some(TurnOutcome::Failed(error)) => bail!(error.message),
            Some(TurnOutcome::Blocked(reason)) => bail!(reason),
            Some(TurnOutcome::Unfinished) => {
                bail!("the turn has not finished; send a message to go on")
            }
            Some(TurnOutcome::Cancelled) => StopReason::Cancelled,
            Some(TurnOutcome::CutOff) => StopReason::MaxTokens,
            Some(TurnOutcome::Refused) => StopReason::Refusal,
            Some(TurnOutcome::Completed) | None => StopReason::EndTurn,
        })
    }

    async fn work(
        &self,
        blocks: Vec<ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<Option<TurnOutcome>> {
        let (desk, session) = (&self.host.desk, &self.session);
        let message = content::message(&self.host.scope, blocks).await?;
        let Some(trusted) = cancel.run_until_cancelled(self.settle_trust()).await else {
            return Ok(None);
        };
        trusted?;
        let (id, began_at) = (message.id.clone(), session.read(SessionState::place));
        let submitted = desk.submit(session, message, Delivery::Steer).await;
        if submitted.is_ok()
            && let Some(ended) =
                cancel.run_until_cancelled(desk.wait(session, Until::Rested, Some(began_at))).await
        {
            return ended;
        }
        if cancel.is_cancelled() {
            // A command may have made a prompt since.
            desk.stop(session).await?;
            // If the model never saw it, it must not come up at the next prompt.
            desk.change(session, Change::Withdraw(id)).await?;
        }
        submitted.map(|_| None)
    }

    /// Cancels the open prompts, and also a turn that no prompt waits for, such as a schedule's.
    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancel.lock()).cancel();
        let stopped = self.host.desk.stop(&self.session);
        self.host.scope.spawn(async { stopped.await.unwrap_or_default() });
    }
}
