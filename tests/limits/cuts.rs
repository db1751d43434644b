//! What the model, a plugin or the user is shown ends at its limit.

use super::*;
use crate::{
    tui::screen::Screen,
    userland::{module, running},
};

/// A letter of two bytes, which none of dsh's own texts has.
pub const LETTER: &str = "ж";

/// What the first request of a task tells the model, and what the user is told.
fn told(world: &World, task: &str) -> (String, String) {
    let model = Model::playing([]);
    let ended = world.run(&model, &["headless", task]);
    ended.fails(0, &[]);
    (model.requests()[0].user_text(), ended.stderr)
}

fn add_skill(world: &World, folder: &str, description: &str) {
    let text = format!("---\ndescription: {description}\n---\nText");
    world.write(format!(".dsh/skills/{folder}/SKILL.md"), text);
}

/// Checks that the letters fill the limit, less the two that the cut may split.
#[track_caller]
fn assert_fills(text: &str, bytes: usize) {
    let kept = text.matches(LETTER).count() * LETTER.len();
    assert!((bytes - 4..=bytes).contains(&kept), "{kept} bytes are kept of {bytes}");
}

#[test]
fn instructions_are_imported_only_so_deep() {
    let (world, levels) = (World::new(), limit("Nested imports"));
    world.write("AGENTS.md", "@1.md");
    for level in 1..=levels + 1 {
        world.write(format!("{level}.md"), format!("LEVEL {level} @{}.md", level + 1));
    }
    assert_eq!(told(&world, "Go").0.matches("LEVEL").count(), levels);
}

#[test]
fn skills_are_looked_for_only_so_deep_and_a_long_description_is_cut() {
    let (world, [_, levels]) = (World::new(), limits("Folders searched for skills"));
    let characters = limit("A skill's description");
    add_skill(&world, &("d/".repeat(levels - 1) + "near"), "NEAR");
    add_skill(&world, &("d/".repeat(levels) + "far"), "TOO FAR");
    add_skill(&world, "wordy", &LETTER.repeat(characters + 1));
    let (text, _) = told(&world, "Go");
    assert!(text.contains("NEAR") && !text.contains("TOO FAR"), "{text}");
    assert_eq!(text.matches(LETTER).count(), characters);
}

#[test]
fn of_very_many_skills_the_later_are_only_named_and_the_last_is_not_found() {
    let (world, folders) = (World::new(), limit("Folders searched for skills"));
    // The folder that holds them counts too.
    (0..folders).for_each(|n| add_skill(&world, &format!("s{n:04}"), &LETTER.repeat(50)));
    let (text, notices) = told(&world, "Go");
    assert_has(&notices, &[&format!("only its first {folders} folders")]);
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with("- s0")).collect();
    let described = lines.iter().filter(|line| line.contains(LETTER)).count();
    assert_eq!(lines.len(), folders - 1);
    assert_eq!(described, limit("The list of skills").div_ceil(lines[0].len() + 1));
}

#[test]
fn a_reference_to_a_wide_file_or_a_full_folder_is_cut() {
    let (world, [_, bytes, entries]) = (World::new(), limits("One `@` reference"));
    (0..=entries).for_each(|n| drop(world.write(format!("many/{n}"), "")));
    world.write("wide.txt", (LETTER.repeat(500) + "\n").repeat(bytes / 1000 + 10));
    let (text, notices) = told(&world, "@many @wide.txt");
    assert_has(&text, &[&format!("only {entries} of its {} entries", entries + 1)]);
    assert_has(&notices, &["many cut", "wide.txt cut"]);
    assert!(text.matches(LETTER).count() * LETTER.len() < bytes + 1000);
}

#[test]
fn read_and_grep_cut_a_long_line() {
    let (world, bytes) = (World::new(), limit("A line that `read`"));
    world.write("a", "x".repeat(bytes + 1));
    let results = world.play(&[], [read("a"), Reply::call("grep", json!({"pattern": "x"}))]);
    let cut = format!(" {}… [line cut]", "x".repeat(bytes));
    assert!(results[0].ends_with(&cut) && results[1].ends_with(&cut), "{results:?}");
}

#[test]
fn a_search_that_finds_too_much_stops_early() {
    let world = World::new();
    world.write("a", ("x".repeat(999) + "\n").repeat(limit("All results of") / 1000 + 1));
    assert_has(&call(&world, "grep", json!({"pattern": "x"})), &["stopped early"]);
}

