//! One file of hooks. A mistake in it costs the hook that it is in, and no other.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    dialect::Dialect,
    matcher::{Condition, Matcher},
};

const DEFAULT_TIMEOUT_MS: u64 = 600_000;
/// Events of Claude Code and Codex that never happen here.
#[rustfmt::skip]
const ELSEWHERE: &[&str] = &[
    "ConfigChange", "CwdChanged", "Elicitation", "ElicitationResult", "FileChanged",
    "InstructionsLoaded", "Interrupt", "PermissionDenied", "PostCompact", "Setup", "StopFailure",
    "TaskCompleted", "TaskCreated", "TeammateIdle", "WorktreeCreate", "WorktreeRemove",
];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Point {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    PreCompact,
    Stop,
    SubagentStart,
    SubagentStop,
    SessionEnd,
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

#[derive(Clone)]
pub struct HookFile {
    pub path: PathBuf,
    pub dialect: Dialect,
    pub plugin_root: Option<PathBuf>,
    pub project_dir: Option<PathBuf>,
    pub default_timeout_ms: Option<u64>,
}

pub struct Hook {
    pub file: Arc<HookFile>,
    pub point: Point,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    pub command: String,
    /// With these, the command is a program, and no shell is involved.
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    /// Nothing waits for it, and so it decides nothing.
    pub is_detached: bool,
}

#[derive(Deserialize)]
struct Handler {
    command: String,
    args: Option<Vec<String>>,
    /// In seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<Value>,
    #[serde(default, rename = "async")]
    is_detached: bool,
    #[serde(rename = "if")]
    condition: Option<String>,
}

#[derive(Default)]
pub struct Contents {
    pub hooks: Vec<Arc<Hook>>,
    /// Mistakes, which the user is told of.
    pub faults: Vec<String>,
    /// Events that never happen here.
    pub unsupported: Vec<String>,
    /// Claude Code's `disableAllHooks`.
    pub turns_all_off: bool,
}

impl HookFile {
    pub fn new(path: PathBuf, dialect: Dialect) -> Self {
        Self { path, dialect, plugin_root: None, project_dir: None, default_timeout_ms: None }
    }

    pub fn parse(self, text: std::io::Result<String>) -> Contents {
        let (file, mut contents) = (Arc::new(self), Contents::default());
        if let Err(error) = file.take_in(text, &mut contents) {
            contents.faults.push(format!("none of its hooks is run: {error:#}"));
        }
        for note in contents.faults.iter_mut().chain(&mut contents.unsupported) {
            *note = format!("{}: {note}", file.path.display());
        }
        contents
    }

    fn take_in(self: &Arc<Self>, text: std::io::Result<String>, into: &mut Contents) -> Result<()> {
        let text = text?;
        let text = text.trim_end();
        let whole: Map<String, Value> =
            serde_json::from_str(if text.is_empty() { "{}" } else { text })
                .context("it is not valid JSON")?;
        into.turns_all_off = whole.get("disableAllHooks").is_some_and(|off| *off == true);
        let events = match whole.get("hooks") {
            Some(events) => events.as_object().context("\"hooks\" must be an object, by event")?,
            None => &whole,
        };
        for (event, groups) in events {
            let Ok(point) = Point::deserialize(Value::from(event.as_str())) else {
                // A guard under a misspelt event would be lost without a word.
                let holds_hooks =
                    whole.contains_key("hooks") || groups.to_string().contains("\"hooks\":");
                if ELSEWHERE.contains(&event.as_str()) {
                    into.unsupported.push(format!("dsh has no event {event}"));
                } else if holds_hooks {
                    into.faults.push(format!("dsh knows no event {event}; check its spelling"));
                }
                continue;
            };
            for group in groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice) {
                let handlers = group["hooks"].as_array();
                if handlers.is_none() {
                    into.faults.push(format!("an entry of {event} has no list \"hooks\""));
                }
                for handler in handlers.into_iter().flatten() {
                    match self.hook(point, &group["matcher"], handler) {
                        Ok(hook) => into.hooks.push(hook.into()),
                        Err(why) => into.faults.push(format!("a {event} hook is not run: {why:#}")),
                    }
                }
            }
        }
        Ok(())
    }

    fn hook(self: &Arc<Self>, point: Point, matcher: &Value, handler: &Value) -> Result<Hook> {
        let kind = handler["type"].as_str().unwrap_or("command").trim().to_lowercase();
        ensure!(kind == "command", "its type is {kind}, and dsh runs only commands");
        let Handler { command, args, timeout, is_detached, condition } =
            Handler::deserialize(handler)?;
        let matcher = match matcher {
            Value::String(_) | Value::Null => matcher.as_str().unwrap_or_default(),
            _ => bail!("its matcher must be a string"),
        };
        let usual = Duration::from_millis(self.default_timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let seconds = |given: Value| {
            let seconds = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
            seconds.with_context(|| format!("its timeout, {given}, is not a number of seconds"))
        };
        let timeout = timeout.map(seconds).transpose()?;
        let timeout = timeout.filter(|seconds| *seconds > 0.0).map(Duration::try_from_secs_f64);
        Ok(Hook {
            file: self.clone(),
            point,
            matcher: Matcher::new(matcher, self.dialect)?,
            condition: condition.as_deref().map(Condition::new).transpose()?,
            command,
            args,
            timeout: timeout.transpose().context("its timeout is too long")?.unwrap_or(usual),
            is_detached,
        })
    }
}
