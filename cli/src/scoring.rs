//! The flags that label and score a run, and that ask for several tries.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use dsh_actors::{Row, SessionOptions};
use dsh_debugger::scoring;
use dsh_events::{AttemptsPlan, Check, MessageId, ModelSelection};

use crate::args::Misuse;

const LONGEST_TAG: usize = 500;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Scores")]
pub struct ScoreFlags {
    /// Label the run, for "dsh report"; it can be repeated, and KEY= takes a label away
    #[arg(long, value_name = "KEY=VALUE", value_parser = tag)]
    pub tag: Vec<(String, String)>,
    /// Score the run when it ends: 1 if this exits with 0 in the sandbox, else 0
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    check: Option<String>,
    /// The check sees this file or folder as it was at the start, whatever the run does to it
    #[arg(long, value_name = "PATH", requires = "check", value_parser = Check::file)]
    check_file: Vec<PathBuf>,
}

impl ScoreFlags {
    pub fn check(&self) -> Option<Check> {
        self.check.clone().map(|command| Check { command, files: self.check_file.clone() })
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Several tries")]
pub struct AttemptFlags {
    /// Try up to N times in copies of the workspace; only a try that passes --check reaches your files
    #[arg(long, value_name = "N", requires = "check")]
    pub attempts: Option<u32>,
    /// How many tries run at a time [default: 4]
    #[arg(long, value_name = "N", requires = "attempts")]
    parallel: Option<u32>,
    /// A model for the tries; if it is repeated, they take the models in turn
    #[arg(long, value_name = "PROVIDER/MODEL", requires = "attempts")]
    try_model: Vec<ModelSelection>,
    /// Start every try afresh, and none from the last good step of a failed one
    #[arg(long, requires = "attempts")]
    fresh: bool,
}

impl AttemptFlags {
    /// `prompt` is the id of the task, if there is one.
    pub fn plan(
        &self,
        prompt: Option<&MessageId>,
        options: &SessionOptions,
    ) -> Result<Option<AttemptsPlan>> {
        let Some((count, check)) = self.attempts.zip(options.check.clone()) else {
            return Ok(None);
        };
        let usage =
            "--attempts needs a task; tries that were cut off go on with a plain \"dsh resume\"";
        let prompt = prompt.ok_or(Misuse(usage.into()))?.clone();
        let models = self.try_model.iter().map(ToString::to_string).collect();
        let plan = scoring::plan(prompt, check, count, self.parallel)?;
        Ok(Some(AttemptsPlan { models, fresh: self.fresh, ..plan }))
    }
}

pub fn require_scoring(options: &SessionOptions, rows: &[Row]) -> Result<()> {
    ensure!(
        options.check.is_none() || rows.iter().any(|row| row.plugin.name == scoring::PLUGIN),
        "the check cannot be run, as the row scoring is off; turn it on, or give no check"
    );
    Ok(())
}

pub fn tag(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        _ if text.len() > LONGEST_TAG => Err(format!("a tag has at most {LONGEST_TAG} bytes")),
        Some((key, value)) if !key.trim().is_empty() => {
            Ok((key.trim().into(), value.trim().into()))
        }
        _ => Err("give a key and a value, such as prompt=short".into()),
    }
}

pub fn score(text: &str) -> Result<f64, &'static str> {
    let score = text.trim().parse().ok().filter(|score| (0.0..=1.0).contains(score));
    score.ok_or("a score is a number from 0 to 1, such as 0.5")
}

fn command(text: &str) -> Result<String, &'static str> {
    let command = Some(text.to_owned()).filter(|text| !text.trim().is_empty());
    command.ok_or("an empty command would always pass; give one such as \"cargo test\"")
}
