//! Prints the answer of a run that has ended, and says why it fell short if it did.

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use dsh_actors::{Session, stdio::STDOUT};
use dsh_projections::{SessionState, TurnOutcome, printable};

use crate::{Job, json};

impl Job {
    /// What the run prints. `has_run` if it has worked on a turn.
    fn answer(&self, state: &SessionState, has_run: bool) -> String {
        let said = state.commands.outcome(&self.task_id).map(|done| done.text.as_str());
        match (said, &state.scripts.ended) {
            // After a command that set no turn going, the latest answer is an old one.
            (Some(said), _) if !has_run && !state.inbox.has_accepted(&self.task_id) => said.into(),
            (_, Some(end)) => end.text.clone(),
            _ => {
                let parts = [
                    said,
                    state.plans.deferred.as_deref().map(str::trim),
                    Some(&state.progress.answer),
                ];
                parts
                    .into_iter()
                    .flatten()
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n\n")
            }
        }
    }

    pub(crate) fn conclude(&self, session: &Session, outcome: Option<TurnOutcome>) -> Result<()> {
        let (answer, go_on) =
            (session.read(|state| self.answer(state, outcome.is_some())), way_on(session));
        let scripts = session.read(|state| state.scripts.clone());
        ensure!(
            scripts.owed.is_none() || self.task.is_some(),
            "the workflow has not finished. If no reason is given above, check that the row tool-workflow is on.\nNothing is lost: {go_on}."
        );
        ensure!(
            !scripts.ended.as_ref().is_some_and(|end| end.failed && end.text == answer),
            "{answer}"
        );
        // The turn may have ended before this row restarted.
        let is_asked =
            |it: &SessionState| self.task.is_none() || it.inbox.has_accepted(&self.task_id);
        let earlier = || {
            session.read(|it| it.outcome(None).filter(|_| is_asked(it) && scripts.ended.is_none()))
        };
        if self.json {
            session.read(|state| json::answer(&answer, state))?;
        }
        let shortfall = match outcome.or_else(earlier) {
            Some(TurnOutcome::Failed(error)) => bail!("{error}\nNothing is lost: {go_on}."),
            Some(TurnOutcome::Blocked(reason)) if session.read(|it| it.attempts.is_lost) => {
                bail!("{reason}")
            }
            Some(TurnOutcome::Blocked(reason)) => bail!("{reason}\nNothing is lost: {go_on}."),
            Some(TurnOutcome::Cancelled) => bail!("the turn was cancelled; {go_on}"),
            Some(TurnOutcome::Unfinished) => bail!("the turn has not finished; {go_on}"),
            Some(TurnOutcome::Refused) => Some("the provider refused to answer".into()),
            Some(TurnOutcome::CutOff) => Some(format!(
                "the answer was cut off at the model's output limit; ask for the rest with: dsh resume {} \"go on\"",
                session.id()
            )),
            Some(TurnOutcome::Completed) if session.read(has_failed_recheck) => Some(
                "a try passed in its copy, but the check fails in your workspace; \"dsh undo\" takes its changes back".into(),
            ),
            Some(TurnOutcome::Completed) | None => None,
        };
        if !self.json && !answer.is_empty() {
            let answer = if std::io::stdout().is_terminal() {
                printable(&answer)
            } else {
                answer.as_str().into()
            };
            STDOUT.write(&format!("{}\n", answer.trim_end_matches('\n')))?;
        }
        shortfall.map_or(Ok(()), |why| Err(anyhow::Error::msg(why)))
    }
}

fn has_failed_recheck(state: &SessionState) -> bool {
    let scored = state.scoring.scored.as_ref();
    state.attempts.is_won && scored.is_some_and(|it| it.by_check && it.score == Some(0.0))
}

pub fn way_on(session: &Session) -> String {
    format!("\"dsh resume {}\" goes on from here", session.id())
}
