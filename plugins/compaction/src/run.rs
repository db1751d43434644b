//! Carries out the compaction that a session is owed. Each event that it appends leaves a sound history.

use anyhow::Result;
use dsh_actors::{
    Scope, Session,
    hooks::{Summarise, SummaryInput},
    seams::Llm,
};
use dsh_events::*;
use dsh_projections::{SessionState, may_spare_other_requests};

use crate::{
    plan::{Cut, Move, Plan, STAGES},
    summary, summary_request,
    window::Window,
};

/// After this many failed summary requests in a row, the model is not asked again.
const MOST_FAILURES: u32 = 3;

pub struct Run<'a> {
    pub scope: &'a Scope,
    pub llm: &'a Llm,
    pub session: &'a Session,
    pub model: ModelSelection,
    pub config: RequestConfig,
    pub window: Window,
    pub owed: CompactionStart,
}

impl Run<'_> {
    /// A [`Failure`] leaves the compaction owed, for the next attempt to go on with.
    pub async fn finish(&self) -> Result<CompactionEnd> {
        let size = || self.session.read(SessionState::tokens);
        let tokens_before = size();
        for stage in STAGES {
            let plan =
                |state: &SessionState| Plan::new(state, self.window, self.owed.trigger).at(stage);
            match self.session.read(plan) {
                Some(Move::Prune(prune)) => drop(self.session.append(Event::Prune(prune))?),
                Some(Move::Summarise(cut)) => self.summarise(&cut).await?,
                None => {}
            }
        }
        let end = CompactionEnd { tokens_before, tokens_after: size() };
        self.session.append(Event::CompactionEnd(end))?;
        Ok(end)
    }

    /// Whether the work can go on for now without this compaction.
    pub fn can_wait(&self) -> bool {
        self.owed.trigger != Trigger::Overflow
            && self.window.holds(self.session.read(SessionState::tokens))
    }

    /// Each piece's summary replaces it at once, and opens the next piece's transcript.
    async fn summarise(&self, cut: &Cut) -> Result<()> {
        let focus = self.session.secrets().redact(self.owed.focus.clone());
        let input = SummaryInput {
            session: self.session.clone(),
            through: cut.through,
            focus: focus.clone(),
            most_tokens: cut.summary_tokens,
        };
        if let Some(text) = self.scope.waterfall(Summarise, input, |_| async { Ok(None) }).await? {
            return self.replace(cut, cut.through, &text, None);
        }
        let (config, mut window) = (self.thrifty_config().await?, self.window);
        let next_piece = |state: &SessionState, window| {
            (state.compactions.failures < MOST_FAILURES).then_some(())?;
            summary_request::next_piece(state, cut, window, &config, &focus)
        };
        while let Some(asked) = self.session.read(|state| next_piece(state, window)) {
            let through = asked.through;
            let size = self.session.read(|state| state.history.summary_request(&asked).tokens());
            match summary_request::send(self.llm, self.session, asked).await? {
                Ok((text, usage)) => {
                    self.replace(cut, through, &text, Some(usage))?;
                    if through == cut.through {
                        return Ok(());
                    }
                }
                Err(failure) if failure.code == FailureCode::ContextWindowExceeded => {
                    window = window.at_most(size.min(window.size / 2));
                }
                Err(failure) if self.is_hopeless(&failure) => break,
                Err(failure) => return Err(failure.into()),
            }
        }
        self.session.notify(
            "the model gave no summary, so an index of events takes the place of the old ones; the journal keeps them all",
        )?;
        let index = self.session.read(|state| summary::index(state, cut));
        self.replace(cut, cut.through, &index, None)
    }

    /// A failure that every request would meet, such as a bad key, is no reason to do without a summary.
    fn is_hopeless(&self, failure: &Failure) -> bool {
        let failures = self.session.read(|state| state.compactions.failures);
        let is_final =
            matches!(failure.code, FailureCode::InvalidRequest | FailureCode::EmptyResponse);
        may_spare_other_requests(failure.code)
            && (failures >= MOST_FAILURES || (is_final && !self.can_wait()))
    }

    /// Long reasoning could use up the output limit before the summary starts.
    async fn thrifty_config(&self) -> Result<RequestConfig, Failure> {
        match self.config.reasoning_effort.as_deref() {
            None | Some("none" | "off" | "minimal" | "low") => Ok(self.config.clone()),
            Some(_) => {
                let low =
                    ModelSelection { reasoning_effort: Some("low".into()), ..self.model.clone() };
                self.llm.resolve(low).await
            }
        }
    }

    /// `answered` has the usage of the request that gave the text, if one did.
    fn replace(
        &self,
        cut: &Cut,
        through: Seq,
        text: &str,
        answered: Option<Option<Usage>>,
    ) -> Result<()> {
        self.session.append(Event::Summary(Summary {
            through,
            kept: cut.kept.iter().copied().filter(|kept| *kept <= through).collect(),
            message: summary::message(text, through, cut),
            by_model: answered.is_some(),
            usage: answered.flatten(),
        }))?;
        Ok(())
    }
}
