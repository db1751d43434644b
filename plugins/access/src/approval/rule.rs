//! Which rule to offer for a request, and whether an allowance covers one.

use std::path::Path;

use dsh_actors::seams::{Host, MCP_PREFIX};
use dsh_events::{Allowance, ApprovalAsked, Rule, Subject};

/// Programs whose second word says what they will do. For any other, such as `rm` or `python`, no
/// prefix is narrow enough to offer.
#[rustfmt::skip]
const WITH_SUBCOMMANDS: &[&str] = &[
    "apt", "apt-get", "brew", "bun", "bundle", "cargo", "composer", "conda", "deno", "docker",
    "dotnet", "gem", "gh", "git", "go", "gradle", "helm", "kubectl", "make", "mvn", "npm", "pip",
    "pip3", "pnpm", "podman", "poetry", "rustup", "terraform", "uv", "yarn",
];

/// Subcommands that run whatever follows them.
#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "api", "bisect", "compose", "config", "container", "dlx", "eval", "exec", "rebase", "run",
    "submodule", "tool", "x",
];

/// Options that make a command destroy what it would otherwise keep, or run another program.
#[rustfmt::skip]
const DRASTIC: &[&str] = &[
    "--force-with-lease", "--force-if-includes", "--force-reinstall", "--delete", "--mirror",
    "--prune", "--hard", "--exec", "--receive-pack", "--upload-pack",
];

/// Whether these arguments ask for more than a yes to the plain command meant.
fn is_drastic(program: &str, arguments: &[String]) -> bool {
    arguments.iter().any(|word| {
        let option = word.split('=').next().unwrap_or_default();
        // Git takes any start of an option for the whole of it.
        let is_long = option.len() > 2 && DRASTIC.iter().any(|it| it.starts_with(option));
        let is_short =
            !word.starts_with("--") && word.starts_with('-') && word.contains(['f', 'd', 'D']);
        is_long || program == "git" && (is_short || word.starts_with(['+', ':']))
    })
}

pub fn offered(tool: &str, subject: &Subject, cwd: &Path, workspace: &Path) -> Rule {
    let text = match subject {
        Subject::Host(host) => {
            return host.parse().map_or(Rule::Host(host.clone()), |it: Host| it.rule());
        }
        _ if tool.starts_with(MCP_PREFIX) => return Rule::Tool(tool.into()),
        Subject::Path(path) => return Rule::Path(path.clone()),
        Subject::Command(text) => text,
    };
    let is_subcommand = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
            && !LAUNCHERS.contains(&word)
    };
    match words(text).unwrap_or_default().as_slice() {
        [program, subcommand, rest @ ..]
            if WITH_SUBCOMMANDS.contains(&program.as_str())
                && is_subcommand(subcommand)
                && !is_drastic(program, rest)
                && cwd.starts_with(workspace) =>
        {
            Rule::Prefix(vec![program.clone(), subcommand.clone()])
        }
        _ => Rule::Command { text: text.clone(), cwd: cwd.into() },
    }
}

pub fn covers(allowance: &Allowance, asked: &ApprovalAsked, workspace: &Path) -> bool {
    let matches = match (&allowance.rule, &asked.subject) {
        (rule, Subject::Host(host)) => host.parse().is_ok_and(|it: Host| it.is_allowed_by(rule)),
        (Rule::Prefix(prefix), Subject::Command(command)) => {
            !prefix.is_empty()
                && asked.cwd.starts_with(workspace)
                && words(command).is_some_and(|words| {
                    words
                        .strip_prefix(&prefix[..])
                        .is_some_and(|rest| !is_drastic(&prefix[0], rest))
                })
        }
        (Rule::Command { text, cwd }, Subject::Command(command)) => {
            text == command && *cwd == asked.cwd
        }
        (Rule::Tool(name), _) => name.starts_with(MCP_PREFIX) && *name == asked.tool_name,
        (Rule::Path(root), Subject::Path(path)) => root.is_absolute() && path.starts_with(root),
        _ => false,
    };
    allowance.workspace == workspace && allowance.grant == asked.wanted && matches
}

