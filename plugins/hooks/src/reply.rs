//! What a hook's exit code and output mean.

use anyhow::{Result, bail};
use dsh_projections::{glimpse, start_and_end};
use serde_json::Value;

use crate::{file::Point, process::Ran};

/// Of each text that a hook gives the model or the user.
const TEXT_BYTES: usize = 10_000;

#[derive(Default)]
pub struct Reply {
    /// Why it objects.
    pub block: Option<String>,
    /// Why the user should decide.
    pub ask: Option<String>,
    /// It says yes to a request for permission.
    pub allows: bool,
    /// Why the turn should end now.
    pub halt: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
    pub updated_input: Option<Value>,
}

fn bounded(text: &str) -> Option<String> {
    Some(start_and_end(text.trim(), TEXT_BYTES, "\n[…]\n").into_owned()).filter(|it| !it.is_empty())
}

fn reason(text: Option<&str>) -> String {
    text.and_then(bounded).unwrap_or_else(|| "(it gave no reason)".into())
}

impl Reply {
    /// An error is a hook that failed, which decides nothing.
    pub fn of(point: Point, Ran { code, stdout, stderr }: &Ran) -> Result<Self> {
        match code {
            0 => {}
            2 => return Ok(Self { block: Some(reason(Some(stderr))), ..Self::default() }),
            _ => bail!("exit code {code} {}", glimpse(stderr, 500)),
        }
        // A login script may print before the hook does.
        let last_line = stdout.lines().next_back().unwrap_or_default();
        let takes_text = matches!(point, Point::SessionStart | Point::UserPromptSubmit);
        let parsed = serde_json::from_str::<Value>(stdout.trim_start_matches('\u{feff}'));
        let output = match parsed {
            Ok(output @ Value::Object(_)) => output,
            _ if takes_text => return Ok(Self { context: bounded(stdout), ..Self::default() }),
            Err(error) => match serde_json::from_str(last_line) {
                Ok(output @ Value::Object(_)) => output,
                _ if stdout.starts_with('{') => bail!("its output is not valid JSON: {error}"),
                _ => return Ok(Self::default()),
            },
            Ok(_) => return Ok(Self::default()),
        };
        let own = &output["hookSpecificOutput"];
        if let Some(named) = own["hookEventName"].as_str().filter(|it| *it != point.to_string()) {
            bail!("its output is for the event {named}");
        }
        let ruling = &own["decision"];
        let whys = [&own["permissionDecisionReason"], &ruling["message"], &output["reason"]];
        let why = || reason(whys.iter().find_map(|why| why.as_str()));
        // A guard that says no in the wrong field must not be taken to agree.
        let said = [
            &own["permissionDecision"],
            &ruling["behavior"],
            ruling,
            &output["permissionDecision"],
            &output["decision"],
        ];
        let says = |word: &str| {
            said.iter().filter_map(|it| it.as_str()).any(|it| it.trim().eq_ignore_ascii_case(word))
        };
        let halt = (output["continue"] == false).then(|| reason(output["stopReason"].as_str()));
        Ok(Self {
            block: (says("deny") || says("block")).then(why),
            ask: says("ask").then(why),
            // A yes to another input is no yes to this one.
            allows: ruling["behavior"] == "allow" && ruling["updatedInput"].is_null(),
            halt: halt.or_else(|| (ruling["interrupt"] == true).then(why)),
            context: own["additionalContext"].as_str().and_then(bounded),
            message: output["systemMessage"].as_str().and_then(bounded),
            updated_input: own.get("updatedInput").filter(|it| !it.is_null()).cloned(),
        })
    }

    /// For the journal.
    pub fn decision(&self) -> &'static str {
        match self {
            Self { halt: Some(_), .. } => "stop",
            Self { block: Some(_), .. } => "block",
            Self { ask: Some(_), .. } => "ask",
            Self { updated_input: Some(_), .. } => "rewrite",
            Self { allows: true, .. } => "allow",
            _ => "pass",
        }
    }
}
