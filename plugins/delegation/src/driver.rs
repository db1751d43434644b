//! One child's driver: loads it, sees it through, records how it ended, and unloads it.

use std::{pin::pin, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Registered, Serial, Session, Stopped,
    hooks::{SubagentStart, SubagentStop},
    seams::{Delivery, Jobs, Runner},
};
use dsh_events::*;
use dsh_projections::{Owed, SessionState, Spend};
use tokio::sync::{mpsc, oneshot};

use crate::{
    PLUGIN, confine, copy,
    nursery::{Driven, Nursery, Order, child_of, is_running},
    recovery::{queue_once, report_of},
    schema::AnswerSchema,
};

/// How often a child is told that its answer does not fit its schema.
const CORRECTIONS: u32 = 2;

pub struct Driver {
    pub nursery: Arc<Nursery>,
    pub driven: Arc<Driven>,
    pub id: SessionId,
    pub orders: mpsc::UnboundedReceiver<Order>,
}

struct Ending {
    status: SubagentStatus,
    text: String,
    value: Option<Json>,
}

impl Ending {
    fn without_answer(status: SubagentStatus, text: String) -> Self {
        Self { status, text, value: None }
    }

    fn failed(error: anyhow::Error) -> Self {
        Self::without_answer(SubagentStatus::Failed, format!("{error:#}"))
    }
}

impl Driver {
    pub async fn run(mut self) {
        let (parent, member) = (self.driven.parent.clone(), self.driven.member);
        let mut outcome = Ok(());
        while outcome.is_ok() && (is_running(&parent, member) || !self.orders.is_empty()) {
            outcome = self.round().await;
        }
        self.nursery.driven.lock().remove(&self.id);
        if outcome.is_err() {
            // The journal has failed. The parent's agent finds that out, and tells whoever waits for it.
            self.nursery.agents.resume(parent).await.ok();
            self.nursery.unrecorded.notify_waiters();
        }
    }

    /// Fails only if the parent's session can record nothing.
    async fn round(&mut self) -> Result<()> {
        let child = match self.nursery.journal.open(self.id.clone()).await {
            Ok(child) => child,
            Err(error) => {
                while self.orders.try_recv().is_ok() {}
                return self.settle(Ending::failed(error), None, None).await;
            }
        };
        *self.driven.session.lock() = Some(child.clone());
        while !is_running(&self.driven.parent, self.driven.member) {
            match self.orders.try_recv() {
                Ok(Order::Say(message, done)) => {
                    done.send(self.wake_with(&child, *message).await.map_err(Into::into)).ok();
                }
                Ok(Order::Halt(..)) => {}
                Err(_) => return self.unload(child).await,
            }
        }
        self.announce(SubagentStart, &child).await;
        let (ending, _halter) = self.see_through(&child).await;
        let ending = self.held_up(&child, &ending).unwrap_or(ending);
        self.driven.slot.release();
        self.wind_up(&child, ending.status).await;
        let changes = match ending.status {
            SubagentStatus::Paused => None,
            _ => copy::changes(&self.nursery.scope, &self.driven.parent, &child).await,
        };
        self.announce(SubagentStop, &child).await;
        self.unload(child.clone()).await?;
        let is_unchanged = changes.as_ref().is_some_and(|changes| changes.are_none);
        let is_done = ending.status == SubagentStatus::Completed;
        self.settle(ending, changes.map(|changes| changes.words), Some(&child)).await?;
        if is_unchanged && is_done {
            self.driven.parent.sync().await?;
            copy::remove(&self.nursery.scope, &child).await;
        }
        Ok(())
    }

    /// A message is queued before the child counts as running, so a crash between the two loses nothing.
    async fn wake_with(&self, child: &Session, message: Message) -> Result<()> {
        check_takes_messages(child)?;
        let gone = "that subagent's workspace is gone, as a copy is once it has no changes";
        ensure!(self.nursery.scope.has_workspace(child).await?, "{gone}; start another");
        let (is_new, has_work) = child
            .read(|state| (!state.inbox.has_accepted(&message.id), state.owed() != Owed::Nothing));
        if is_new {
            child.enqueue(if has_work { Queue::NextStep } else { Queue::NextTurn }, message)?;
        }
        if is_new || has_work {
            let resumed =
                SubagentResumed { member: self.driven.member, handover: Handover::Message };
            self.driven.parent.append(Event::SubagentResumed(resumed))?;
        }
        Ok(())
    }