/// The arguments of a command that does nothing but run one program on literal words. It accepts
/// what is known to be plain, rather than refusing what is known to be special.
fn words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in command.trim_matches([' ', '\n']).chars() {
        match (quote, c) {
            (_, c) if c.is_control() => return None,
            (Some(open), c) if c == open => quote = None,
            (Some('"'), '$' | '`' | '\\' | '!') => return None,
            (Some(_), c) => word.get_or_insert_default().push(c),
            (None, '\'' | '"') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, ' ') => words.extend(word.take()),
            (None, c) if c.is_alphanumeric() || "-_./:=@%+,^".contains(c) => {
                word.get_or_insert_default().push(c);
            }
            (None, _) => return None,
        }
    }
    words.extend(word);
    (quote.is_none() && !words.first()?.contains('=')).then_some(words)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use dsh_events::Grant;

    use super::*;

    fn asked(subject: Subject, cwd: &str, wanted: Grant) -> ApprovalAsked {
        let (id, tool_name, call_id) = Default::default();
        let cwd = cwd.into();
        ApprovalAsked { id, tool_name, call_id, wanted, subject, cwd, reason: None, rule: None }
    }

    /// Whether allowing `first` the network in /w lets `second` have it in `cwd`.
    fn rides(first: &str, second: &str, cwd: &str) -> bool {
        let workspace = Path::new("/w");
        let rule = offered("bash", &Subject::Command(first.into()), workspace, workspace);
        let allowance = Allowance { workspace: workspace.into(), grant: Grant::Network, rule };
        covers(&allowance, &asked(Subject::Command(second.into()), cwd, Grant::Network), workspace)
    }

    #[test]
    fn only_a_simple_command_rides_on_a_prefix() {
        for simple in ["git push", " git  push -u origin 'a; b' \"año 1\"\n", "'git' push x=1"] {
            assert!(rides("git push origin", simple, "/w/src"), "{simple}");
        }
        let tails = [
            "; id",
            " && id",
            " || id",
            " | sh",
            " & id",
            "\nid",
            "\rid",
            " > f",
            " < f",
            " 2>&1",
            " $(id)",
            " `id`",
            " \"$(id)\"",
            " \"`id`\"",
            " <(id)",
            " $X",
            " ${X:=y}",
            " $'a'",
            " \\\nid",
            " *",
            " {a,b}",
            " ~",
            " #",
            " 'a",
            " \"a\\\" ; id #\"",
            "y",
            "-all",
        ];
        let others = ["X=1 git push", "(git push)", "sudo git push", "./git push", "git pull", ""];
        let tailed = tails.map(|tail| format!("git push{tail}"));
        for command in tailed.iter().map(String::as_str).chain(others) {
            assert!(!rides("git push origin", command, "/w"), "{command}");
        }
        assert!(!rides("git push", "git push", "/elsewhere"));
    }

    #[test]
    fn a_drastic_option_rides_on_no_prefix_and_gives_none() {
        let options =
            ["--force", "-uf", "--force-with-lease=a", "--del a", "--mirror", "o +a", "o :a"];
        for command in options.map(|option| format!("git push {option}")) {
            assert!(!rides("git push", &command, "/w"), "{command}");
            assert!(rides(&command, &command, "/w") && !rides(&command, "git push", "/w"));
        }
        assert!(rides("git push", "git push -u --follow-tags origin a:b", "/w"));
        assert!(rides("npm install", "npm install -D a", "/w"));
    }

    #[test]
    fn a_command_with_no_narrow_prefix_covers_only_itself() {
        for command in ["rm build", "python x.py", "npm exec a", "git -C a push", "git push; id"] {
            assert!(rides(command, command, "/w"), "{command}");
            assert!(!rides(command, command, "/w/src"), "{command}");
            assert!(!rides(command, &format!("{command} more"), "/w"), "{command}");
        }
    }

    #[test]
    fn an_allowance_keeps_to_its_grant_its_path_and_its_workspace() {
        let rule = Rule::Path("/notes".into());
        let allowance = Allowance { workspace: "/w".into(), grant: Grant::WorkspaceWrite, rule };
        let check = |path: &str, wanted, workspace: &str| {
            covers(&allowance, &asked(Subject::Path(path.into()), "/w", wanted), workspace.as_ref())
        };
        assert!(check("/notes/a", Grant::WorkspaceWrite, "/w"));
        assert!(!check("/notes2", Grant::WorkspaceWrite, "/w"));
        assert!(!check("/notes/a", Grant::DangerFullAccess, "/w"));
        assert!(!check("/notes/a", Grant::WorkspaceWrite, "/other"));
    }

    #[test]
    fn bash_sees_the_same_words_in_whatever_counts_as_simple() {
        let alphabet: Vec<char> = "ab é  ''\"\"=-:%^,;&|$`\\!*~#(){}<>\n".chars().collect();
        let mut random = fastrand::Rng::with_seed(3);
        let (mut script, mut expected) = (String::new(), String::new());
        for _ in 0..20_000 {
            let tail = (0..random.usize(1..9)).map(|_| alphabet[random.usize(..alphabet.len())]);
            let command = format!("printf '[%s]' first {}", String::from_iter(tail));
            if let Some(words) = words(&command) {
                script += &format!("{command}\n");
                expected.extend(words[2..].iter().map(|word| format!("[{word}]")));
            }
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("script"), &script).unwrap();
        let output = Command::new("bash").arg("script").current_dir(&folder).output().unwrap();
        assert!(script.lines().count() > 1000);
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }
}
