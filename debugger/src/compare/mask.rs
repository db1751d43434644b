//! Takes out of a text what differs between any two runs: ids, times, dates and where the run was.

use std::{borrow::Cow, path::Path};

use anyhow::Result;
use regex::Regex;

const DAY: &str = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)";
const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";

/// Paths, each with what takes its place.
#[derive(Default)]
pub struct Paths(Vec<(String, String)>);

impl Paths {
    pub fn add(&mut self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        let [from, to] = [from.as_ref(), to.as_ref()].map(|it| it.to_string_lossy().into_owned());
        if from.len() > 1 && self.0.iter().all(|(known, _)| *known != from) {
            self.0.push((from, to));
            self.0.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        }
    }

    /// Only whole names count, the longest path wins, and nothing is replaced twice.
    pub fn replace(&self, text: &str) -> String {
        let in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let (mut out, mut done) = (String::with_capacity(text.len()), 0);
        for (at, _) in text.match_indices(['/', '~']) {
            let fits = |(from, _): &&(String, String)| {
                text[at..]
                    .strip_prefix(from.as_str())
                    .is_some_and(|rest| !rest.starts_with(in_name))
            };
            if at >= done
                && let Some((from, to)) = self.0.iter().find(fits)
            {
                out.extend([&text[done..at], to]);
                done = at + from.len();
            }
        }
        out + &text[done..]
    }
}

/// Matches a file or folder that a run's home gave it for long output or for a subagent's copy.
pub fn spilled(homes: &[&Path]) -> Result<Regex> {
    let homes: String = homes.iter().map(|it| regex::escape(&it.to_string_lossy()) + "|").collect();
    Ok(Regex::new(&format!(
        r#"(?:{homes}/[^\s"']*)/sandbox/[0-9a-f]{{12}}/(?:spill/[\w.-]*\w|scratch)"#
    ))?)
}

pub struct Mask {
    paths: Paths,
    patterns: Vec<(Regex, &'static str)>,
}

impl Mask {
    pub fn new(
        workspaces: impl Iterator<Item = impl AsRef<Path>>,
        homes: &[&Path],
    ) -> Result<Self> {
        let mut paths = Paths::default();
        workspaces.for_each(|workspace| paths.add(workspace, "<workspace>"));
        let clock = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:[AP]M|Z|UTC|GMT|[+-]\d\d:?\d\d))*";
        let time = [
            format!(r"\b\d{{4}}-\d\d-\d\d(?:[T ]{clock})?"),
            format!(
                r"\b(?:{DAY},? +)?(?:{MONTH} +\d\d?|\d\d? {MONTH})\b(?:,? +\d{{4}})?(?: +{clock})?(?:(?: [A-Z]{{3,4}})? \d{{4}})?(?: [+-]\d{{4}})?"
            ),
            r"\b\d\d:\d\d:\d\d(?:[.,]\d+)?|\b1[6-9]\d{8}(?:\d{3}){0,3}\b".into(),
            r"\b(?:\d+m)?\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|min)\b".into(),
        ];
        let id = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12}\b|\bcommit [0-9a-f]{40}\b| [0-9a-f]{7,11}\]|/tmp\.\w{10}\b";
        let patterns = vec![
            (spilled(homes)?, "<spill>"),
            (Regex::new(id)?, "<id>"),
            (Regex::new(&time.join("|"))?, "<time>"),
        ];
        homes.iter().for_each(|home| paths.add(home.join("skills"), "<skills>"));
        homes.iter().for_each(|home| paths.add(home.join("AGENTS.md"), "<instructions>"));
        Ok(Self { paths, patterns })
    }

    pub fn apply(&self, text: &str) -> String {
        let mut text = self.paths.replace(text);
        for (pattern, name) in &self.patterns {
            if let Cow::Owned(masked) = pattern.replace_all(&text, *name) {
                text = masked;
            }
        }
        text
    }
}
