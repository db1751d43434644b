//! All that the pages show and no test runs.

use super::*;

/// How such lines start. One that is a `dsh` command still goes through the real parser.
const COMMANDS: &[&str] = &[
    // These need a person at a terminal or a browser.
    "dsh\n",
    "dsh \"",
    "dsh --patch hello/try.yml\n",
    "dsh --remote devbox",
    "dsh replay -i",
    "dsh web",
    "ssh -L",
    "curl ",
    // These build dsh, or change the machine.
    "npm ",
    "DSH_WEB_APP=",
    "cp examples/dsh-resume.service",
    "systemctl ",
    "loginctl ",
    "journalctl ",
    // This needs Docker and a real key.
    "PYTHONPATH=python harbor ",
    "pip install ",
    // These need a bucket. The tests in tests/bucket run their like.
    "dsh --store ",
];

/// Fragments of other programs, by page and language.
const FRAGMENTS: &[(&str, &str)] = &[
    ("docs/architecture.md", "rust"),
    ("docs/configuration.md", "rust"),
    ("docs/editors.md", "js"),
    ("docs/editors.md", "lua"),
    ("docs/fleets.md", "bash"),
    ("docs/fleets.md", "yaml"),
    // python/tests runs these.
    ("docs/python.md", "py"),
];

fn starts(command: &str, start: &str) -> bool {
    format!("{command}\n").starts_with(start)
}

fn is_of(page: &Page, block: &Block, (path, info): &(&str, &str)) -> bool {
    page.path.ends_with(path) && block.info == *info
}

pub fn has_command(command: &str) -> bool {
    COMMANDS.iter().any(|start| starts(command, start))
}

pub fn has_block(page: &Page, block: &Block) -> bool {
    FRAGMENTS.iter().any(|fragment| is_of(page, block, fragment))
}

#[test]
fn nothing_is_excused_that_no_page_shows() {
    let pages = pages();
    for start in COMMANDS {
        assert!(pages.iter().flat_map(Page::commands).any(|it| starts(it, start)), "{start:?}");
    }
    for fragment in FRAGMENTS {
        let shows = |page: &Page| page.blocks.iter().any(|block| is_of(page, block, fragment));
        assert!(pages.iter().any(shows), "{fragment:?}");
    }
}