    /// After a halt, it also gives what the halt's caller waits on.
    async fn see_through(&mut self, child: &Session) -> (Ending, Option<oneshot::Sender<()>>) {
        let (nursery, driven) = (&self.nursery, &self.driven);
        let mut work = pin!(nursery.work(driven, child));
        loop {
            let order = tokio::select! {
                biased;
                Some(order) = self.orders.recv() => order,
                ending = &mut work => return (ending.unwrap_or_else(Ending::failed), None),
            };
            match order {
                Order::Halt(status, halter) => {
                    return (Ending::without_answer(status, String::new()), Some(halter));
                }
                Order::Say(message, done) => {
                    let mut sent = check_takes_messages(child);
                    if sent.is_ok() {
                        sent = nursery.agents.send(child.clone(), *message, Delivery::Steer).await;
                        // It may have seen the child fall quiet just before.
                        work.set(nursery.work(driven, child));
                    }
                    done.send(sent.map_err(Into::into)).ok();
                }
            }
        }
    }

    /// A person's workflow has no model that could have a failed agent go on. So an agent that
    /// failed for a cause that the person can remove is paused, and a resume takes it up.
    fn held_up(&self, child: &Session, ending: &Ending) -> Option<Ending> {
        use FailureCode::{Auth, Budget, Config, Quota, RateLimit, Unreachable};
        let Driven { parent, member, .. } = &*self.driven;
        let is_workflows = ending.status == SubagentStatus::Failed
            && parent.read(|state| state.scripts.owed.is_some())
            && child_of(parent, *member).ok()?.handover == Handover::Plugin;
        let cause = match child.read(|state| state.progress.turn_end.clone()) {
            Some(TurnEndReason::Blocked { .. }) if is_workflows => {
                parent.read(|state| state.spent().reaches(&state.account.limits))?
            }
            Some(TurnEndReason::Error { error }) if is_workflows => {
                matches!(error.code, Auth | Budget | Config | Quota | RateLimit | Unreachable)
                    .then(|| error.to_string())?
            }
            _ => return None,
        };
        Some(Ending::without_answer(SubagentStatus::Paused, cause))
    }

    /// Leaves nothing running below the child, or on its behalf.
    async fn wind_up(&self, child: &Session, status: SubagentStatus) {
        let agents = &self.nursery.agents;
        if status != SubagentStatus::Completed {
            agents.cancel(child.clone()).await.ok();
            agents.idle(child.clone()).await.ok();
        }
        let running = child.read(|state| state.jobs.running.clone());
        let Some(jobs) = self.nursery.scope.lookup::<Jobs>() else { return };
        for job in running {
            let ending = jobs.ending(child.clone(), job.id.clone());
            if let (Ok(true), Ok(ending)) = (jobs.kill(child.clone(), job.id).await, ending.await) {
                ending.cancelled().await;
            }
        }
    }

    async fn announce<S: Serial<Input = Session>>(&self, point: S, child: &Session) {
        if let Err(error) = self.nursery.scope.serial(point, child.clone()).await {
            child.notify(format!("a hook on {} failed: {error:#}", S::NAME)).ok();
        }
    }

    async fn unload(&self, child: Session) -> Result<()> {
        self.driven.session.lock().take();
        let dismissed = self.nursery.agents.dismiss(child.clone());
        unless_restarting(dismissed.await).await?;
        unless_restarting(self.nursery.journal.close(child).await).await
    }

    async fn settle(
        &self,
        ending: Ending,
        changes: Option<String>,
        child: Option<&Session>,
    ) -> Result<()> {
        let (Driven { parent, member, .. }, Ending { status, text, value }) =
            (&*self.driven, ending);
        if !is_running(parent, *member) {
            return Ok(());
        }
        let work = |state: &SessionState| {
            let is_apart = state.family.descriptor.copy_of.is_some();
            (state.usage.tree(), if is_apart { Default::default() } else { state.changed.listed() })
        };
        let (Spend { usage, unpriced }, files) = child.map(|it| it.read(work)).unwrap_or_default();
        let settled = SubagentSettled {
            member: *member,
            status,
            text,
            value,
            changes,
            files,
            usage,
            unpriced,
        };
        let seq = parent.append(Event::SubagentSettled(settled.clone()))?;
        let is_awaited = child_of(parent, *member)?.handover != Handover::Message;
        let report = (!is_awaited && status != SubagentStatus::Paused)
            .then(|| report_of(parent, seq, &settled));
        self.driven.settled.send_replace(Some((seq, settled)));
        match report {
            None => Ok(()),
            // An agent that has failed or was stopped stays so, and finds the report when it goes on.
            Some(report) if parent.read(|state| state.stopped_short()) => {
                Ok(parent.enqueue(Queue::NextStep, report).map(drop)?)
            }
            Some(report) if self.driven.is_parent_cancelled() => Ok(queue_once(parent, report)?),
            Some(report) => {
                let sent = self.nursery.agents.send(parent.clone(), report, Delivery::Steer);
                unless_restarting(sent.await).await
            }
        }
    }
}

