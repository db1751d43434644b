//! Writes what a program reports into the child's session, as one turn of ordinary steps.
//!
//! A program's calls overlap and end in any order, while a journal wants each result before the
//! next step. So every call is a step of its own, and waits here until those before it are over.

use std::{collections::VecDeque, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use dsh_actors::{Session, seams::Secrets};
use dsh_events::*;
use dsh_projections::{glimpse, start_and_end};
use serde_json::Value;

use crate::budget;

const MOST_STEPS: u32 = 10_000;
/// How many calls may wait behind one that has no result yet.
const MOST_WAITING: usize = 32;
/// This bounds an answer, a remark, a call's arguments and its result.
const TEXT_BYTES: usize = 64_000;
const NAME_CHARS: usize = 64;
const NO_RESULT: &str = "[no result was recorded]";

/// Dropped before [`Self::end`], it records that the turn was cancelled.
pub struct Recorder {
    /// The root keeps the account of the whole tree.
    root: Session,
    session: Session,
    provider: String,
    pub model: String,
    /// All that the program has reported so far.
    pub used: Usage,
    recorded: Usage,
    /// What it has said since its last call.
    words: Words,
    /// The first is the open step.
    calls: VecDeque<Call>,
}

#[derive(Default)]
struct Words {
    reasoning: String,
    text: String,
}

struct Call {
    /// The program's own id for the call.
    id: String,
    words: Words,
    name: String,
    arguments: String,
    /// Its output, and whether it failed.
    result: Option<(String, bool)>,
}

impl Recorder {
    pub fn new(root: Session, session: Session, provider: &str) -> Self {
        let (model, used, recorded, words, calls) = Default::default();
        Self { root, session, provider: provider.into(), model, used, recorded, words, calls }
    }

    pub fn secrets(&self) -> &Secrets {
        self.session.secrets()
    }

    pub fn begin(&self, task: Arc<Message>) -> Result<()> {
        self.append(Event::TurnStart(TurnStart { turn: 1 }))?;
        self.append(Event::UserMessage(task))
    }

    pub fn think(&mut self, piece: &str) {
        self.words.reasoning += piece;
    }

    pub fn say(&mut self, piece: &str) {
        self.words.text += piece;
    }

    /// A whole message, which is not to run into the one before it.
    pub fn message(&mut self, text: &str) {
        if !self.words.text.is_empty() {
            self.say("\n\n");
        }
        self.say(text);
    }

    /// What it has said since its last call.
    pub fn said(&self) -> &str {
        &self.words.text
    }

    pub fn notify(&self, text: &str) -> Result<()> {
        Ok(self.session.notify(self.clip(text)).map(drop)?)
    }

    pub fn call(&mut self, id: &str, name: &str, arguments: &Value) -> Result<()> {
        ensure!(self.at().step < MOST_STEPS, "it made more than {MOST_STEPS} calls");
        self.calls.push_back(Call {
            id: id.into(),
            words: std::mem::take(&mut self.words),
            name: glimpse(&self.clip(name), NAME_CHARS),
            arguments: self.clip(&self.secrets().redact_json(arguments.to_string())),
            result: None,
        });
        self.advance(MOST_WAITING)?;
        budget::check(&self.root)
    }

    pub fn result(&mut self, id: &str, output: &str, failed: bool) -> Result<()> {
        let output = self.clip(output);
        if let Some(call) = self.calls.iter_mut().find(|call| call.id == id) {
            call.result = Some((output, failed));
        }
        self.advance(MOST_WAITING)
    }

    /// Ends the turn, and gives the outcome as the parent is to see it.
    pub fn end(mut self, outcome: Result<String>) -> Result<String> {
        let outcome = match outcome {
            Ok(answer) if answer.trim().is_empty() => {
                Err(format!("{} gave no answer", self.provider))
            }
            Ok(answer) => Ok(answer),
            Err(error) => Err(self.clip(&format!("{error:#}"))),
        };
        match outcome {
            Ok(answer) => {
                self.advance(0)?;
                // The last step holds the answer alone, since that is what a resume hands over.
                let said = std::mem::take(&mut self.words.text);
                let earlier = said.strip_suffix(&answer).unwrap_or(&said);
                if !earlier.trim().is_empty() {
                    self.words.text = earlier.into();
                    self.speak()?;
                }
                self.words.text.clone_from(&answer);
                self.close(TurnEndReason::Completed)?;
                Ok(self.clip(&answer))
            }
            Err(reason) => {
                self.close(TurnEndReason::Blocked { reason: reason.clone() })?;
                Err(anyhow!(reason))
            }
        }
    }

    /// Records the calls that are over, and as many others as it takes to leave only `most`.
    fn advance(&mut self, most: usize) -> Result<()> {
        while let Some(mut first) = self.calls.pop_front() {
            if self.session.read(|state| state.position.phase()) == Phase::BetweenSteps {
                self.open_call(&mut first)?;
            }
            if first.result.is_none() && self.calls.len() < most {
                self.calls.push_front(first);
                break;
            }
            self.close_step(first.result)?;
        }
        Ok(())
    }

    fn open_call(&mut self, call: &mut Call) -> Result<()> {
        let id = CallId::from(format!("call-{}", self.at().step + 1));
        let (name, arguments) = (call.name.clone(), call.arguments.clone());
        let made = ToolCall { id: id.clone(), name: name.clone(), arguments: arguments.clone() };
        let Step { turn, step } = self.open_step(std::mem::take(&mut call.words), Some(made))?;
        let effects = Effects::Irreversible;
        self.append(Event::ToolStart(ToolStart {
            turn,
            step,
            call_id: id,
            name,
            arguments,
            effects,
        }))
    }

    fn open_step(&mut self, words: Words, call: Option<ToolCall>) -> Result<Step> {
        let at @ Step { turn, step } = Step { step: self.at().step + 1, ..self.at() };
        let finish = if call.is_some() { Finish::ToolCalls } else { Finish::Stop };
        let kept = |text: &str| (!text.trim().is_empty()).then(|| self.clip(text));
        let content = [
            kept(&words.reasoning).map(|text| Block::Reasoning { text }),
            kept(&words.text).map(Block::text),
            call.map(Block::ToolCall),
        ];
        let (provider, model) = (self.provider.clone(), glimpse(&self.model, NAME_CHARS));
        let source = Source::Model { provider, model, replay_state: None };
        let message =
            Message::new(Role::Assistant, source, content.into_iter().flatten().collect());
        let (message, usage) = (Arc::new(message), self.take_usage());
        self.append(Event::StepStart(at))?;
        self.append(Event::AssistantMessage(AssistantMessage {
            turn,
            step,
            message,
            finish,
            usage,
        }))?;
        self.root.append(Event::BudgetCharge(Charge { steps: 1, time_ms: 0, usage }))?;
        Ok(at)
    }

    /// It goes by the session, so it also closes a step that a crash left open.
    fn close_step(&self, result: Option<(String, bool)>) -> Result<()> {
        let at @ Step { turn, step } = self.at();
        if let Some(open) = self.session.read(|state| state.position.open_calls().front().cloned())
        {
            let (output, failed) = result.unwrap_or((NO_RESULT.into(), true));
            let message =
                Arc::new(Message::tool_result(open.call.id, vec![Block::text(output)], failed));
            let (error, meta) = Default::default();
            self.append(Event::ToolResult(ToolResult { turn, step, message, error, meta }))?;
        }
        self.append(Event::StepEnd(at))
    }

    /// A step without a call.
    fn speak(&mut self) -> Result<()> {
        let words = std::mem::take(&mut self.words);
        self.open_step(words, None)?;
        self.close_step(None)
    }

    fn close(&mut self, reason: TurnEndReason) -> Result<()> {
        self.advance(0)?;
        if self.session.read(|state| state.position.phase()) != Phase::BetweenSteps {
            self.close_step(None)?;
        }
        // A program that prices its work does so when it ends, so this one's cost is not known.
        if reason != TurnEndReason::Completed && self.used.cost == self.recorded.cost {
            self.used.cost = None;
        }
        self.speak()?;
        self.append(Event::TurnEnd(TurnEnd { turn: self.at().turn, reason }))
    }

    /// What has been reported since the last step.
    fn take_usage(&mut self) -> Option<Usage> {
        let (now, was) = (self.used, &mut self.recorded);
        let fresh =
            |now: u64, was: &mut u64| now.saturating_sub(std::mem::replace(was, now.max(*was)));
        let usage = Usage {
            input_tokens: fresh(now.input_tokens, &mut was.input_tokens),
            output_tokens: fresh(now.output_tokens, &mut was.output_tokens),
            cache_read_tokens: fresh(now.cache_read_tokens, &mut was.cache_read_tokens),
            cache_write_tokens: fresh(now.cache_write_tokens, &mut was.cache_write_tokens),
            reasoning_tokens: fresh(now.reasoning_tokens, &mut was.reasoning_tokens),
            cost: now.cost.map(|cost| (cost - was.cost.replace(cost).unwrap_or(0.0)).max(0.0)),
        };
        (usage != Usage::default()).then_some(usage)
    }

    /// Secrets go first: one that is cut in two would not be found at append.
    fn clip(&self, text: &str) -> String {
        let text = self.secrets().redact(text.into());
        start_and_end(&text, TEXT_BYTES, "\n[… cut …]\n").into()
    }

    fn at(&self) -> Step {
        self.session.read(|state| state.position.at())
    }

    fn append(&self, event: Event) -> Result<()> {
        Ok(self.session.append(event).map(drop)?)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if self.session.read(|state| state.position.phase()) != Phase::Idle {
            // If the journal has closed, the turn stays open, and a resume closes it.
            self.close(TurnEndReason::Aborted).ok();
        }
    }
}
