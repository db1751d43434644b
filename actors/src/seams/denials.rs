//! Decides what a policy refuses, and words each refusal for the model.

use std::path::{Path, PathBuf};

use dsh_events::{SandboxMode, ToolCode};

use super::{PathAccess, PathRule, Policy, without_dots};
use crate::tool::ToolError;

/// How much of the end of a command's output is searched for a denial.
const SEARCHED_LINES: usize = 200;
/// How programs report a refused write, in lower case.
const WRITE_ERRORS: &[&str] = &["read-only file system", "erofs", "resource busy", "ebusy"];
const ACCESS_ERRORS: &[&str] = &["permission denied", "operation not permitted", "eacces", "eperm"];
/// What is left when a connection cannot even be asked for, as with UDP.
const NETWORK_ERRORS: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "could not resolve",
    "couldn't resolve",
    "unable to resolve",
    "name resolution",
    "name or service not known",
    "failed to lookup address",
    "eai_again",
    "getaddrinfo enotfound",
];

impl Policy {
    /// `path` is absolute, with its links resolved.
    pub fn check_read(&self, path: &Path) -> Result<(), ToolError> {
        self.read_denial(path)
            .map_or(Ok(()), |why| Err(ToolError::new(ToolCode::SANDBOX_DENIED, why)))
    }

    /// `path` is absolute, with its links resolved. It need not exist.
    pub fn check_write(&self, path: &Path) -> Result<(), ToolError> {
        self.write_denial(path)
            .map_or(Ok(()), |why| Err(ToolError::new(ToolCode::SANDBOX_DENIED, why)))
    }

    /// If the output of a command that failed in `cwd` looks like a denial: what was denied, and
    /// how to ask for it.
    pub fn explain_failure(&self, output: &str, cwd: &Path) -> Option<String> {
        if !self.is_confined() {
            return None;
        }
        let mut vague = None;
        for line in output.lines().rev().take(SEARCHED_LINES) {
            let lower = line.to_ascii_lowercase();
            let says = |errors: &[&str]| errors.iter().any(|error| lower.contains(error));
            let refused = says(WRITE_ERRORS) || says(ACCESS_ERRORS);
            if says(ACCESS_ERRORS) && says(&["socket", ".sock"]) {
                return Some(self.denial("use a socket outside the sandbox", FULL));
            }
            if refused || lower.contains("no such file") {
                let named = paths_in(line, cwd).find_map(|path| {
                    // A stand-in for the home lies there, with links to the real one.
                    let linked = path.starts_with(&self.scratch).then(|| path.canonicalize().ok());
                    let path = linked.flatten().unwrap_or(path);
                    self.read_denial(&path).or_else(|| refused.then(|| self.write_denial(&path))?)
                });
                if named.is_some() {
                    return named;
                }
            }
            if !self.network && says(NETWORK_ERRORS) {
                return Some(self.denial("reach the network in that way", "network"));
            }
            if says(&WRITE_ERRORS[..2]) {
                let wider = if self.mode == SandboxMode::ReadOnly { WRITE } else { FULL };
                vague = Some(self.denial("write there", wider));
            }
        }
        vague
    }

