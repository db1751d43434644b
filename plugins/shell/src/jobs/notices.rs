//! What the model is told about its jobs without asking.

use dsh_actors::{
    Session, SessionError,
    seams::{Agents, Delivery, ExitsWhenIdle},
    tool::ToolError,
};
use dsh_events::{JobId, JobStatus, Message, MessageId, Queue};
use dsh_projections::{JobRow, Owed};

use super::{Board, key, tools::standing};

const PLUGIN: &str = "jobs";

fn end_id(job: &JobId) -> MessageId {
    format!("end-of-{job}").into()
}

fn end_notice(row: &JobRow) -> Message {
    let JobRow { id, label, .. } = row;
    let text = if row.status == JobStatus::Lost {
        format!(
            "Job {id} ({label}) is lost: it ended with the process that ran it. Its state and \
             unread output are gone, and its outcome is unknown. Start it again if you need it."
        )
    } else {
        format!("Job {id} ({label}) has ended: {}. job_output has its output.", standing(row))
    };
    Message { id: end_id(id), ..Message::plugin(PLUGIN, text) }
}

/// Has the next step tell of a job's end. It wakes no agent.
pub fn queue_end(session: &Session, row: &JobRow) -> Result<Message, SessionError> {
    let notice = end_notice(row);
    // A crash right after this finds the same job lost again, and the notice must not then be
    // queued twice.
    withdraw_end(session, &row.id)?;
    session.enqueue(Queue::NextStep, notice.clone())?;
    Ok(notice)
}

pub fn withdraw_end(session: &Session, job: &JobId) -> Result<(), SessionError> {
    session.withdraw(&end_id(job))
}

impl Board {
    fn exits_when_idle(&self) -> bool {
        !self.scope.registered::<ExitsWhenIdle>().is_empty()
    }

    pub(super) async fn announce(&self, session: &Session, row: &JobRow) -> Result<(), ToolError> {
        // An agent that a person has stopped stays stopped.
        let wakes = !self.exits_when_idle()
            && row.status != JobStatus::Lost
            && session.read(|state| {
                state.owed() == Owed::Nothing
                    && !state.stopped_short()
                    && state.jobs.unasked_turns < self.config.max_wake_ups
            });
        match self.scope.lookup::<Agents>().filter(|_| wakes) {
            Some(agents) => agents.send(session.clone(), end_notice(row), Delivery::Queue).await?,
            None => drop(queue_end(session, row)?),
        }
        Ok(())
    }

    /// The first time that a turn would end with a job running, the model gets another step. After
    /// that the user is told, and the turn ends.
    pub(super) fn warn_of_exit(&self, session: &Session) -> Result<(), SessionError> {
        if !self.exits_when_idle() {
            return Ok(());
        }
        let (mut left, mut unwarned) = (Vec::new(), false);
        for JobRow { id, label, .. } in session.read(|state| state.jobs.running.clone()) {
            if let Some(live) = self.memory.lock().live.get_mut(&key(session, &id))
                && live.job.announced
                && !live.stop.is_cancelled()
            {
                unwarned |= !std::mem::replace(&mut live.warned, true);
                left.push(format!("{id} ({label})"));
            }
        }
        let names = left.join(", ");
        if unwarned {
            let text = format!(
                "Still running: {names}. This run ends with your final answer, and its jobs are \
                 killed then. If you need a result, wait for it with job_output. Then, or \
                 otherwise now, give your final answer again in full."
            );
            session.enqueue(Queue::NextStep, Message::plugin(PLUGIN, text))?;
        } else if !left.is_empty() {
            session.notify(format!("still running, and killed when this run ends: {names}"))?;
        }
        Ok(())
    }
}
