//! One headless run. Each part can be done twice, so a restart of this plugin just does it all again.

use std::{
    io::{IsTerminal, Write},
    pin::pin,
};

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    Context, Desk, Plugin, Scope, Session, SessionOptions, Stopped, follow_subagents,
    seams::{Delivery, ExitsWhenIdle},
};
use dsh_events::{
    CommandEnd, Event, GoalPhase, Member, Message, MessageId, SessionEvent, SessionId, Step,
    TurnEndReason, WorkflowStart,
};
use dsh_projections::{SessionState, printable};
use futures_util::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use crate::{json, progress::Progress};

const INTERRUPTED: u8 = 130;
const TERMINATED: u8 = 143;

/// The command line fills this in.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub job: Option<Job>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Job {
    pub session: SessionId,
    /// Whether to start the session, rather than continue it.
    pub create: bool,
    /// Without one, the session only does what it is owed.
    pub task: Option<String>,
    /// A script to run in a new session, in place of a task.
    pub workflow: Option<WorkflowStart>,
    /// Chosen ahead, so that the task counts once however often it is sent.
    pub task_id: MessageId,
    /// Prints a line of JSON for each thing that happens.
    pub json: bool,
    pub options: SessionOptions,
}

pub fn plugin() -> Plugin {
    Desk::needed_by(Plugin::new("headless", start))
        .injects::<dsh_actors::seams::Agents>()
        .essential()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let job = config
        .job
        .context("there is no task; give one, as in: dsh headless \"fix the failing test\"")?;
    let run =
        Run { lines: json::Lines::default(), job, scope: cx.scope.clone(), desk: Desk::new(cx)? };
    cx.register(ExitsWhenIdle);
    let kernel = cx.kernel.clone();
    cx.spawn_local(async move {
        let outcome = run.run().await;
        // This plugin is about to restart along with the one that stopped under it.
        if !outcome.as_ref().is_err_and(|error| error.is::<Stopped>()) {
            kernel.exit(outcome);
        }
    });
    Ok(())
}

struct Run {
    lines: json::Lines,
    job: Job,
    scope: Scope,
    desk: Desk,
}

impl Run {
    async fn run(&self) -> Result<u8> {
        let (mut interrupts, mut terminations) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let session = self.open().await?;
        let (mut seen, mut progress) = (session.next_seq(), session.read(Progress::new));
        let began_at = session.read(|state| state.position.at());
        let old_goal = session.read(|state| state.goal.goal.clone());
        let mut events = pin!(session.follow(seen));
        let mut below =
            pin!(follow_subagents(&self.scope).map(|(id, event)| (id.split().1, event)));
        if self.job.json {
            self.lines.session(&session, self.job.workflow.is_some())?;
        }
        let mut work = self.work(&session).boxed_local();
        let mut interrupted = false;
        loop {
            tokio::select! {
                biased;
                _ = interrupts.recv() => {
                    if std::mem::replace(&mut interrupted, true) {
                        return Ok(INTERRUPTED);
                    }
                    // Once interrupted, only the agent's own stop is waited for.
                    work = self.desk.stop(&session).boxed_local();
                }
                // The turn is left open, to be resumed.
                _ = terminations.recv() => return Ok(TERMINATED),
                done = &mut work => break done?,
                Some(event) = events.next() => seen = self.show(&*event?, &mut progress)?,
                Some((member, event)) = below.next() => self.show_below(member, &event, &mut progress)?,
                () = progress.tick() => {}
            }
        }
        while let Some(Some((member, event))) = below.next().now_or_never() {
            self.show_below(member, &event, &mut progress)?;
        }
        while seen < session.next_seq()
            && let Some(event) = events.next().await
        {
            seen = self.show(&*event?, &mut progress)?;
        }
        drop(progress);
        let code = self.conclude(&session, began_at, interrupted)?;
        // A goal that was blocked before this run is not this run's failure.
        if let Some(goal) = session.read(|state| state.goal.goal.clone())
            && goal.phase == GoalPhase::Blocked
            && old_goal.is_none_or(|old| old != goal)
            && session.read(|state| state.position.at() != began_at)
            && !interrupted
        {
            bail!(
                "the goal is blocked: {}\nTo take it up again: dsh resume {} \"/goal resume\"",
                goal.blocked_reason.unwrap_or_default(),
                session.id()
            );
        }
        Ok(code)
    }

