//! One turn that tries do in the model's place. Each part is decided from the journal, so it goes on after a crash.

use anyhow::{Context, Result};
use dsh_actors::{
    Session, SessionError, SessionOptions, Stopped,
    seams::{Snapshots, failure_of},
};
use dsh_events::*;
use dsh_projections::{Attempts, End, Owed, SessionState, Tally};
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{
    PLUGIN, Scorer,
    forks::{Verdict, hindrance},
};

/// A try has passed in this turn, and its changes are in the workspace.
pub struct Won {
    pub turn: u32,
    pub check: Check,
    pub since: Seq,
}

/// Whether the work that the session is owed is that of its tries.
pub fn are_due(state: &SessionState) -> bool {
    let Attempts { plan: Some(plan), at, end: None, .. } = &state.attempts else { return false };
    let next = state.inbox.queue(Queue::NextTurn).first();
    state.owed() != Owed::Nothing && (at.is_some() || next.is_some_and(|it| it.id == plan.prompt))
}

/// Messages that were queued meanwhile then stay queued, as after any turn that stops short.
pub fn have_stopped_the_turn(state: &SessionState) -> bool {
    state.attempts.under_way().is_some() && state.position.phase() == Phase::Idle
}

impl Scorer {
    /// The turn is left open if a try has passed, or if the user has gone on to something else.
    pub(super) async fn see_tries_through(&self, session: &Session) -> Result<Option<Won>> {
        let reason = match self.work(session).await {
            Ok(Ok(won)) => return Ok(won),
            Ok(Err(reason)) => reason,
            Err(error) if error.is::<Stopped>() || error.is::<SessionError>() => return Err(error),
            Err(error) => TurnEndReason::Error { error: failure_of(error) },
        };
        self.pause_tries(session).await?;
        session.end_turn_early(reason)?;
        session.append(Event::Scored(Scored {
            score: Some(0.0),
            by_check: false,
            note: String::new(),
        }))?;
        Ok(None)
    }

    pub(super) async fn pause_tries(&self, session: &Session) -> Result<()> {
        for open in open_tries(session) {
            self.forks.pause(&open.session).await?;
        }
        Ok(())
    }

    async fn work(&self, session: &Session) -> Result<Result<Option<Won>, TurnEndReason>> {
        if let Owed::StartTurn(turn) = session.read(SessionState::owed) {
            session.append(Event::TurnStart(TurnStart { turn }))?;
        }
        let plan = session.read(|state| state.attempts.plan.clone()).context("there is no plan")?;
        let (prompt, others): (Vec<_>, Vec<_>) = session
            .read(|state| state.inbox.due())
            .into_iter()
            .partition(|it| it.id == plan.prompt);
        let begun = session.read(|state| state.attempts.at);
        if begun.is_some() {
            self.forks.sweep(session).await?;
            for open in open_tries(session) {
                self.forks.move_here(session, &open.session).await?;
            }
        }
        if begun.is_some() && others.iter().any(|message| message.source == Source::User) {
            self.stop_open_tries(session).await?;
            tell(
                session,
                "The tries at the task above were given up. They changed nothing here.".into(),
            )?;
            session.append(Event::AttemptsEnd(AttemptsEnd {
                winner: None,
                text: String::new(),
                abandoned: true,
            }))?;
            return Ok(Ok(None));
        }
        let at = match begun {
            Some(at) => at,
            None => {
                // A session takes its model at its first request, and this one may make none.
                if plan.models.is_empty() && session.read(|state| state.settings.model.is_none()) {
                    session
                        .append(Event::ModelSelection(self.forks.desk.default_model().await?))?;
                }
                self.snapshot(session, Author::Others).await?;
                session.next_seq() - 1
            }
        };
        session.append(Event::AttemptsStart(AttemptsStart { at }))?;
        for message in prompt {
            session.append(Event::UserMessage(message))?;
        }

        let hindered = self.race(session, &plan, at).await?;
        let (winner, turn) =
            session.read(|it| (it.attempts.winner().cloned(), it.position.at().turn));
        match (winner, hindered) {
            (Some(winner), _) => {
                self.stop_open_tries(session).await?;
                // A note that was left waiting, such as that of a move, would set this session's own model to work.
                let waiting = session.read(|state| state.inbox.due());
                for note in waiting.into_iter().filter(|it| it.source != Source::User) {
                    session.append(Event::UserMessage(note))?;
                }
                self.take_over_work(session, &winner, &plan.check, at).await?;
                Ok(Ok(Some(Won { turn, check: plan.check, since: at })))
            }
            (None, Some(reason)) => Ok(Err(reason)),
            (None, None) => {
                let tries = if plan.count == 1 {
                    "the one try did not pass".into()
                } else {
                    format!("none of the {} tries passed", plan.count)
                };
                tell(
                    session,
                    format!(
                        "The task above was tried in copies of the workspace, and {tries}. Nothing has changed here."
                    ),
                )?;
                session.append(Event::AttemptsEnd(AttemptsEnd {
                    winner: None,
                    text: String::new(),
                    abandoned: false,
                }))?;
                let reason = format!(
                    "{tries}, so no file was changed. Each try is a fork, which \"dsh replay\", \"dsh changes\" and \"dsh diff\" show"
                );
                Ok(Err(TurnEndReason::Blocked { reason }))
            }
        }
    }

