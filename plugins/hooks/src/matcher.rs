//! Whether a hook is for this tool, and for this call of it.

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

use crate::dialect::Dialect;

pub struct Matcher {
    pub text: String,
    test: Test,
}

enum Test {
    All,
    /// Its text lists exact names.
    Names,
    Pattern(Regex),
}

impl Matcher {
    pub fn new(text: &str, dialect: Dialect) -> Result<Self> {
        let text = text.trim();
        let is_list = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
        let test = match (text, dialect) {
            ("" | "*", _) => Test::All,
            (_, Dialect::ClaudeCode) if is_list => Test::Names,
            _ => {
                Test::Pattern(Regex::new(text).context("its matcher is not a pattern dsh can use")?)
            }
        };
        Ok(Self { text: text.into(), test })
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.test {
            Test::All => true,
            Test::Names => self.text.split(['|', ',']).any(|listed| listed.trim() == name),
            Test::Pattern(pattern) => pattern.is_match(name),
        }
    }

    /// Its parts that fit none of these names. A server's tools come and go, so those are not judged.
    pub fn strays(&self, known: &[&str]) -> Vec<&str> {
        let is_named = |name: &&str| name.eq_ignore_ascii_case(first_word(&self.text));
        let named: Vec<_> = known.iter().copied().filter(is_named).collect();
        let candidates = if named.is_empty() { known } else { &named };
        let parts = match &self.test {
            Test::Names => self.text.split(['|', ',']).map(str::trim).collect(),
            // `Bash.` fits `BashOutput`, but not the tool that it names.
            _ if candidates.iter().any(|name| self.matches(name)) => Vec::new(),
            _ => vec![self.text.as_str()],
        };
        let is_stray =
            |part: &&str| !part.is_empty() && !known.contains(part) && !part.contains("mcp");
        parts.into_iter().filter(is_stray).collect()
    }
}

/// The name that a matcher starts with, whatever signs are around it.
pub fn first_word(text: &str) -> &str {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.find(|word| word.len() > 1).unwrap_or_default()
}

/// A hook's `if`, such as `Bash(git *)` or `Edit(*.ts)`. In doubt, the hook runs.
pub struct Condition {
    tool: String,
    within: Option<Regex>,
}

impl Condition {
    pub fn new(text: &str) -> Result<Self> {
        let Some((tool, glob)) = text.trim().strip_suffix(')').and_then(|it| it.split_once('('))
        else {
            return Ok(Self { tool: text.trim().into(), within: None });
        };
        let glob = glob.trim_start_matches("domain:").trim_start_matches(['~', '/']);
        let glob = glob.trim_start_matches("./").replace("**/", "*");
        let (glob, end) = match glob.strip_suffix(" *").or(glob.strip_suffix(":*")) {
            Some(words) => (words, r#"($|[\s;&|)`"'])"#),
            None => (&*glob, r"\s*($|[;&|)`/\n])"),
        };
        let glob = glob.split('*').map(regex::escape).collect::<Vec<_>>().join(".*");
        let glob = glob.replace(' ', r"\s+");
        // The pattern may fit any command of a list or a pipeline, and any tail of a path.
        let within = Regex::new(&format!(r#"(?s)(^|[\s;&|(`/"']){glob}{end}"#))?;
        Ok(Self { tool: tool.into(), within: Some(within) })
    }

    pub fn holds(&self, names: &[&str], input: &Value) -> bool {
        let subject = ["command", "file_path", "url"].iter().find_map(|it| input[it].as_str());
        let is_edit = self.tool == "Edit" && names.contains(&"Write");
        (is_edit || names.iter().any(|name| name.eq_ignore_ascii_case(&self.tool)))
            && self.within.as_ref().zip(subject).is_none_or(|(within, it)| within.is_match(it))
    }
}
