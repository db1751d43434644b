//! Claude Code's `permissions.deny` and `permissions.ask`. Its `allow` grants nothing here.

mod paths;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::seams::{MCP_PREFIX, PathAccess};
use dsh_projections::nearest;
use serde_json::Value;

use self::paths::Pattern;
pub use self::paths::{Anchors, find_all};
use crate::{dialect::View, matcher::Condition};

const READERS: [&str; 3] = ["Read", "Grep", "Glob"];
const WRITERS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
/// The arguments that a rule for another tool, such as `Agent(Explore)`, is about.
const SUBJECTS: [&str; 3] = ["subagent_type", "skill", "query"];

pub struct Rule {
    /// The rule as it is written in its file.
    pub text: String,
    pub file: PathBuf,
    /// It leaves the call to the user, and does not refuse it.
    pub asks: bool,
    target: Target,
}

enum Target {
    /// Every call of the tools whose names fit. It may end in `*`.
    Tool(String),
    Command(Condition),
    Domain(String),
    Paths(PathAccess, Vec<Pattern>),
    Subject(String, String),
}

/// Each entry of the two lists, or why it is no rule.
pub fn read(permissions: &Value, file: &Path, anchors: &Anchors) -> Vec<Result<Rule>> {
    let mut rules = Vec::new();
    let Some(lists) = permissions.as_object() else {
        return vec![Err(anyhow::anyhow!("\"permissions\" must be an object"))];
    };
    for (key, list) in lists {
        let Some(meant) = nearest(&key.to_lowercase(), ["deny", "ask"].into_iter()) else {
            continue;
        };
        for entry in list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice) {
            let rule = || {
                let text = entry.as_str().context("it is not a string")?.trim();
                let target = Target::parse(text, anchors)?;
                anyhow::Ok(Rule {
                    text: text.into(),
                    file: file.into(),
                    asks: meant == "ask",
                    target,
                })
            };
            if !entry.is_null() {
                rules.push(
                    rule().with_context(|| format!("the {meant} rule {entry} cannot be used")),
                );
            }
        }
    }
    rules
}

impl Target {
    fn parse(text: &str, anchors: &Anchors) -> Result<Self> {
        let (tool, within) = match text.split_once('(') {
            Some((tool, rest)) => {
                (tool.trim(), rest.strip_suffix(')').context("its bracket is not closed")?.trim())
            }
            None => (text, ""),
        };
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-*.".contains(c);
        ensure!(!tool.is_empty() && tool.chars().all(is_name), "write it as Tool or Tool(what)");
        let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(tool));
        Ok(match within {
            "" | "*" => Self::Tool(tool.into()),
            _ if is(&["Bash"]) => Self::Command(Condition::new(&format!("Bash({within})"))?),
            _ if is(&READERS) => Self::Paths(PathAccess::Hide, Pattern::all(within, anchors)?),
            _ if is(&WRITERS) => Self::Paths(PathAccess::Protect, Pattern::all(within, anchors)?),
            _ if is(&["WebFetch"]) => match within.strip_prefix("domain:") {
                Some(domain) => Self::Domain(domain.trim().trim_start_matches("*.").to_lowercase()),
                None => bail!("write it as WebFetch(domain:HOST)"),
            },
            _ => Self::Subject(tool.into(), within.trim_end_matches(['*', ':', ' ']).into()),
        })
    }
}

impl Rule {
    /// The name of its tool, where that has not been recognised already.
    pub fn tool(&self) -> Option<&str> {
        match &self.target {
            Target::Tool(tool) | Target::Subject(tool, _) => Some(tool),
            _ => None,
        }
    }

    /// `name` is dsh's own for the tool.
    pub fn covers(&self, name: &str, view: &View, cwd: &Path) -> bool {
        let (input, is) = (&view.input, |tool: &str| view.names.contains(&tool));
        let fits = |tool: &str| {
            let is_server = tool.starts_with(MCP_PREFIX) && name.starts_with(&format!("{tool}__"));
            let is_named = |it: &&str| match tool.strip_suffix('*') {
                Some(start) => it.starts_with(start),
                None => it.eq_ignore_ascii_case(tool),
            };
            is_server
                || view.names.iter().chain([&name]).any(is_named)
                || tool == "Edit" && is("Write")
        };
        match &self.target {
            Target::Tool(tool) => fits(tool),
            Target::Command(condition) => condition.holds(&view.names, input),
            Target::Domain(_) => {
                let url = input["url"].as_str().and_then(|it| url::Url::parse(it.trim()).ok());
                let host = url.as_ref().and_then(|it| it.host_str()).unwrap_or_default();
                is("WebFetch") && self.covers_host(host)
            }
            Target::Paths(access, _) => {
                let reads = *access == PathAccess::Hide && READERS.into_iter().any(is);
                let path = input["file_path"].as_str().or(input["path"].as_str());
                (reads || WRITERS.into_iter().any(is))
                    && path.is_some_and(|path| self.covers_path(&cwd.join(path)))
            }
            Target::Subject(tool, start) => {
                let subject = SUBJECTS.iter().find_map(|field| input[field].as_str());
                let has_subjects = is("Agent") || is("Skill");
                fits(tool) && subject.map_or(!has_subjects, |it| it.starts_with(start))
            }
        }
    }

    /// Whether a command that no sandbox confines names a path that may not be read.
    pub fn is_named_in(&self, command: &str, cwd: &Path) -> bool {
        matches!(self.target, Target::Paths(PathAccess::Hide, _))
            && dsh_projections::words_in(command).any(|word| self.covers_path(&cwd.join(word)))
    }

    pub fn covers_host(&self, host: &str) -> bool {
        let Target::Domain(domain) = &self.target else { return false };
        domain == "*" || format!(".{}", host.trim_end_matches('.')).ends_with(&format!(".{domain}"))
    }

    fn covers_path(&self, path: &Path) -> bool {
        let Target::Paths(_, patterns) = &self.target else { return false };
        patterns.iter().any(|pattern| pattern.covers(path))
    }
}
