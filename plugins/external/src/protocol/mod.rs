//! The ways in which programs take a task and report on it.

mod acp;
mod claude;
mod codex;

use std::path::PathBuf;

use anyhow::Result;
use dsh_events::SandboxMode;
use serde_json::Value;

use crate::{bounds::Variables, budget::Allowance, recorder::Recorder, wire::Wire};

#[derive(Clone, Copy)]
pub enum Protocol {
    Claude,
    Codex,
    Acp,
}

pub struct Task {
    pub prompt: String,
    pub cwd: PathBuf,
    pub mode: SandboxMode,
    pub variables: Variables,
    pub allowance: Allowance,
}

/// Where a program keeps its settings and its state.
pub struct Home {
    /// The variable that moves it.
    pub variable: &'static str,
    /// Its usual place, under the user's home.
    pub folder: &'static str,
    pub settings: &'static [&'static str],
    /// A login that the program rewrites in place, and so can keep through a link.
    pub login: Option<&'static str>,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude_code",
            Self::Codex => "codex",
            Self::Acp => "acp",
        }
    }

    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Acp => None,
        }
    }

    /// What to install.
    pub fn package(self) -> &'static str {
        match self {
            Self::Claude => "it (npm install -g @anthropic-ai/claude-code)",
            Self::Codex => "it (npm install -g @openai/codex)",
            Self::Acp => "it",
        }
    }

    pub fn home(self) -> Option<Home> {
        match self {
            Self::Claude => Some(claude::HOME),
            Self::Codex => Some(codex::HOME),
            Self::Acp => None,
        }
    }

    /// The arguments never hold the prompt, which goes to the program's input.
    pub fn arguments(self, task: &Task) -> Vec<String> {
        match self {
            Self::Claude => claude::arguments(task),
            Self::Codex => codex::arguments(task),
            Self::Acp => Vec::new(),
        }
    }

    /// Hands over the task, records what comes back, and gives the answer.
    pub async fn converse(
        self,
        task: &Task,
        wire: &mut Wire,
        recorder: &mut Recorder,
    ) -> Result<String> {
        match self {
            Self::Claude => claude::converse(task, wire, recorder).await,
            Self::Codex => codex::converse(task, wire, recorder).await,
            Self::Acp => acp::converse(task, wire, recorder).await,
        }
    }
}

// Every protocol grows new fields and kinds, so what is missing or odd counts as empty.

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// The text of a string, a content block, or a list of either.
fn prose(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(prose).collect::<Vec<_>>().join("\n"),
        block => match block.get("text").or(block.get("content")) {
            Some(inner) => prose(inner),
            None => format!("[{}]", [text(&block["type"]), text(&block["path"])].join(" ").trim()),
        },
    }
}