    async fn open(&self) -> Result<Session> {
        let Job { session: id, create, options, .. } = &self.job;
        options.check(&self.scope).await?;
        match create {
            true => self.desk.create(id.clone(), options).await,
            false => self.desk.open(id.clone(), options).await,
        }
    }

    async fn work(&self, session: &Session) -> Result<()> {
        if let Some(workflow) = &self.job.workflow
            && session.read(|state| state.scripts.owed.is_none() && state.scripts.ended.is_none())
        {
            session.append(Event::WorkflowStart(workflow.clone().into()))?;
        }
        match &self.job.task {
            Some(task) => {
                let message = Message { id: self.job.task_id.clone(), ..Message::user(task) };
                if let Some(done) = self.desk.submit(session, message, Delivery::Steer).await? {
                    ensure!(done.kind == CommandEnd::Success, "{}", done.text);
                    // A command that set nothing going does not wait for schedules to fire.
                    if !session.read(|state| state.inbox.has_accepted(&self.job.task_id)) {
                        return self.desk.agents.idle(session.clone()).await;
                    }
                }
            }
            None => self.desk.resume(session).await?,
        }
        self.desk.quiet(session).await
    }

    /// Returns the seq after the event.
    fn show(&self, event: &SessionEvent, progress: &mut Progress) -> Result<u64> {
        if self.job.json {
            self.lines.event(&event.event)?;
        }
        progress.show(event);
        Ok(event.seq + 1)
    }

    fn show_below(
        &self,
        member: Member,
        event: &SessionEvent,
        progress: &mut Progress,
    ) -> Result<()> {
        if self.job.json {
            self.lines.subagent(member, &event.event)?;
        }
        progress.show_below(member, event);
        Ok(())
    }

    /// How the run ended, and what it prints.
    fn result(&self, state: &SessionState, began_at: Step) -> (Option<TurnEndReason>, String) {
        let id = &self.job.task_id;
        let said = state.commands.outcome(id).map(|done| done.text.as_str());
        // After a command that set no turn going, the latest answer is an old one.
        if let Some(said) = said
            && state.position.at() == began_at
            && !state.inbox.has_accepted(id)
        {
            return (None, said.into());
        }
        if let Some(end) = &state.scripts.ended {
            return (None, end.text.clone());
        }
        let parts =
            [said, state.plans.deferred.as_deref().map(str::trim), Some(&state.progress.answer)];
        let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
        (state.progress.turn_end.clone(), parts.join("\n\n"))
    }

    fn conclude(&self, session: &Session, began_at: Step, interrupted: bool) -> Result<u8> {
        let (reason, answer) = session.read(|state| self.result(state, began_at));
        let go_on = format!("\"dsh resume {}\" goes on from here", session.id());
        if interrupted {
            writeln!(std::io::stderr(), "dsh: interrupted; {go_on}").ok();
            return Ok(INTERRUPTED);
        }
        let scripts = session.read(|state| state.scripts.clone());
        ensure!(
            scripts.owed.is_none() || self.job.task.is_some(),
            "the workflow has not finished. If no reason is given above, check that the row tool-workflow is on.\nNothing is lost: {go_on}."
        );
        ensure!(!scripts.ended.is_some_and(|end| end.failed && end.text == answer), "{answer}");
        if self.job.json {
            json::answer(&answer)?;
        }
        match reason {
            Some(TurnEndReason::Error { error }) => bail!("{error}\nNothing is lost: {go_on}."),
            Some(TurnEndReason::Blocked { reason }) => bail!("{reason}\nNothing is lost: {go_on}."),
            Some(TurnEndReason::Aborted) => bail!("the turn was cancelled; {go_on}"),
            Some(TurnEndReason::Completed | TurnEndReason::MaxTokens) | None => {}
        }
        let mut stdout = std::io::stdout().lock();
        if !self.job.json && !answer.is_empty() {
            let answer =
                if stdout.is_terminal() { printable(&answer) } else { answer.as_str().into() };
            writeln!(stdout, "{}", answer.trim_end_matches('\n'))?;
        }
        ensure!(
            reason != Some(TurnEndReason::MaxTokens),
            "the answer was cut off at the model's output limit; ask for the rest with: dsh resume {} \"go on\"",
            session.id()
        );
        Ok(0)
    }
}