/// When a seam that this plugin injects has stopped, this plugin is next, and its next life goes on.
async fn unless_restarting<T>(outcome: Result<T>) -> Result<T> {
    if outcome.as_ref().is_err_and(|error| error.is::<Stopped>()) {
        std::future::pending::<()>().await;
    }
    outcome
}

fn check_takes_messages(child: &Session) -> Result<()> {
    child.read(|state| {
        if let Some(runner) = &state.family.descriptor.runner {
            bail!("a {runner} subagent takes no messages; start another");
        }
        Ok(())
    })
}

impl Nursery {
    pub fn runner(&self, name: &str) -> Result<Registered<Runner>> {
        let runners = self.scope.registered::<Runner>();
        let runner = runners.iter().find(|runner| runner.name == name).cloned();
        runner.with_context(|| format!("no row of this profile runs {name} subagents"))
    }

    async fn work(&self, driven: &Driven, child: &Session) -> Result<Ending> {
        copy::find_again(&self.scope, &driven.parent, child).await?;
        let SubagentDescriptor { runner, schema, .. } =
            child.read(|state| state.family.descriptor.clone());
        let check = |text: String| match &schema {
            None => Ok(Ending { status: SubagentStatus::Completed, text, value: None }),
            Some(schema) => {
                let value = AnswerSchema::compile(schema.parse()?)?.check(&text)?;
                let text = value.as_str().into();
                anyhow::Ok(Ending { status: SubagentStatus::Completed, text, value: Some(value) })
            }
        };
        if let Some(name) = runner {
            driven.slot.take().await;
            let _hold = self.scope.hold(child.id().as_str()).await;
            self.follow_ancestors(driven, child)?;
            // A runner whose plugin stopped is called again, as after a crash.
            loop {
                self.scope.settled().await;
                let runner = self.runner(&name)?;
                let work = runner.scope.run(async { (runner.run)(child.clone()).await });
                if let Ok(answer) = work.await {
                    return check(answer?);
                }
            }
        }
        confine::follow_parent(&driven.parent, child)?;
        unless_restarting(self.agents.resume(child.clone()).await).await?;
        loop {
            unless_restarting(self.agents.quiet(&self.scope, child).await).await?;
            let misfit = match check(answer_of(child)?) {
                Ok(ending) => return Ok(ending),
                Err(misfit) => misfit,
            };
            // The ids count the corrections, also across a crash.
            let round = child_of(&driven.parent, driven.member)?.since;
            let mut ids = (0..CORRECTIONS).map(|n| MessageId::from(format!("misfit-{round}-{n}")));
            let Some(id) = ids.find(|id| !child.read(|state| state.inbox.has_accepted(id))) else {
                return Err(misfit);
            };
            let text = format!("That will not do: {misfit:#}\nAnswer again, with the JSON alone.");
            let correction = Message { id, ..Message::plugin(PLUGIN, text) };
            unless_restarting(self.agents.send(child.clone(), correction, Delivery::Queue).await)
                .await?;
        }
    }
}

fn answer_of(child: &Session) -> Result<String> {
    const GO_ON: &str = "Its work so far is kept, and send_message has it go on.";
    let progress = child.read(|state| state.progress.clone());
    match progress.turn_end {
        Some(TurnEndReason::Completed) if progress.finish == Some(Finish::Refusal) => {
            bail!("The provider refused its task. {}", progress.answer)
        }
        Some(TurnEndReason::Completed) => Ok(progress.answer),
        Some(TurnEndReason::MaxTokens) => {
            bail!("Its answer was cut off at the output limit. {GO_ON}\n\n{}", progress.answer)
        }
        Some(TurnEndReason::Error { error }) => bail!("{error}\n{GO_ON}"),
        Some(TurnEndReason::Blocked { reason }) => bail!("{reason}\n{GO_ON}"),
        Some(TurnEndReason::Aborted) | None => bail!("Its turn was cancelled. {GO_ON}"),
    }
}
