//! Reads git's configuration files, as far as the sandbox has to understand them.

/// Settings that `git init` and `git clone` write, or that people set next, and that run nothing.
#[rustfmt::skip]
const HARMLESS: &[(&str, &[&str])] = &[
    ("blame", &["ignorerevsfile"]),
    ("branch", &[
        "description", "gh-merge-base", "autosetupmerge", "autosetuprebase", "remote", "merge",
        "rebase", "pushremote", "vscode-merge-base",
    ]),
    ("color", &["ui"]),
    ("commit", &["gpgsign"]),
    ("core", &[
        "repositoryformatversion", "filemode", "bare", "logallrefupdates", "symlinks", "ignorecase",
        "precomposeunicode", "autocrlf", "eol", "sparsecheckout", "sparsecheckoutcone", "quotepath",
        "longpaths", "safecrlf", "whitespace", "untrackedcache",
    ]),
    ("diff", &["algorithm", "colormoved", "renames"]),
    ("extensions", &["objectformat", "refstorage", "worktreeconfig"]),
    ("fetch", &["prune"]),
    ("gc", &["auto"]),
    ("index", &["sparse"]),
    ("init", &["defaultbranch"]),
    ("lfs", &["repositoryformatversion", "access", "locksverify"]),
    ("merge", &["conflictstyle", "ff"]),
    ("pull", &["rebase", "ff"]),
    ("push", &["default", "autosetupremote", "followtags"]),
    ("rebase", &["autostash", "autosquash", "updaterefs"]),
    ("remote", &[
        "url", "pushurl", "fetch", "tagopt", "promisor", "partialclonefilter", "push", "prune",
        "pushdefault", "gh-resolved",
    ]),
    ("rerere", &["enabled", "autoupdate"]),
    ("submodule", &["active", "url"]),
    ("user", &["name", "email"]),
];

#[derive(PartialEq)]
enum Line<'a> {
    /// A blank line, a comment or a plain section header.
    Structure,
    Setting {
        section: String,
        key: String,
        value: &'a str,
    },
    /// Something that git might read otherwise than this does, or a line in such a section.
    Doubtful,
}

impl Line<'_> {
    fn is_harmless(&self) -> bool {
        match self {
            Self::Structure => true,
            Self::Doubtful => false,
            Self::Setting { section, key, .. } => {
                HARMLESS.iter().any(|(name, keys)| name == section && keys.contains(&key.as_str()))
            }
        }
    }
}

fn lines(text: &str) -> impl Iterator<Item = (&str, Line<'_>)> {
    let mut section: Option<String> = None;
    text.trim_start_matches('\u{feff}').lines().map(move |whole| {
        let line = whole.trim_ascii();
        let parsed = if line.is_empty() || line.starts_with(['#', ';']) {
            Line::Structure
        } else if let Some(header) = line.strip_prefix('[') {
            let plain = header.strip_suffix(']').filter(|header| !header.contains([']', '\\']));
            section = plain.and_then(|it| it.split([' ', '.']).next()).map(str::to_lowercase);
            if section.is_some() { Line::Structure } else { Line::Doubtful }
        } else if let Some(section) = section.clone().filter(|_| !line.ends_with('\\')) {
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            let value = value.trim().trim_matches('"');
            Line::Setting { section, key: key.trim().to_ascii_lowercase(), value }
        } else {
            Line::Doubtful
        };
        (whole, parsed)
    })
}

/// Returns the values of `key` in every section of that name. Give both names in lower case.
pub fn values<'a>(text: &'a str, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    lines(text).filter_map(move |(_, line)| match line {
        Line::Setting { section: s, key: k, value } if s == section && k == key => Some(value),
        _ => None,
    })
}

/// Returns `text` with only the settings that are known to be harmless, or `None` if it has no
/// others.
pub fn without_commands(text: &str) -> Option<String> {
    let (kept, dropped): (Vec<_>, Vec<_>) = lines(text).partition(|(_, line)| line.is_harmless());
    (!dropped.is_empty()).then(|| kept.into_iter().flat_map(|(line, _)| [line, "\n"]).collect())
}

/// Drops each line that `new` adds to `old` and that is not known to be harmless. It returns what
/// is left, and the names of the dropped settings.
pub fn harmless_change(old: &str, new: &str) -> (String, Vec<String>) {
    let known: Vec<_> = lines(old).map(|(_, line)| line).collect();
    let (kept, dropped): (Vec<_>, Vec<_>) =
        lines(new).partition(|(_, line)| line.is_harmless() || known.contains(line));
    let name = |(_, line)| match line {
        Line::Setting { section, key, .. } => Some(format!("{section}.{key}")),
        _ => None,
    };
    (
        kept.into_iter().flat_map(|(line, _)| [line, "\n"]).collect(),
        dropped.into_iter().filter_map(name).collect(),
    )
}

/// Whether two versions of a file differ only in settings known to be harmless.
pub fn run_the_same(old: &str, new: &str) -> bool {
    let risky = |text| lines(text).filter(|(_, line)| !line.is_harmless()).collect::<Vec<_>>();
    let old = risky(old);
    old == risky(new) && old.iter().all(|(_, line)| *line != Line::Doubtful)
}

/// Returns `new` with the `core.filemode` of `old`. `git init` finds that setting by changing the
/// config's mode, which goes wrong when the config is a link.
pub fn with_file_mode_of(old: &[u8], new: &[u8]) -> Vec<u8> {
    let is_mode = |line: &&[u8]| line.trim_ascii().to_ascii_lowercase().starts_with(b"filemode");
    let kept =
        old.split_inclusive(|byte| *byte == b'\n').rfind(is_mode).filter(|it| it.ends_with(b"\n"));
    let lines = new.split_inclusive(|byte| *byte == b'\n');
    lines
        .flat_map(|line| if is_mode(&line) { kept.unwrap_or_default() } else { line })
        .copied()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLONED: &str = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = /srv/a b.git\n";

    #[test]
    fn a_fresh_clone_is_left_alone() {
        assert_eq!(without_commands(CLONED), None);
    }

    #[test]
    fn settings_that_run_programs_are_dropped_however_they_are_spelt() {
        for (added, left) in [
            ("[Core]\n\tFSMonitor = run\n", "[Core]\n"),
            ("[core] fsmonitor = run\n\tbare = true\n", ""),
            ("[user]\nname = a\\\n[core]\npager = run\n", "[user]\n[core]\n"),
            ("[include]\r\npath = other\r\n", "[include]\n"),
        ] {
            let cleaned = without_commands(&format!("{CLONED}{added}"));
            assert_eq!(cleaned, Some(format!("{CLONED}{left}")));
        }
    }

    #[test]
    fn values_are_found_in_a_file_with_a_bom_and_crlf() {
        let text = "\u{feff}[core]\r\n\thooksPath = \"my hooks\"\r\n";
        assert_eq!(values(text, "core", "hookspath").collect::<Vec<_>>(), ["my hooks"]);
    }
}
