//! The words of the network policy: the places that can be reached, and the patterns that allow them.

use std::{fmt, net::IpAddr, str::FromStr};

use dsh_events::{Allowance, ApprovalDecided, Decision, Event, Grant, Rule};
use dsh_projections::SessionState;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BoxFuture, Session};

/// Stands for the user's SSH agent, which is asked for as a host is.
pub const SSH_AGENT: &str = "ssh-agent";

/// Where package managers download from by default. One answer covers them all, over HTTPS.
#[rustfmt::skip]
const REGISTRIES: &[&str] = &[
    "registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io",
    "pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "repo.anaconda.com",
    "crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org",
    "proxy.golang.org", "sum.golang.org", "repo.maven.apache.org", "repo1.maven.org",
    "plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org",
    "rubygems.org", "index.rubygems.org", "repo.packagist.org", "api.nuget.org",
];

/// An extension point: it gives the rule, if there is one, by which a host's pages are not fetched unasked.
pub struct DeniedPages(pub Box<Denial>);

type Denial = dyn Fn(&Session, &str) -> Option<String> + Send + Sync;

/// An extension point: it tells whether a port of this machine is that of a server which the session started.
pub struct OwnServers(pub Box<Serves>);

type Serves = dyn Fn(&Session, u16) -> BoxFuture<'static, bool> + Send + Sync;

/// Whether it is this machine or on its link, where an allowed name may not lead.
pub fn is_local_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => it.is_loopback() || it.is_link_local() || it.is_unspecified(),
        IpAddr::V6(it) => it.is_loopback() || it.is_unicast_link_local() || it.is_unspecified(),
    }
}

/// `HOST` or `HOST:PORT`, in one spelling. As a pattern, no port means any, and `*.` any subdomain.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct Host {
    name: String,
    port: Option<u16>,
}

impl Host {
    /// `name` may be an address. Every way to write this machine becomes `localhost`.
    pub fn new(name: &str, port: Option<u16>) -> Self {
        let address = name.trim_matches(['[', ']']).parse().map(|it: IpAddr| it.to_canonical());
        let name = match address {
            Ok(address) if address.is_loopback() || address.is_unspecified() => "localhost".into(),
            Ok(IpAddr::V6(address)) => format!("[{address}]"),
            Ok(address) => address.to_string(),
            Err(_) => name.trim_end_matches('.').to_ascii_lowercase(),
        };
        Self { name, port }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let is_named = match self.name.strip_prefix('*') {
            Some(domain) => other.name.ends_with(domain) && other.name.parse::<IpAddr>().is_err(),
            None => self.name == other.name,
        };
        is_named && self.port.is_none_or(|port| other.port == Some(port))
    }

    /// The port, if it is one of this machine.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.name == "localhost")
    }

    pub fn is_ssh_agent(&self) -> bool {
        self.name == SSH_AGENT && self.port.is_none()
    }

    /// What a lasting answer about it covers.
    pub fn rule(&self) -> Rule {
        match self.port == Some(443) && REGISTRIES.contains(&&*self.name) {
            true => Rule::Registries,
            false => Rule::Host(self.to_string()),
        }
    }

    pub fn is_allowed_by(&self, rule: &Rule) -> bool {
        match rule {
            Rule::Host(pattern) => pattern.parse().is_ok_and(|it: Self| it.covers(self)),
            Rule::Registries => self.rule() == Rule::Registries,
            Rule::Prefix(_) | Rule::Command { .. } | Rule::Path(_) | Rule::Tool(_) => false,
        }
    }

    /// How a session records `--allow-host`: as an allowance that is tied to no workspace.
    pub fn allowing(&self) -> Event {
        let rule = Rule::Host(self.to_string());
        Event::ApprovalDecided(ApprovalDecided {
            id: format!("--allow-host {self}").into(),
            outcome: Decision::AllowedForSession,
            allowance: Some(Allowance { workspace: "".into(), grant: Grant::Network, rule }),
        })
    }

    /// The hosts that [`Self::allowing`] has recorded in this session.
    pub fn given_to(state: &SessionState) -> Vec<Self> {
        let given = state.approvals.for_session.iter();
        let given = given.filter(|it| it.workspace.as_os_str().is_empty());
        let host = |it: &Allowance| match &it.rule {
            Rule::Host(pattern) => pattern.parse().ok(),
            _ => None,
        };
        given.filter_map(host).collect()
    }

    /// What the model is told when there was nobody to ask about this host.
    pub fn unasked(&self) -> String {
        format!(
            "{self} was not reached: that needs the user's approval, and there is nobody to ask. \
             Tell the user that --allow-host {self} would allow it."
        )
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "{text:?} is not HOST or HOST:PORT, as in example.com, *.example.com or localhost:5432"
            )
        };
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| wrong())?)),
            None => (text, None),
        };
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_valid = match name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => address.parse::<IpAddr>().is_ok(),
            None => name
                .strip_prefix("*.")
                .unwrap_or(name)
                .trim_end_matches('.')
                .split('.')
                .all(is_label),
        };
        is_valid.then(|| Self::new(name, port)).ok_or_else(wrong)
    }
}

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_whole_labels_and_its_own_port() {
        for (pattern, host, covered) in [
            ("A.test.", "a.test:22", true),
            ("a.test:443", "a.test:80", false),
            ("a.test", "b.a.test:80", false),
            ("*.a.test", "c.b.a.test:80", true),
            ("*.a.test", "ba.test:80", false),
            ("*.a.test", "a.test:80", false),
            ("*.2.1", "192.0.2.1:80", false),
            ("127.0.0.1:5432", "[::1]:5432", true),
        ] {
            let [one, other] = [pattern, host].map(|it| it.parse::<Host>().unwrap());
            assert_eq!(one.covers(&other), covered, "{pattern} and {host}");
        }
    }

    #[test]
    fn one_answer_covers_the_registries_over_https_and_nothing_else() {
        let rule = Host::new("pypi.org", Some(443)).rule();
        let covered = |name, port| Host::new(name, Some(port)).is_allowed_by(&rule);
        assert!(covered("files.pythonhosted.org", 443) && covered("registry.npmjs.org", 443));
        assert!(!covered("pypi.org", 22) && !covered("a.test", 443));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in
            ["", "*", "https://a.test", "a.test/b", "a.test:", "a.test:99999", "a*.test", "::1"]
        {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }
}
