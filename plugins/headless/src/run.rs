//! One headless run. Each part can be done twice, so a restart of this plugin just does it all again.

use std::{io::IsTerminal, pin::pin};

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    Context, Desk, Plugin, Scope, Session, SessionOptions, Stopped, follow_subagents,
    seams::{Change, Delivery, ExitsWhenIdle, Until},
    stdio::{STDERR, STDOUT, warn_soon},
};
use dsh_events::{
    CommandEnd, Event, GoalPhase, Member, Message, MessageId, Seq, SessionEvent, SessionId,
    WorkflowStart,
};
use dsh_projections::SessionState;
use futures_util::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Notify,
};

use crate::{conclusion::way_on, json, progress::Progress};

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
    /// Prints the session's id once the work is under way, and nothing after that.
    #[serde(default)]
    pub detached: bool,
    /// Starts the run of this name, or goes on with it, or prints its answer.
    #[serde(default)]
    pub name: Option<String>,
    /// A command to run whenever the run comes to a new folder.
    #[serde(default)]
    pub setup: Option<String>,
    pub options: SessionOptions,
}

pub fn plugin() -> Plugin {
    Desk::needed_by(Plugin::new("headless", start)).essential()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let job = config
        .job
        .context("there is no task; give one, as in: dsh headless \"fix the failing test\"")?;
    let mut desk = Desk::new(cx)?;
    desk.setup.clone_from(&job.setup);
    let run = Run { lines: json::Lines::default(), job, scope: cx.scope.clone(), desk };
    cx.register(ExitsWhenIdle);
    let kernel = cx.kernel.clone();
    cx.spawn_local(async move {
        let outcome = run.until_signalled().await;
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
    /// Whatever the run waits for, even a reader that has stalled, a signal gets through.
    async fn until_signalled(&self) -> Result<u8> {
        let (mut interrupts, mut terminations) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (interrupt, mut interrupted) = (Notify::new(), false);
        let mut run = pin!(self.run(&interrupt));
        loop {
            tokio::select! {
                biased;
                _ = interrupts.recv() => match std::mem::replace(&mut interrupted, true) {
                    true => return Ok(INTERRUPTED),
                    false => interrupt.notify_one(),
                },
                // The turn is left open, to be resumed.
                _ = terminations.recv() => return Ok(TERMINATED),
                ended = &mut run => return ended,
            }
        }
    }

    async fn run(&self, interrupt: &Notify) -> Result<u8> {
        self.job.options.check(&self.scope).await?;
        let session = tokio::select! {
            biased;
            opened = self.job.open(&self.desk) => opened?,
            () = interrupt.notified() => return Ok(INTERRUPTED),
        };
        let (mut seen, mut progress) = (session.next_seq(), session.read(Progress::new));
        if self.job.options.worktree && session.read(|it| it.position.at().turn == 0) {
            // Making the worktree may have left notices of what it lacks.
            let mut opening = pin!(session.follow(Seq::FIRST));
            while let Some(event) = opening.next().await.transpose()? {
                if let Event::Notice(notice) = &event.event {
                    warn_soon(&notice.text);
                }
                if event.seq + 1 >= seen {
                    break;
                }
            }
        }
        let began_at = session.read(SessionState::place);
        let old_goal = session.read(|state| state.goal.goal.clone());
        let mut events = pin!(session.follow(seen));
        let mut below =
            pin!(follow_subagents(&self.scope).map(|(id, event)| (id.split().1, event)));
        if self.job.json {
            self.lines.session(&session, self.job.workflow.is_some())?;
        }
        let mut work = pin!(async {
            let until = self.begin(&session).await?;
            let outcome = self.desk.wait(&session, until, Some(began_at)).await?;
            // A workflow ends outside the loop, in which the check is run.
            if session.read(|state| state.scripts.ended.is_some() && state.due_check().is_some()) {
                self.desk.resume(&session).await?;
                self.desk.wait(&session, Until::Idle, None).await?;
            }
            // Whoever has the answer may take this machine away.
            session.secure().await?;
            anyhow::Ok(outcome)
        });
        let outcome = loop {
            // The session goes on while the reader is behind, and its events wait in the journal.
            let next = async {
                STDOUT
                    .room()
                    .await
                    .map(|()| events.next())?
                    .await
                    .transpose()
                    .map_err(anyhow::Error::from)
            };
            tokio::select! {
                biased;
                () = interrupt.notified() => {
                    self.desk.stop(&session).await?;
                    break None;
                }
                done = &mut work => break Some(done?),
                event = next => if let Some(event) = event? {
                    seen = self.show(&event, &mut progress)?;
                },
                Some((member, event)) = below.next() => self.show_below(member, &event, &mut progress)?,
                () = progress.tick() => {}
            }
        };
        while let Some(Some((member, event))) = below.next().now_or_never() {
            self.show_below(member, &event, &mut progress)?;
        }
        while seen < session.next_seq()
            && let Some(event) = events.next().await
        {
            seen = self.show(&*event?, &mut progress)?;
            if outcome.is_some() {
                STDOUT.room().await?;
            }
        }
        drop(progress);
        let Some(outcome) = outcome else {
            warn_soon(&format!("interrupted; {}", way_on(&session)));
            return Ok(INTERRUPTED);
        };
        // On a terminal the two streams share a screen.
        if std::io::stderr().is_terminal() {
            STDERR.flush().await.ok();
        }
        let has_run = outcome.is_some();
        let concluded = self.job.conclude(&session, outcome);
        STDOUT.flush().await?;
        concluded?;
        // A goal that was blocked before this run is not this run's failure.
        if let Some(goal) = session.read(|state| state.goal.goal.clone())
            && goal.phase == GoalPhase::Blocked
            && old_goal.is_none_or(|old| old != goal)
            && has_run
        {
            bail!(
                "the goal is blocked: {}\nTo take it up again: dsh resume {} \"/goal resume\"",
                goal.blocked_reason.unwrap_or_default(),
                session.id()
            );
        }
        Ok(0)
    }

    /// Sets the work going, and says what to wait for.
    async fn begin(&self, session: &Session) -> Result<Until> {
        let mut until = Until::Quiet;
        if let Some(workflow) = &self.job.workflow {
            self.desk.change(session, Change::Workflow(workflow.clone())).await?;
        }
        let is_given = |it: &SessionState| it.inbox.has_accepted(&self.job.task_id);
        match self.job.task.as_ref().filter(|_| self.job.name.is_none() || !session.read(is_given))
        {
            Some(task) => {
                let message = Message { id: self.job.task_id.clone(), ..Message::user(task) };
                if let Some(done) = self.desk.submit(session, message, Delivery::Steer).await? {
                    ensure!(done.kind == CommandEnd::Success, "{}", done.text);
                    // A command that set nothing going does not wait for schedules to fire.
                    if !session.read(|state| state.inbox.has_accepted(&self.job.task_id)) {
                        until = Until::Idle;
                    }
                }
            }
            // Tries that have all failed are its result. Going on would work in the folder itself.
            None if self.job.name.is_some() && session.read(|it| it.attempts.is_lost) => {}
            None => self.desk.resume(session).await?,
        }
        if self.job.detached {
            session.secure().await?;
            detach(session.id()).await?;
        }
        Ok(until)
    }

    /// Returns the seq after the event.
    fn show(&self, event: &SessionEvent, progress: &mut Progress) -> Result<Seq> {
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
}

/// Gives the id to the command that started this process, and lets go of its streams.
async fn detach(id: &SessionId) -> Result<()> {
    STDERR.flush().await?;
    STDOUT.write(&format!("{id}\n"))?;
    STDOUT.flush().await?;
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    Ok(rustix::stdio::dup2_stderr(&nothing)?)
}
