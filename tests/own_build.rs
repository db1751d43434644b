//! Runs the programs in `examples/`. Cargo builds those for a whole `cargo test`, and not for one
//! with `--test`, so this is apart from the other tests.

#![cfg(test)]

use std::{fs, path::Path, process::Command};

use serde_json::json;

/// What the example prints to stdout, with this patch.
fn run(home: &Path, patch: &str, args: &[&str]) -> String {
    run_example("own-dsh", home, patch, args)
}

fn run_example(name: &str, home: &Path, patch: &str, args: &[&str]) -> String {
    fs::write(home.join("cordis.patch.yml"), patch).unwrap();
    let workspace = home.join("workspace");
    fs::create_dir_all(&workspace).unwrap();
    let mut command =
        Command::new(Path::new(env!("CARGO_BIN_EXE_dsh")).with_file_name("examples").join(name));
    command.env_clear().env("HOME", home).env("DSH_HOME", home).current_dir(workspace);
    let ended = command.args(args).output().expect("first run: cargo build --examples");
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
fn its_tool_gets_a_row_and_the_shipped_loop_calls_it() {
    let home = tempfile::tempdir().unwrap();
    let call = json!({"name": "count_words", "arguments": {"text": "one two three"}});
    let config = json!({"models": {"m": [{"calls": [call]}, {"text": "Counted."}]}});
    let patch = json!([{"id": "llm-scripted", "disabled": false, "config": config}]).to_string();
    let lines = run(home.path(), &patch, &["headless", "--json", "--model", "scripted/m", "Count"]);
    assert!(lines.contains(r#""result":"3""#) && lines.contains("Counted."), "{lines}");
}

#[test]
fn one_row_swaps_the_loop_for_its_own() {
    let (home, patch) = (tempfile::tempdir().unwrap(), "- {id: agent-loop, use: echo-loop}");
    assert_eq!(run(home.path(), patch, &["headless", "hello"]), "You said: hello\n");
    let replayed = run(home.path(), "", &["replay", "--json"]);
    assert!(replayed.contains("turn/end") && !replayed.contains("request/"), "{replayed}");
}

#[test]
fn a_program_embeds_an_agent_with_a_tool_of_its_own() {
    let home = tempfile::tempdir().unwrap();
    let call = json!({"name": "price", "arguments": {"item": "tea"}});
    let config = json!({"models": {"m": [{"calls": [call]}, {"text": "It is $2.50."}]}});
    let patch = json!([{"id": "llm-scripted", "disabled": false, "config": config},
                       {"id": "agent-loop", "config": {"model": "scripted/m"}}]);
    let said = run_example("embedded", home.path(), &patch.to_string(), &[]);
    assert_eq!(said, "Some(Completed): It is $2.50.\n");
    assert!(run(home.path(), "", &["replay", "--json"]).contains(r#""text":"250""#));
}