    fn read_denial(&self, path: &Path) -> Option<String> {
        // A file tool runs inside the harness, whose own environment and memory hold its keys.
        let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        let private =
            process.is_some_and(|id| id.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        let hidden = self.access(path) == PathAccess::Hide;
        (self.is_confined() && (hidden || private)).then(|| {
            self.denial(&format!("read {}, which may hold credentials", path.display()), FULL)
        })
    }

    fn write_denial(&self, path: &Path) -> Option<String> {
        let shown = path.display();
        let access = self.access(path);
        // A file in the place of a folder such as `.git` could point anywhere.
        let leads_to_guarded = || {
            let beneath = |rule: &PathRule| rule.access.is_guarded() && rule.path.starts_with(path);
            self.rules.iter().any(beneath) && !path.is_dir()
        };
        let ordinary = path.starts_with(&self.workspace) || path.starts_with("/tmp");
        let (what, wider) = match access {
            _ if !self.is_confined() => return None,
            PathAccess::Write if !leads_to_guarded() && !is_run_by_git(path) => return None,
            PathAccess::Read if self.mode == SandboxMode::ReadOnly && ordinary => {
                (format!("write {shown}"), WRITE)
            }
            PathAccess::Read => (format!("write {shown}, which is outside the workspace"), FULL),
            _ => (format!("write {shown}, which programs outside the sandbox rely on"), FULL),
        };
        Some(self.denial(&what, wider))
    }

    fn access(&self, path: &Path) -> PathAccess {
        PathRule::governing(&self.rules, path).map_or(PathAccess::Read, |rule| rule.access)
    }

    fn denial(&self, what: &str, wider: &str) -> String {
        format!(
            "{} mode may not {what}. If the task needs it, ask the user: use a tool that takes \
             sandbox_permissions, with \"{wider}\" and a justification.",
            self.mode.name()
        )
    }
}

/// True of any repository's hooks and config, even where no rule foresaw one.
fn is_run_by_git(path: &Path) -> bool {
    let parts = [".git/hooks", ".git/config", ".git/config.worktree", ".git/commondir"];
    path.ancestors().any(|step| parts.iter().any(|part| step.ends_with(part)))
}

const WRITE: &str = "workspace-write";
const FULL: &str = "danger-full-access";

/// What an error message may be naming: quoted text, fields between colons, then single words.
fn paths_in<'a>(line: &'a str, cwd: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    // The first field names the program.
    let rest = line.split_once(": ").map_or(line, |(_, rest)| rest);
    let fields = rest.split(": ").filter(|field| field.starts_with('/') || !field.contains(' '));
    let words = rest.split([' ', '(', ')', ',']).map(|word| word.trim_end_matches(':'));
    let names = quoted.chain(fields).chain(words.filter(|word| word.contains('/')));
    names
        .filter(|name| !name.is_empty() && !name.contains("://"))
        .map(move |name| without_dots(&cwd.join(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy() -> Policy {
        let rules = [
            ("/home/u/.ssh", PathAccess::Hide),
            ("/w", PathAccess::Write),
            ("/w/.git/config", PathAccess::Protect),
        ];
        Policy {
            mode: SandboxMode::WorkspaceWrite,
            network: false,
            rules: rules.map(|(path, access)| PathRule { path: path.into(), access }).into(),
            ..Policy::unconfined("/w".into())
        }
    }

    #[test]
    fn a_rule_covers_whole_names_only() {
        assert!(policy().check_write(Path::new("/w/.git/config-notes")).is_ok());
        assert!(policy().check_write(Path::new("/w2/a")).is_err());
        assert!(policy().check_read(Path::new("/home/u/.ssh-notes")).is_ok());
    }

    #[test]
    fn a_missing_folder_above_a_protected_path_cannot_be_made_a_file() {
        assert!(policy().check_write(Path::new("/w/.git")).is_err());
    }

    #[test]
    fn denials_are_recognised_as_programs_word_them() {
        for (output, named) in [
            ("touch: cannot touch '../é b': Read-only file system", "write /é b,"),
            ("bash: line 1: /opt/a b: Read-only file system", "write /opt/a b,"),
            ("OSError: [Errno 30] Read-only file system: '/opt/x'", "write /opt/x,"),
            ("npm error EROFS: read-only file system, mkdir '/usr/lib/x'", "write /usr/lib/x,"),
            ("error: could not write config file .git/config: Device or resource busy", "config,"),
            ("cat: /home/u/.ssh/id: No such file or directory", "read /home/u/.ssh/id,"),
            ("Caused by:\n  Read-only file system (os error 30)", "write there"),
            ("curl: (6) Could not resolve host: example.invalid", "\"network\""),
            ("dial unix /run/x.sock: connect: permission denied", "socket outside"),
        ] {
            let said = policy().explain_failure(output, Path::new("/w")).unwrap_or_default();
            assert!(
                said.contains(named) && said.contains("sandbox_permissions"),
                "{output}: {said}"
            );
        }
    }

    #[test]
    fn ordinary_failures_are_not_blamed_on_the_sandbox() {
        for output in [
            "cat: /etc/nothing: No such file or directory",
            "bash: line 1: ./run.sh: Permission denied",
            "/usr/bin/bash: line 1: ./run.sh: Permission denied",
            "test result: FAILED. 1 failed; see /opt/report",
        ] {
            assert_eq!(policy().explain_failure(output, Path::new("/w")), None, "{output}");
        }
    }
}