#[test]
fn the_read_past_the_limit_starts_once_another_has_ended() {
    let (world, most) = (World::new(), limit("Reads and searches at once"));
    world.write("a", "x");
    let calls = (0..=most).map(|n| ("read", json!({"file_path": "a", "limit": n + 1})));
    assert_eq!(world.play(&[], [Reply::calls(calls)]).len(), most + 1);
    let events = world.events();
    let seq = |kind, place: usize| of_type(&events, kind)[place]["seq"].as_u64().unwrap();
    assert!(seq("tool/call", most) > seq("tool/result", 0));
}

#[test]
fn session_search_gives_only_so_many_matches() {
    let (world, most) = (World::new(), limit("`session_search`"));
    let step = |n| Reply::call("glob", json!({"pattern": format!("a{n}")})).with_text("needle");
    for _ in 0..3 {
        world.play(&[], (0..=most / 3).map(step));
    }
    let found = call(&world, "session_search", json!({"query": "needle"}));
    assert_eq!(found.matches("\nevent ").count(), most, "{found}");
}

#[test]
fn a_scripts_long_result_is_cut() {
    let bytes = limit("A script's result");
    let code = json!({"code": format!("return '{LETTER}'.repeat({bytes})")});
    let results = World::new().play(&["--preset", "code"], [Reply::call("run_code", code)]);
    assert_fills(&results[0], bytes);
}

#[test]
fn a_hooks_long_text_is_cut() {
    let (world, bytes) = (World::new(), limit("A text that a hook"));
    world.write("said", LETTER.repeat(bytes));
    let group = json!({"hooks": [{"type": "command", "command": "cat said"}]});
    let hooks = json!({"hooks": {"UserPromptSubmit": [group]}});
    world.write(world.home.join("hooks.json"), hooks.to_string());
    assert_fills(&told(&world, "Go").0, bytes);
}

#[test]
fn the_long_output_of_the_users_own_command_is_cut() {
    let (world, model) = (World::new(), Model::playing([]));
    let bytes = limit("The output of your own");
    world.write("said", (LETTER.repeat(50) + "\n").repeat(bytes / 50));
    let mut screen = Screen::open(&world, &model, &[]);
    screen.send("!cat said; exit 2").until("[exit code: 2]").send("Why?").until_said("done");
    let text = model.requests()[0].user_text();
    assert_has(&text, &["[… cut …]"]);
    assert!(text.matches(LETTER).count() * LETTER.len() <= bytes);
}

#[test]
fn a_plugin_hears_only_the_start_of_a_huge_raw_answer() {
    let setup = "dsh.wire(({ answer }, ctx) =>
        answer.cut && ctx.files.write('heard', `${answer.text.length}`), { answer: true });";
    let world = running(&module("conversation: true, write: ['.']", setup));
    let bytes = limit("A raw answer");
    // An answer that holds only a comment is asked for again.
    let comment = Reply::raw(padded(":", bytes - 1) + "\n\n");
    world.play(&[], [comment, bash("until [ -s heard ]; do sleep 0.02; done")]);
    assert_eq!(world.read("heard"), bytes.to_string());
}

#[test]
fn a_large_files_change_is_named_and_not_shown() {
    let (world, bytes) = (World::new(), limit("A file whose diff"));
    world.play(&[], [bash(&format!("yes | head -c {} > big", bytes + 1))]);
    let shown = world.dsh(&["replay", "--file", "big"]).ok();
    assert_has(&shown, &["added big", "Binary or long"]);
    assert!(!shown.contains("+y"), "{shown:.500}");
}

#[test]
fn json_output_cuts_a_long_string_and_a_long_line_but_not_the_answer() {
    let (world, [string, line]) = (World::new(), limits("Output of `headless --json`"));
    let parts = vec!["x".repeat(string); line / string];
    let answer = "y".repeat(line + 1);
    let model =
        Model::playing([Reply::call("nonesuch", json!({"parts": parts})), Reply::say(&answer)]);
    let printed = world.run(&model, &["headless", "--json", "Go"]).ok();
    let lines: Vec<Value> = printed.lines().map(|it| it.parse().unwrap()).collect();
    let [asked, text, last] = ["tool_call", "text", "final"].map(|it| of_type(&lines, it)[0]);
    assert!(asked["truncated"] == true && asked["input"].is_null(), "{asked}");
    assert!(text["truncated"] == true && text["text"] == answer[..string]);
    assert!(last["text"] == answer);
}
