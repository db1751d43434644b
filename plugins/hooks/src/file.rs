//! One file of hooks and rules. A mistake in it costs the hook that it is in, and if that may have
//! been a guard, its calls wait for the user.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use dsh_projections::nearest;
use dsh_store::{plain_json, read_settings};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    dialect::Dialect,
    matcher::{Condition, Matcher},
    merged::Merged,
    permissions::{self, Anchors, Rule},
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

impl Point {
    pub fn is_about_a_call(self) -> bool {
        use Point::*;
        matches!(self, PreToolUse | PermissionRequest | PostToolUse | PostToolUseFailure)
    }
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
    /// The workspace whose own file it is.
    pub project: Option<PathBuf>,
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
    /// Without it, a guard that fails leaves its call to the user.
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    Continue,
    Block,
}

/// A guard that cannot run.
pub struct Broken {
    /// The tools that it was for. With none, it may have been for any.
    pub matcher: Option<Matcher>,
    pub why: String,
    pub may_be_a_rule: bool,
}

#[derive(Deserialize)]
struct Handler {
    command: String,
    args: Option<Vec<String>>,
    /// The timeout is in seconds.
    #[serde(alias = "timeoutSec")]
    timeout: Option<Value>,
    #[serde(default, rename = "async")]
    is_detached: bool,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "onFailure")]
    on_failure: Option<OnFailure>,
}

#[derive(Default)]
pub struct Contents {
    pub hooks: Vec<Arc<Hook>>,
    pub rules: Vec<Rule>,
    pub broken: Vec<Broken>,
    /// Mistakes, which the user is told of.
    pub faults: Vec<String>,
    /// Events that never happen here.
    pub unsupported: Vec<String>,
    /// Claude Code's `disableAllHooks`.
    pub turns_all_off: bool,
}

impl Contents {
    fn note(&mut self, why: String, guards: bool, matcher: Option<Matcher>) {
        self.add(Broken { matcher, why, may_be_a_rule: false }, guards);
    }

    fn note_lost_rule(&mut self, why: String, guards: bool) {
        self.add(Broken { matcher: None, why, may_be_a_rule: true }, guards);
    }

    fn add(&mut self, broken: Broken, guards: bool) {
        if !self.faults.contains(&broken.why) {
            self.faults.push(broken.why.clone());
        }
        self.broken.extend(guards.then_some(broken));
    }
}

fn is_slip_for(meant: &str, given: &str) -> bool {
    nearest(&given.to_lowercase(), [meant].into_iter()).is_some()
}

/// Guesses whether a text that could not be parsed was meant to guard anything.
fn mentions_a_guard(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| is_slip_for("pretooluse", word) || word == "deny" || word == "ask")
}

impl HookFile {
    pub fn new(path: PathBuf, dialect: Dialect) -> Self {
        Self {
            path,
            dialect,
            plugin_root: None,
            project_dir: None,
            default_timeout_ms: None,
            project: None,
        }
    }

    /// Hooks come from the `approved` copy alone. Rules only take away, so those of the file as it
    /// is now hold too.
    pub fn parse_of_project(self, approved: Option<&Path>, anchors: &Anchors) -> Contents {
        let of_copy = |copy| self.clone().parse(read_settings(copy), anchors);
        let mut contents = approved.map(of_copy).unwrap_or_default();
        let text = self.path.is_file().then(|| read_settings(&self.path).ok()).flatten();
        let Some(text) = text.filter(|it| it.contains("deny") || it.contains("ask\"")) else {
            return contents;
        };
        let now = self.parse(Ok(text), anchors);
        let is_new = |rule: &Rule| {
            contents.rules.iter().all(|it| (&it.text, it.asks) != (&rule.text, rule.asks))
        };
        let new: Vec<_> = now.rules.into_iter().filter(is_new).collect();
        contents.rules.extend(new);
        for Broken { why, .. } in now.broken.into_iter().filter(|it| it.may_be_a_rule) {
            contents.note_lost_rule(why, true);
        }
        contents
    }

