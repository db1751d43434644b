//! What `glob` and `grep` find, and how much of it they show.

use std::time::{Duration, SystemTime};

use super::*;

/// The files are a second apart in age, the first the newest.
fn project(paths: &[&str]) -> World {
    let world = World::new();
    for (age, path) in (0..).zip(paths) {
        let file = fs::File::open(world.write(path, "hay\nneedle\n")).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    world.write(".gitignore", "built/\n");
    world
}

#[test]
fn glob_matches_names_at_any_depth_and_paths_from_the_top() {
    let world =
        project(&["src/z.rs", "a.rs", "src/deep/b.rs", "built/c.rs", ".ci/d.rs", ".git/e.rs"]);
    let absolute = format!("{}/src/*.rs", world.workspace.display());
    let patterns = ["*.rs", "src/**/*.{rs,c}", "*/*.rs", "./*.rs", &absolute, "no/*.rs", "[a"];
    let inside = Reply::call("glob", json!({"pattern": "*.rs", "path": "src/deep"}));
    let results = world.play(&[], patterns.map(glob).into_iter().chain([inside]));
    assert_eq!(results[0], "src/z.rs\na.rs\nsrc/deep/b.rs\n.ci/d.rs");
    assert_eq!(results[1], "src/z.rs\nsrc/deep/b.rs");
    assert_eq!(results[2], "src/z.rs\n.ci/d.rs");
    assert_eq!(results[3..6], ["a.rs", "src/z.rs", "No files match."]);
    has(&results[6], "unclosed character class");
    assert_eq!(results[7], "src/deep/b.rs");
}

#[test]
fn grep_skips_what_git_ignores_unless_it_is_named() {
    let world = project(&["b.c", "a.rs", "built/c.rs", ".ci/d.rs", ".git/e.rs"]);
    let with = |key: &str, value| Reply::call("grep", json!({"pattern": "needle", key: value}));
    let results = world.play(
        &[],
        [
            grep("(?i)NEED"),
            with("include", "*.{c,h}"),
            with("path", "built"),
            with("path", "built/c.rs"),
            with("path", "absent"),
            with("include", "*.c,*.h"),
            with("colour", "c"),
            grep("needle("),
        ],
    );
    assert_eq!(results[0], ".ci/d.rs\n  2: needle\na.rs\n  2: needle\nb.c\n  2: needle");
    assert_eq!(
        results[1..4],
        ["b.c", "built/c.rs", "built/c.rs"].map(|it| format!("{it}\n  2: needle"))
    );
    let errors = ["does not exist", "use braces", "no field colour", "unclosed group"];
    results[4..].iter().zip(errors).for_each(|(result, error)| has(result, error));
}

#[test]
fn grep_finds_the_same_in_every_form_of_a_file() {
    let world = World::new();
    let files = forms("start\nel año\n");
    files.iter().for_each(|(name, content)| drop(world.write(name, content)));
    let results = world.play(&[], ["^start$", "año$", "^el"].map(grep));
    for (result, line) in results.iter().zip(["1: start", "2: el año", "2: el año"]) {
        files
            .iter()
            .for_each(|(name, _)| has(&format!("{result}\n"), &format!("{name}\n  {line}\n")));
    }
}

#[test]
fn results_past_the_limit_can_be_read_from_a_spill() {
    let world = World::new();
    (0..130).for_each(|n| drop(world.write(format!("f{n:03}.txt"), "needle\nneedle\n")));
    let model = Model::start(|request| match &request.results()[..] {
        [] => glob("*.txt"),
        [_] => grep("needle"),
        [_, last] => read(last.rsplit(' ').next().unwrap().trim_end_matches(')')),
        _ => Reply::say("done"),
    });
    world.run(&model, &["headless", "Search"]).ok();
    let results = model.requests().last().unwrap().results();
    assert_eq!(results[0].lines().count(), 101);
    has(&results[0], "(100 of 130 files. All are in ");
    has(&results[1], "f124.txt\n  1: needle\n  2: needle\n(250 of 260 matches. All are in ");
    assert!(results[2].ends_with("388: f129.txt\n389:   1: needle\n390:   2: needle"));
}

#[test]
fn grep_shows_a_match_far_into_a_long_line_and_no_part_of_a_key() {
    let world = World::new();
    let filler = "é".repeat(20_000);
    let lines =
        (180..205).map(|gap| format!("{filler}{API_KEY}{}needle{filler}\n", "-".repeat(gap)));
    world.write("a.min.js", lines.take(22).collect::<String>());
    let result = world.play(&[], [grep("needle")]).remove(0);
    assert_eq!(result.matches("-needleé").count(), 22);
    assert_eq!(result.matches(": [line cut] …").count(), 22);
    assert!(!result.contains(&API_KEY[API_KEY.len() - 4..]) && !result.contains('Ã'), "{result}");
}

#[test]
fn glob_shows_ignored_files_when_asked_or_when_nothing_else_matches() {
    let world = project(&["a.py", "built/b.py", "built/c.o", ".venv/d.py"]);
    world.write(".venv/.gitignore", "*\n");
    let all = Reply::call("glob", json!({"pattern": "*.py", "ignored": true}));
    let results = world.play(&[], [glob("**/*.py"), all, glob("*.o"), glob("built/*.py")]);
    let only_ignored = "(Only git-ignored files match.)\nbuilt/c.o";
    assert_eq!(results, ["a.py", "a.py\nbuilt/b.py\n.venv/d.py", only_ignored, "built/b.py"]);
}

#[test]
fn grep_gives_context_files_counts_and_matches_across_lines() {
    let world = project(&["built/c"]);
    world.write("a", "1\n2\nNeedle(\r\n  x)\n5\nneedle\n");
    world.write("b", "needle\n");
    let cases = [
        (json!({"pattern": "Needle", "context": 1}), "a\n  2- 2\n  3: Needle(\n  4-   x)"),
        (
            json!({"pattern": "Needle", "-B": 2, "-A": 0, "-n": true}),
            "a\n  1- 1\n  2- 2\n  3: Needle(",
        ),
        (json!({"pattern": "needle", "output_mode": "files_with_matches"}), "a\nb"),
        (json!({"pattern": "needle", "output_mode": "count", "-i": true}), "a: 2\nb: 1"),
        (json!({"pattern": r"Needle\(.*?\)", "multiline": true}), "a\n  3: Needle(\n  4:   x)"),
        (json!({"pattern": "hay", "ignored": true, "glob": "c"}), "built/c\n  1: hay"),
    ];
    let first = json!({"pattern": "needle", "head_limit": 1});
    let calls = cases.iter().map(|case| case.0.clone()).chain([first]);
    let results = world.play(&[], calls.map(|call| Reply::call("grep", call)));
    assert_eq!(results[..6], cases.map(|case| case.1));
    assert!(results[6].starts_with("a\n  6: needle\n(1 of 2 matches."), "{}", results[6]);
}

#[test]
fn a_language_selects_its_files() {
    let world = World::new();
    ["a.py", "deep/b.pyi", "c.rs"].iter().for_each(|name| drop(world.write(name, "word")));
    let of = |language| {
        let arguments =
            json!({"pattern": "word", "type": language, "output_mode": "files_with_matches"});
        Reply::call("grep", arguments)
    };
    let results = world.play(&[], ["py", "rust", "klingon"].map(of));
    assert_eq!([results[0].trim(), results[1].trim()], ["a.py\ndeep/b.pyi", "c.rs"]);
    has(&results[2], "no type \"klingon\"");
}