    /// Runs tries until one has passed or none is left. Says why, if any could not be finished.
    async fn race(
        &self,
        session: &Session,
        plan: &AttemptsPlan,
        at: Seq,
    ) -> Result<Option<TurnEndReason>> {
        let (mut running, mut hindered) = (FuturesUnordered::new(), None);
        let mut waiting = open_tries(session);
        while session.read(|state| state.attempts.winner().is_none()) {
            // A try that is hindered keeps its place, or an outage would use up all the others.
            let has_room = session.read(|state| {
                let tries = &state.attempts;
                tries.tries.len() < plan.count as usize
                    && tries.with_outcome(None).count() < plan.parallel as usize
            });
            let spent = session.read(|state| state.spent().reaches(&state.account.limits));
            let started = match (waiting.pop(), spent) {
                (Some(open), _) => Some(open),
                (None, None) if has_room => Some(self.add_try(session, plan, at).await?),
                (None, reason) => {
                    let unstarted = reason.filter(|_| has_room);
                    hindered =
                        unstarted.map(|reason| TurnEndReason::Blocked { reason }).or(hindered);
                    None
                }
            };
            if let Some(started) = started {
                let options = session.read(|state| options_of(state, plan));
                let fork = self.forks.start(&started.session, session, &options).await?;
                running.push(async move { (self.forks.finish(fork).await, started) });
                continue;
            }
            let Some((fork, started)) = running.next().await else { break };
            let fork = fork?;
            let (verdict, end) = fork.read(|state| (Verdict::of(state), Tally::of(state).end));
            match verdict {
                Verdict::Passed => self.end_try(session, &started, TryOutcome::Passed).await?,
                Verdict::Hindered if end != Some(End::Cancelled) => {
                    hindered = Some(fork.read(|state| match &state.progress.turn_end {
                        Some(
                            reason @ (TurnEndReason::Blocked { .. } | TurnEndReason::Error { .. }),
                        ) => reason.clone(),
                        _ => TurnEndReason::Blocked { reason: hindrance(state) },
                    }))
                }
                _ => self.end_try(session, &started, TryOutcome::Failed).await?,
            }
        }
        Ok(hindered)
    }

    async fn add_try(&self, session: &Session, plan: &AttemptsPlan, at: Seq) -> Result<TryStarted> {
        let (place, failed) =
            session.read(|it| (it.attempts.tries.len(), it.attempts.unfollowed().cloned()));
        let failed = failed.filter(|_| !plan.fresh);
        let branch = match &failed {
            Some(failed) => self.last_good_step(session, &plan.check, at, failed).await?,
            None => None,
        };
        let (number, after) = (place as u32 + 1, failed.as_ref().map(|failed| failed.number));
        let mut options = session.read(|state| options_of(state, plan));
        options.model = plan.models.iter().cycle().nth(place).cloned();
        options.tags.insert("try".into(), number.to_string());
        let source = match failed.zip(branch.as_ref()) {
            Some((failed, branch)) => (failed.session, branch.at),
            None => (session.id().clone(), at),
        };
        let id = self.forks.make(session, source, options).await?;
        let fork = self.forks.desk.open(id.clone(), &SessionOptions::default()).await?;
        let title = format!("Try {number}: {}", session.read(|state| state.outline.title.clone()));
        fork.append(Event::Title(SessionTitle { title }))?;
        if let Some(branch) = &branch {
            let text = format!(
                "An earlier try went on from this point and failed the user's check, so its later work is undone. The check's output ended with:\n{}",
                branch.output
            );
            fork.enqueue(Queue::NextStep, Message::plugin(PLUGIN, text))?;
        }
        fork.sync().await?;
        let started =
            TryStarted { number, session: id, after, kept: branch.map_or(0, |it| it.kept) };
        session.append(Event::TryStarted(started.clone()))?;
        // Or the next machine would know nothing of a try that has run commands, and make it again.
        session.secure().await?;
        Ok(started)
    }

    async fn end_try(
        &self,
        session: &Session,
        started: &TryStarted,
        outcome: TryOutcome,
    ) -> Result<()> {
        let spend = self.forks.retire(&started.session).await?.tree_spend();
        let (number, usage, unpriced) = (started.number, spend.usage, spend.unpriced);
        session.append(Event::TryEnded(TryEnded { number, outcome, usage, unpriced }))?;
        Ok(session.sync().await?)
    }

    async fn stop_open_tries(&self, session: &Session) -> Result<()> {
        // All stop spending before the first copy is deleted, which takes a while.
        self.pause_tries(session).await?;
        for open in open_tries(session) {
            self.end_try(session, &open, TryOutcome::Stopped).await?;
        }
        Ok(())
    }

    pub(super) async fn snapshot(&self, session: &Session, by: Author) -> Result<()> {
        let snapshots = self.forks.scope.wanted::<Snapshots>().await;
        snapshots.context("tries need the row snapshots")?.take(session.clone(), by).await?;
        Ok(session.sync().await?)
    }
}

fn open_tries(session: &Session) -> Vec<TryStarted> {
    session.read(|state| match state.attempts.under_way() {
        Some(_) => state.attempts.with_outcome(None).cloned().collect(),
        None => Vec::new(),
    })
}

/// A try follows its parent's permission and limits, which a resume may have changed.
fn options_of(parent: &SessionState, plan: &AttemptsPlan) -> SessionOptions {
    SessionOptions {
        permission: parent.settings.chosen_mode,
        allow_network: parent.settings.permission.network,
        allow_hosts: dsh_actors::seams::Host::given_to(parent),
        limits: parent.account.limits,
        check: Some(plan.check.clone()),
        ..SessionOptions::default()
    }
}

/// The session's own model saw none of the tries, and is told what came of them.
pub(super) fn tell(session: &Session, text: String) -> Result<Seq, SessionError> {
    session.append(Event::UserMessage(Message::plugin(PLUGIN, text).into()))
}
