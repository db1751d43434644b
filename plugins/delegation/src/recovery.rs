//! A parent's waking and cancelling: its children are taken up as its journal says, or paused.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Session, SessionError,
    hooks::{AgentCancel, AgentWake, PreStep, SessionClose, TurnStopping},
    seams::{Outstanding, report},
};
use dsh_events::*;
use dsh_projections::{Family, Owed};
use futures_util::{FutureExt, future::join_all};

use crate::{
    PLUGIN,
    nursery::{Nursery, child_of, is_running, settled_at},
};

pub fn hook(nursery: &Arc<Nursery>) {
    let (scope, own) = (&nursery.scope, nursery.clone());
    scope.on(AgentWake, move |session| own.clone().take_up(session));
    let own = nursery.clone();
    scope.on(AgentCancel, move |session| own.clone().pause_children(session));
    // Children that a message of the user's held back go on once the model has dealt with it.
    let own = nursery.clone();
    scope.around(PreStep, move |step, next| {
        own.drive_all(&step.session);
        next.run(step)
    });
    let own = nursery.clone();
    scope.on(TurnStopping, move |session| {
        own.drive_all(&session);
        std::future::ready(Ok(()))
    });
    let own = nursery.clone();
    scope.on(SessionClose, move |root| {
        own.roots.lock().remove(root.id());
        own.broods.lock().remove(root.id());
        std::future::ready(Ok(()))
    });
    let own = nursery.clone();
    // What ends it is an event of the session, which wakes whoever waits.
    scope.register(Outstanding(Box::new(move |session| {
        let is_busy = session.read(|state| state.family.is_busy())
            && own.roots.lock().contains(&session.id().split().0);
        let own = own.clone();
        is_busy.then(|| async move { own.unrecorded.notified().await }.boxed())
    })));

    // No child runs without a driver, so the end of this plugin's life is a crash for them.
    let own = nursery.clone();
    scope.defer(async move {
        let driven = std::mem::take(&mut *own.driven.lock());
        let loaded = driven.into_values().filter_map(|driven| driven.session.lock().take());
        join_all(loaded.map(|child| own.agents.dismiss(child))).await;
    });
    for root in nursery.roots.lock().clone() {
        let own = nursery.clone();
        scope.spawn(async move {
            if let Ok(root) = own.journal.open(root).await
                && root.read(|state| state.family.is_busy() && !state.stopped_short())
            {
                own.drive_all(&root);
                own.agents.resume(root).await.ok();
            }
        });
    }
}

/// The message that gives a parent's model what settled at `seq`.
pub fn report_of(parent: &Session, seq: Seq, settled: &SubagentSettled) -> Message {
    let label = child_of(parent, settled.member).map(|child| child.label).unwrap_or_default();
    let text = format!("[{label}] {}", report(settled));
    Message { id: Family::report_id(settled.member, seq), ..Message::plugin(PLUGIN, text) }
}

impl Nursery {
    pub fn drive_running(self: &Arc<Self>, parent: &Session, member: Member) {
        if is_running(parent, member) {
            self.drive(parent, member);
        }
    }

    fn drive_all(self: &Arc<Self>, parent: &Session) {
        let due =
            parent.read(|state| (!state.inbox.overtaken).then(|| state.family.running.clone()));
        for member in due.into_iter().flatten() {
            self.drive(parent, member);
        }
    }

    pub fn unpause(&self, parent: &Session, member: Member) -> Result<()> {
        let handover = child_of(parent, member)?.handover;
        parent.append(Event::SubagentResumed(SubagentResumed { member, handover }))?;
        Ok(())
    }

    async fn take_up(self: Arc<Self>, parent: Session) -> Result<()> {
        if parent.read(|state| !state.family.is_busy() && state.family.paused.is_empty()) {
            return Ok(());
        }
        // Nothing is taken up that could not be recorded.
        parent.sync().await?;
        let (paused, has_new_work) = parent.read(|state| {
            let is_report =
                |source: &Source| matches!(source, Source::Plugin { plugin } if plugin == PLUGIN);
            let is_asked =
                state.inbox.queue(Queue::NextTurn).iter().any(|it| !is_report(&it.source));
            (state.family.paused.clone(), is_asked)
        });
        for member in paused {
            if has_new_work {
                give_up(&parent, member)?;
            } else {
                self.unpause(&parent, member)?;
            }
        }
        let (is_overtaken, running) =
            parent.read(|it| (it.inbox.overtaken, it.family.running.clone()));
        for member in running.into_iter().filter(|_| is_overtaken) {
            // No call is going to wait for it.
            if child_of(&parent, member)?.handover != Handover::Message {
                parent.append(Event::SubagentResumed(SubagentResumed {
                    member,
                    handover: Handover::Message,
                }))?;
            }
        }
        self.drive_all(&parent);
        for member in parent.read(|state| state.family.unreported.clone()) {
            let seq = child_of(&parent, member)?.since;
            queue_once(&parent, report_of(&parent, seq, &settled_at(&parent, seq).await?))?;
        }
        Ok(())
    }

    async fn pause_children(self: Arc<Self>, parent: Session) -> Result<()> {
        // The parent's turn ends first, so that it starts no child after these.
        tokio::task::yield_now().await;
        let running = parent.read(|state| state.family.running.clone());
        let halt = |member| self.drive(&parent, member).halt(SubagentStatus::Paused);
        let halts: Vec<_> = running.into_iter().map(halt).collect();
        join_all(halts).await;
        Ok(())
    }
}

fn give_up(parent: &Session, member: Member) -> Result<()> {
    let spend = parent.read(|state| state.usage.reported_by(member));
    parent.append(Event::SubagentSettled(SubagentSettled {
        member,
        status: SubagentStatus::Stopped,
        text: "It was cancelled along with you. If it is still wanted, send_message has it go on."
            .into(),
        value: None,
        changes: None,
        files: ChangedFiles::default(),
        usage: spend.usage,
        unpriced: spend.unpriced,
    }))?;
    Ok(())
}

/// Queues a report unless it is queued already, and wakes no agent.
pub fn queue_once(parent: &Session, report: Message) -> Result<(), SessionError> {
    let (is_queued, is_idle) =
        parent.read(|state| (state.inbox.has_accepted(&report.id), state.owed() == Owed::Nothing));
    if !is_queued {
        parent.enqueue(if is_idle { Queue::NextTurn } else { Queue::NextStep }, report)?;
    }
    Ok(())
}
