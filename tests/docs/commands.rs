//! Runs each page's commands in order, in one shell.

use std::{collections::BTreeSet, fs::File};

use super::*;

/// What the pages call the reader's session.
const SESSION: &str = "7f3a";

/// The line as it is run, if it is.
fn to_run(line: &str) -> Option<String> {
    let first = line.split(' ').next().unwrap();
    if first.starts_with("scripts/") || first.starts_with(".ci/") {
        assert!(repository().join(first).is_file(), "there is no {first}");
        return None;
    }
    if unattended::has_command(line) {
        // The flag stops dsh once the whole line is parsed.
        return line.strip_prefix("dsh").map(|rest| format!("dsh --dump-config{rest} >/dev/null"));
    }
    let is_known = ["dsh", "export", "git"].contains(&first) || first.contains('=');
    assert!(is_known, "{line:?} is not run by any test; see tests/docs/unattended.rs");
    Some(line.into())
}

/// Returns what the commands printed.
fn follow(page: &Page, reader: &Reader) -> String {
    let world = &reader.world;
    for block in &page.blocks {
        block.file().map(|file| world.write(file, &block.text));
    }
    let lines: Vec<_> = page.commands().into_iter().filter_map(to_run).collect();
    let mut script = reader.adapt(&lines.join("\n"));
    if script.contains(SESSION) {
        script = script.replace(SESSION, &world.session());
    }
    let typed = File::open(world.write("../typed", format!("{API_KEY}\n"))).unwrap();
    let mut shell = world.program("bash");
    let ended = Running::start(shell.args(["-exo", "pipefail", "-c", &script]).stdin(typed)).wait();
    assert_eq!(ended.code, 0, "{}:\n{}", page.path.display(), ended.stderr);
    ended.stdout
}

#[test]
fn the_commands_of_every_page_succeed() {
    let mut pages = pages();
    pages.retain(|page| page.commands().into_iter().filter_map(to_run).count() > 0);
    check_each(&pages, |page| {
        let reader = Reader::new().with_history();
        let shown = follow(page, &reader);
        if page.path.ends_with("debugging.md") {
            check_guide(&reader.world, &shown);
        }
    });
}

/// It finds the bad step, and ends with a run that passes.
fn check_guide(world: &World, shown: &str) {
    assert_has(shown, &["first fails", "round it up", "The runs part", "no difference"]);
    assert_eq!([world.read("../retry/price.sh"), world.read("price.sh")], ["echo 10\n"; 2]);
    assert!(world.exists("../retry/b.txt") && world.exists("../good.dsh"));
}

#[test]
fn a_command_that_a_sentence_names_exists_with_its_flags() {
    let (world, pages) = (World::new(), pages());
    let spans = pages.iter().flat_map(|page| &page.spans);
    let named: BTreeSet<_> = spans.filter_map(|span| span.strip_prefix("dsh ")).collect();
    check_each(&Vec::from_iter(named), |span| {
        let words: Vec<_> = span.split([' ', '[', ']', '=']).collect();
        let mut asking = vec!["help"];
        let mut help = world.dsh(&asking).ok();
        for word in words.iter().take_while(|word| word.starts_with(char::is_lowercase)) {
            if help.contains("\nCommands:") {
                asking.push(word);
                help = world.dsh(&asking).ok();
            }
        }
        for flag in words.iter().filter(|word| word.starts_with("--")) {
            assert!(help.contains(flag), "\"dsh {span}\": there is no {flag}");
        }
    });
}
