//! What a plugin asks for. It gets that and nothing else.

use std::path::{Component, Path};

use anyhow::{Result, ensure};
use dsh_actors::seams::Host;
use reqwest::Url;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Permissions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfined: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conversation: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub search: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interface: bool,
}

impl Permissions {
    /// Gives one line for each thing that is asked for, to complete "it may".
    pub fn lines(&self) -> Vec<String> {
        let lists = [
            ("read", &self.read, ""),
            ("read and write", &self.write, ""),
            ("connect to", &self.hosts, ""),
            ("run", &self.commands, " with any further arguments, in the session's sandbox"),
            ("run", &self.unconfined, " with any further arguments, OUTSIDE the sandbox"),
            ("read the key", &self.keys, ""),
            ("call the tool", &self.tools, ", as the agent would"),
        ];
        let mut lines = Vec::new();
        for (verb, items, rest) in lists {
            lines.extend(items.iter().map(|item| format!("{verb} {item:?}{rest}")));
        }
        let search = "read the agent's web searches, and choose their results";
        lines.extend(self.search.then(|| search.into()));
        let draw = "draw around the editor, read and write your draft, and take keys in its panels";
        lines.extend(self.interface.then(|| draw.into()));
        let steer = "read and steer conversations, and so reach whatever the agent can";
        lines.extend(self.conversation.then(|| steer.into()));
        lines
    }

    /// The lines that `granted` does not have.
    pub fn beyond(&self, granted: &Self) -> Vec<String> {
        let granted = granted.lines();
        self.lines().into_iter().filter(|line| !granted.contains(line)).collect()
    }

    /// Whether it has something that a command in the sandbox may lack.
    pub fn exceeds_sandbox(&self) -> bool {
        [&self.hosts, &self.unconfined, &self.keys].iter().any(|list| !list.is_empty())
            || self.write.iter().any(|path| path.starts_with(['/', '~']))
    }

    /// Describes them in Markdown, which also reads well as plain text.
    pub fn describe(&self) -> String {
        Self::listed(&self.lines())
    }

    pub fn listed(lines: &[String]) -> String {
        match lines {
            [] => "It asks for no files, hosts, commands or keys.".into(),
            lines => format!("It may:\n- {}", lines.join("\n- ")),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        for path in self.read.iter().chain(&self.write) {
            let climbs = Path::new(path).components().any(|part| part == Component::ParentDir);
            ensure!(
                !path.is_empty() && !climbs && !path.contains('*'),
                "the path {path:?} should name a file or a folder, without \"..\" or \"*\""
            );
        }
        for host in &self.hosts {
            ensure!(
                !patterns(host).is_empty(),
                "the host {host:?} should be as example.com, *.example.com or localhost:8080"
            );
        }
        let mut commands = self.commands.iter().chain(&self.unconfined);
        ensure!(commands.all(|it| !it.trim().is_empty()), "a command may not be blank");
        Ok(())
    }

    pub(crate) fn admits_url(&self, url: &Url) -> bool {
        let wanted = Host::new(url.host_str().unwrap_or_default(), url.port_or_known_default());
        self.hosts.iter().flat_map(|it| patterns(it)).any(|it| it.covers(&wanted))
    }
}

/// A declared host in the network policy's words. Without a port it stands for those of HTTP and HTTPS.
fn patterns(declared: &str) -> Vec<Host> {
    let forms = match declared.strip_suffix(":*") {
        Some(name) => vec![name.to_owned()],
        None if declared.contains(':') && !declared.ends_with(']') => vec![declared.to_owned()],
        None => vec![format!("{declared}:80"), format!("{declared}:443")],
    };
    forms.iter().filter_map(|it| it.parse().ok()).collect()
}

/// Whether `argv` starts with the words of one of these commands.
pub fn starts_with_any(argv: &[String], commands: &[String]) -> bool {
    commands.iter().any(|command| {
        let mut given = argv.iter();
        command.split_whitespace().all(|word| given.next().is_some_and(|it| it == word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_covers_only_its_own_name_and_port() {
        let hosts = ["a.test", "*.b.test", "c.test:81", "d.test:*"].map(String::from).into();
        let permissions = Permissions { hosts, ..Default::default() };
        let admits = |url: &str| permissions.admits_url(&url.parse().unwrap());
        for url in ["https://A.test/x", "http://x.b.test", "http://c.test:81", "http://d.test:9"] {
            assert!(admits(url), "{url}");
        }
        for url in ["http://a.test:81", "http://xa.test", "http://xb.test", "http://a.test@e.test"]
        {
            assert!(!admits(url), "{url}");
        }
    }
}