    pub fn parse(self, text: std::io::Result<String>, anchors: &Anchors) -> Contents {
        let (file, mut contents) = (Arc::new(self), Contents::default());
        let may_guard = text.as_ref().ok().is_none_or(|text| mentions_a_guard(text));
        if let Err(error) = file.take_in(text, anchors, &mut contents) {
            contents.note_lost_rule(format!("none of it is in force: {error:#}"), may_guard);
        }
        let whys = contents.broken.iter_mut().map(|it| &mut it.why);
        for note in contents.faults.iter_mut().chain(&mut contents.unsupported).chain(whys) {
            *note = format!("{}: {note}", file.path.display());
        }
        contents
    }

    fn take_in(
        self: &Arc<Self>,
        text: std::io::Result<String>,
        anchors: &Anchors,
        into: &mut Contents,
    ) -> Result<()> {
        let Merged(whole) =
            serde_json::from_str(&plain_json(&text?)).context("it is not valid JSON")?;
        let whole = whole.as_object().context("it must be a JSON object")?;
        into.turns_all_off = whole.get("disableAllHooks").is_some_and(|off| *off == true);
        for (key, value) in whole.iter().filter(|(_, value)| !value.is_null()) {
            if is_slip_for("permissions", key) {
                for rule in permissions::read(value, &self.path, anchors) {
                    match rule {
                        Ok(rule) => into.rules.push(rule),
                        Err(why) => into.note_lost_rule(format!("{why:#}"), true),
                    }
                }
            } else if key == "hooks" {
                let events = value.as_object().context("\"hooks\" must be an object, by event")?;
                events.iter().for_each(|(event, groups)| self.take_event(event, groups, into));
            } else if value.to_string().contains("\"hooks\":") || is_slip_for("pretooluse", key) {
                self.take_event(key, value, into);
            }
        }
        Ok(())
    }

    fn take_event(self: &Arc<Self>, event: &str, groups: &Value, into: &mut Contents) {
        let listed = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let matcher = |group: &Value| Matcher::new(group["matcher"].as_str()?, self.dialect).ok();
        let Ok(point) = Point::deserialize(Value::from(event)) else {
            let why = format!("dsh knows no event {event}; check its spelling");
            if ELSEWHERE.contains(&event) {
                into.unsupported.push(format!("dsh has no event {event}"));
            } else if is_slip_for("pretooluse", event) {
                listed.iter().for_each(|group| into.note(why.clone(), true, matcher(group)));
            } else {
                into.note(why, groups.get("PreToolUse").is_some(), None);
            }
            return;
        };
        for group in listed {
            let (handlers, guards) = (group["hooks"].as_array(), point == Point::PreToolUse);
            if handlers.is_none() {
                let why = format!("an entry of {event} has no list \"hooks\"");
                into.note(why, guards, matcher(group));
            }
            for handler in handlers.into_iter().flatten() {
                let decides = handler["onFailure"] != "continue" && handler["async"] != true;
                match self.hook(point, &group["matcher"], handler) {
                    Ok(hook) => into.hooks.push(hook.into()),
                    Err(why) => {
                        let why = format!("a {event} hook is not run: {why:#}");
                        into.note(why, guards && decides, matcher(group));
                    }
                }
            }
        }
    }

    fn hook(self: &Arc<Self>, point: Point, matcher: &Value, handler: &Value) -> Result<Hook> {
        let kind = handler["type"].as_str().unwrap_or("command").trim().to_lowercase();
        ensure!(kind == "command", "its type is {kind}, and dsh runs only commands");
        let Handler { command, args, timeout, is_detached, condition, on_failure } =
            Handler::deserialize(handler)?;
        ensure!(!command.trim().is_empty(), "its command is empty");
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
            on_failure,
        })
    }
}
