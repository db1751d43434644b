//! The outermost hooks of a rerun: they give the cues, and keep calls from reaching outside.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Next, NoConfig, Plugin, Scope, Session,
    hooks::*,
    seams::{Answerer, Person, Verdict},
    tool::{Invocation, Outcome, Output, ToolError},
};
use dsh_events::*;

use super::{
    script::{Call, Order, reaches_outside},
    stage::{Rerun, step_of, until},
};

#[derive(Clone)]
struct Hooks {
    rerun: Arc<Rerun>,
    scope: Scope,
}

pub fn plugin(rerun: Arc<Rerun>) -> Plugin {
    let start = move |_: NoConfig, cx: &dsh_actors::Context| {
        let hooks = Hooks { rerun: rerun.clone(), scope: cx.scope.clone() };
        let [a, b, c, d, e] = std::array::from_fn(|_| hooks.clone());
        cx.around(PreStep, move |step, next| a.clone().before_step(step, next));
        cx.around(RequestError, move |failed, next| b.clone().after_failure(failed, next));
        cx.around(PreExecute, move |call, next| c.clone().before_call(call, next));
        cx.around(Execute, move |call, next| d.clone().call(call, next));
        cx.on(TurnStopping, move |session| e.clone().at_turn_end(session));
        cx.register(dsh_userland::Rerun);
        cx.register(Answerer(Box::new(hooks)));
        Ok(())
    };
    Plugin::new("rerun-hooks", start).essential()
}

impl Hooks {
    /// Says when and why the recorded turn ended, if the session is in that turn's last step.
    fn turn_end(&self, session: &Session) -> Option<(Order, TurnEndReason)> {
        let at = step_of(session);
        self.rerun.part(session, |part| {
            let turn = part.turns.get(at.turn as usize - 1).filter(|it| it.last_step == at.step)?;
            turn.end.clone()
        })
    }

    /// Gives the session all that it had been given when the recording made this step's request.
    async fn prepare(&self, session: &Session, Step { turn, step }: Step) -> Result<()> {
        let scene = self.rerun.part(session, |part| {
            let it = part.steps.get(&(turn, step))?;
            Some((
                it.asked,
                it.workspace.clone(),
                it.jobs_ended.clone(),
                it.children_running.clone(),
            ))
        });
        let Some((asked, workspace, ended, running)) = scene else { return Ok(()) };
        self.rerun.paths.lock().add(workspace, session.read(|it| it.settings.workspace.clone()));
        self.rerun.cue(&self.scope, session, asked).await?;
        until(|| {
            session.read(|state| {
                state.family.running.is_subset(&running)
                    && state.family.unreported.is_empty()
                    && state.jobs.running.iter().all(|job| !ended.contains(&job.id))
            })
        })
        .await;
        Ok(())
    }

    async fn before_step(self, mut step: StepInput, next: Next<PreStep>) -> Result<Admission> {
        let session = step.session.clone();
        self.rerun.enter(&session, Step::default());
        self.prepare(&session, step.at).await?;
        step.messages = session.read(|state| state.inbox.due());
        let is_unanswered = self.rerun.scene(&session, |it| it.answer.is_none()) == Some(true);
        match self.turn_end(&session) {
            Some((_, TurnEndReason::Blocked { reason })) if is_unanswered => {
                Ok(Admission::Block(reason))
            }
            _ => next.run(step).await,
        }
    }

    async fn after_failure(
        self,
        failed: FailedRequest,
        next: Next<RequestError>,
    ) -> Result<Recovery> {
        let is_spent = self.rerun.scene(&failed.session, |it| it.failures.is_empty()) == Some(true);
        if is_spent
            && matches!(self.turn_end(&failed.session), Some((_, TurnEndReason::Error { .. })))
        {
            return Ok(Recovery::GiveUp(failed.failure));
        }
        Ok(match next.run(failed).await? {
            Recovery::Retry(_) => Recovery::Retry(Duration::ZERO),
            given_up => given_up,
        })
    }

    async fn at_turn_end(self, session: Session) -> Result<()> {
        let at = step_of(&session);
        // If the recorded turn went on, something came in just now.
        self.prepare(&session, Step { step: at.step + 1, ..at }).await?;
        if let Some((end, _)) = self.turn_end(&session) {
            self.rerun.reach(end).await;
            self.rerun.cue(&self.scope, &session, end).await?;
        }
        Ok(())
    }

    fn recorded(&self, call: &Invocation) -> Option<Call> {
        self.rerun.scene(&call.session, |scene| scene.calls.get(&call.call_id).cloned())?
    }

    async fn before_call(self, mut call: Invocation, next: Next<PreExecute>) -> Result<Invocation> {
        match self.recorded(&call) {
            Some(it) if it.is_cut() && !it.delegates => pending().await,
            // It will not run. The grant only has its changes snapshotted, as they were.
            Some(it) if it.stands_in => {
                call.granted = call.escalation.take().map(|_| Grant::WorkspaceWrite)
            }
            Some(it) if it.may_write => call.granted = Some(Grant::WorkspaceWrite),
            None if reaches_outside(&call.name) => {
                return Err(ToolError::new(
                    ToolCode::RERUN_OFFLINE,
                    "a rerun cannot make this call",
                )
                .into());
            }
            _ => {}
        }
        next.run(call).await
    }

    async fn call(self, call: Invocation, next: Next<Execute>) -> Result<Outcome> {
        let Some(recorded) = self.recorded(&call) else { return next.run(call).await };
        let Some((order, result)) = &recorded.result else { return next.run(call).await };
        if recorded.stands_in {
            self.rerun.cue(&self.scope, &call.session, *order).await?;
            let message = self.rerun.relocate(&result.message);
            if !message.is_error {
                return Ok(Ok(Output { content: message.content, meta: ToolMeta::default() }));
            }
            let text = message.text();
            let text = text.strip_prefix("Error: ").unwrap_or(&text);
            return Ok(Err(ToolError::new("AS_RECORDED", text)));
        }
        let outcome = next.run(call).await?;
        // A later call may read the long output that this one left in a file of a random name.
        if let Ok(Output { content, .. }) = &outcome {
            let now = Message::new(Role::Tool, Source::Tool, content.clone()).text();
            let (then, spilled) = (result.message.text(), &self.rerun.spilled);
            for (then, now) in spilled.find_iter(&then).zip(spilled.find_iter(&now)) {
                self.rerun.paths.lock().add(then.as_str(), now.as_str());
            }
        }
        Ok(outcome)
    }
}

/// The rerun has a person if the recording had one, so that the same tools are offered. That person
/// allows nothing.
impl Person for Hooks {
    fn serves(&self, session: &Session) -> bool {
        self.rerun.scene(session, |scene| scene.attended) == Some(true)
    }

    fn approve<'a>(
        &'a self,
        _: &'a Session,
        _: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        Box::pin(async { None })
    }

    fn answer<'a>(
        &'a self,
        _: &'a Session,
        _: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async { None })
    }
}
