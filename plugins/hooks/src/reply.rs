//! What a hook's exit code and output mean.

use anyhow::{Result, bail};
use dsh_projections::{glimpse, start_and_end};
use serde_json::Value;

use crate::{
    file::{Hook, OnFailure, Point},
    process::Ran,
};

/// This bounds each text that a hook gives the model or the user.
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
    /// What the model is told.
    pub context: Option<String>,
    /// What the user is told.
    pub message: Option<String>,
    pub updated_input: Option<Value>,
    /// This takes the place of a call's result.
    pub updated_output: Option<String>,
}

fn bounded(text: &str) -> Option<String> {
    Some(start_and_end(text.trim(), TEXT_BYTES, "\n[…]\n").into_owned()).filter(|it| !it.is_empty())
}

fn reason(text: Option<&str>) -> String {
    text.and_then(bounded).unwrap_or_else(|| "(it gave no reason)".into())
}

/// A result in any of the shapes that Claude Code's tools give it.
fn text_of(output: &Value) -> String {
    let joined = |parts: Vec<&Value>| {
        let texts = parts.into_iter().map(text_of).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    };
    let fields = ["stdout", "stderr", "file", "content", "text"];
    let known: Vec<_> = fields.iter().filter_map(|field| output.get(field)).collect();
    match output {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => joined(blocks.iter().collect()),
        _ if known.is_empty() => output.to_string(),
        _ => joined(known),
    }
}

impl Reply {
    /// An error means that the hook has failed.
    pub fn of(point: Point, Ran { code, stdout, stderr }: &Ran) -> Result<Self> {
        let printed = Self::printed(point, stdout);
        match (code, printed) {
            (0, printed) => printed,
            (2, printed) => {
                let printed = printed.ok().and_then(|it| it.block).filter(|_| stderr.is_empty());
                Ok(Self { block: printed.or(Some(reason(Some(stderr)))), ..Self::default() })
            }
            // A no counts whatever the exit code is. Nothing else does.
            (_, Ok(Self { block, halt, .. })) if block.is_some() || halt.is_some() => {
                Ok(Self { block, halt, ..Self::default() })
            }
            _ => bail!("exit code {code} {}", glimpse(stderr, 500)),
        }
    }

    /// Says what follows when `hook` has failed in this way.
    pub fn of_failure(hook: &Hook, why: String) -> Self {
        let guards = matches!(hook.point, Point::PreToolUse | Point::PermissionRequest);
        let (block, ask, outcome) = match hook.on_failure {
            _ if hook.is_detached => (None, None, ""),
            Some(OnFailure::Block) => (Some(why.clone()), None, "; that counts as an objection"),
            None if guards => (
                None,
                Some(why.clone()),
                "; give it \"onFailure\": \"continue\" if calls need not wait for it",
            ),
            _ => (None, None, "; it decided nothing"),
        };
        Self {
            block,
            ask,
            message: Some(format!("{}{outcome}", why.trim_end())),
            ..Self::default()
        }
    }

    fn printed(point: Point, stdout: &str) -> Result<Self> {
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
            updated_output: ["updatedToolOutput", "updatedMCPToolOutput"]
                .iter()
                .find_map(|field| own.get(field).filter(|it| !it.is_null()).map(text_of)),
        })
    }

    /// Names the decision for the journal.
    pub fn decision(&self) -> &'static str {
        match self {
            Self { halt: Some(_), .. } => "stop",
            Self { block: Some(_), .. } => "block",
            Self { ask: Some(_), .. } => "ask",
            Self { updated_input: Some(_), .. } | Self { updated_output: Some(_), .. } => "rewrite",
            Self { allows: true, .. } => "allow",
            _ => "pass",
        }
    }
}
