//! The user's replies to the approvals and questions that are open.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::seams::{Response, Verdict};
use dsh_events::QuestionAnswer;
use serde::Deserialize;
use ts_rs::TS;

use crate::app::App;

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields = nullable)]
pub struct Approve {
    ask: String,
    verdict: Choice,
    /// What the model should do instead. It counts only with the verdict `no`.
    instead: Option<String>,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Once,
    Session,
    Always,
    No,
}

pub async fn approve(app: Arc<App>, Approve { ask, verdict, instead }: Approve) -> Result<()> {
    let verdict = match verdict {
        Choice::Once => Verdict::Once,
        Choice::Session => Verdict::ForSession,
        Choice::Always => Verdict::Always,
        Choice::No => Verdict::No(instead.filter(|text| !text.trim().is_empty())),
    };
    app.asks.reply(&ask, Response::Verdict(verdict))
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    ask: String,
    answers: Vec<QuestionAnswer>,
}

pub async fn answer(app: Arc<App>, Answer { ask, answers }: Answer) -> Result<()> {
    app.asks.reply(&ask, Response::Answers(answers))
}
