//! `apply_patch`, which OpenAI's models get in place of `edit` and `write`.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::model::Dialect;

const GPT: [&str; 2] = ["--model", "openai/gpt-6-luna"];

fn patch(body: &str) -> Reply {
    Reply::freeform_call("apply_patch", &format!("*** Begin Patch\n{body}\n*** End Patch\n"))
}

fn run(world: &World, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Request {
    let model = Model::playing(replies).speaking(Dialect::OpenAi);
    let mut command = world.command(&[args, &GPT].concat());
    Running::start(command.env("OPENAI_BASE_URL", model.url()).env("OPENAI_API_KEY", API_KEY))
        .wait()
        .ok();
    model.requests().pop().unwrap()
}

fn play(world: &World, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    run(world, &["headless", "Change it"], replies).results()
}

#[test]
fn one_patch_adds_changes_moves_and_deletes_files_and_each_change_is_recorded() {
    let world = World::new();
    world.write("a.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    world.write("it's old", "gone");
    let script = world.write("run", "echo 1\n");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let body = "*** Update File: a.txt\n@@\n one\n-two\n+2\n three\n\n*** Add File: new/b.txt\n+b\n+\n\
                *** Delete File: it's old\n*** Update File: run\n*** Move to: bin/run\n@@\n-echo 1\n+echo 2";
    let last = run(&world, &["headless", "Go"], [patch(body).with_reasoning("hm")]);
    let report = "Updated a.txt.\nCreated new/b.txt.\nDeleted it's old.\nUpdated run.\nMoved run to bin/run.";
    assert_eq!(last.results(), [report]);
    assert_eq!(world.read("a.txt"), "\u{feff}one\r\n2\r\nthree\r\n");
    assert_eq!([world.read("new/b.txt"), world.read("bin/run")], ["b\n\n", "echo 2\n"]);
    assert!(!world.exists("it's old") && !world.exists("run"));
    assert_eq!(
        world.workspace.join("bin/run").metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );

    let tools = last.json["tools"].as_array().unwrap();
    assert_eq!(tools.iter().find(|it| it["name"] == "apply_patch").unwrap()["type"], "custom");
    assert!(!last.tools().iter().any(|name| name == "edit" || name == "write"));
    let events = world.events();
    let changed = |it: &&&Value| it["data"]["changes"].as_array().is_some_and(|it| !it.is_empty());
    let snapshots: Vec<_> =
        events.iter().filter(|it| it["type"].as_str().unwrap().contains("snapshot")).collect();
    assert_eq!(snapshots.iter().filter(changed).count(), 5, "{snapshots:?}");
    world.dsh(&["replay", "--verify"]).ok();
    world.dsh(&["replay", "--rerun"]).ok();
}

#[test]
fn hunks_go_where_their_context_and_their_order_say() {
    let twins = "fn a\n  x\nfn b\n  x\n";
    let cases = [
        (twins, "@@ fn b\n-  x\n+  y", "fn a\n  x\nfn b\n  y\n"),
        (twins, "@@\n-  x\n+  1\n@@\n-  x\n+  2", "fn a\n  1\nfn b\n  2\n"),
        (twins, "@@\n-  x\n+  z\n*** End of File", "fn a\n  x\nfn b\n  z\n"),
        (twins, "@@ fn a\n+  w", "fn a\n  w\n  x\nfn b\n  x\n"),
        ("1\n2\n3\n", "@@\n-3\n+c\n@@\n-1\n+a", "a\n2\nc\n"),
        ("1  \n\n2", "@@ -1,3 +1,3 @@\n 1\n\n-2\n+é", "1  \n\né"),
        ("x\nx\nx\n", "@@\n+x", "x\nx\nx\nx\n"),
        ("", "@@\n+first", "first\n"),
        ("only\n", "@@\n-only", ""),
    ];
    let world = World::new();
    let replies = cases.iter().enumerate().map(|(n, (before, hunks, _))| {
        world.write(format!("f{n}"), before);
        patch(&format!("*** Update File: f{n}\n{hunks}"))
    });
    let results = play(&world, replies.collect::<Vec<_>>());
    for (n, (_, hunks, after)) in cases.iter().enumerate() {
        assert_eq!(world.read(format!("f{n}")), *after, "{hunks}: {}", results[n]);
    }
}

#[test]
fn a_patch_with_any_fault_changes_no_file() {
    let world = World::new();
    world.write("a", "x\ny\nx\n");
    let faults = [
        ("*** Update File: a\n@@\n-z\n+w", "is not in the file"),
        ("*** Update File: a\n@@\n-x\n+w", "at line 1 and at line 3"),
        ("*** Update File: a\n@@\ny", "must start with a space"),
        ("*** Add File: a\n+all new", "you have not read it"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Update File: a\n*** Move to: b", "b exists already"),
    ];
    let replies = faults.iter().map(|(body, _)| patch(&format!("*** Add File: b\n+b\n{body}")));
    let cut = Reply::freeform_call("apply_patch", "*** Begin Patch\n*** Add File: b\n+b");
    let results = play(&world, replies.chain([cut]));
    results.iter().zip(faults).for_each(|(result, (_, words))| has(result, words));
    has(&results[6], "ends with *** End Patch");
    assert!(!world.exists("b") && world.read("a") == "x\ny\nx\n");
}

#[test]
fn a_key_between_two_hunks_stays_in_the_file() {
    let world = World::new();
    world.write("a", format!("one\n\n{API_KEY}\n\ntwo\n"));
    play(&world, [patch("*** Update File: a\n@@\n-one\n+1\n@@\n-two\n+2")]);
    assert_eq!(world.read("a"), format!("1\n\n{API_KEY}\n\n2\n"));
}

#[test]
fn hooks_presets_and_permissions_hold_for_each_file_of_a_patch() {
    let world = World::new();
    let guard =
        json!({"type": "command", "command": "! grep -q /locked || { echo no-way >&2; exit 2; }"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [guard]}]}});
    world.write(world.home.join("hooks.json"), hooks.to_string());
    let three = || patch("*** Add File: a\n+a\n*** Add File: locked\n+b\n*** Add File: c\n+c");
    run(&world, &["headless", "--permission", "read-only", "Go"], [three()]);
    assert_eq!(of_type(&world.events(), "approval/asked").len(), 1);
    world.write(world.home.join("presets/reader.yml"), "without: [write]");
    let last = run(&world, &["headless", "--preset", "reader", "Go"], [three()]);
    has(&last.results()[0], "there is no tool");
    assert!(!world.exists("a"));

    assert_has(&play(&world, [three()])[0], &["stopped at locked", "Created a.", "no-way"]);
    assert!(world.exists("a") && !world.exists("locked") && !world.exists("c"));
}

#[test]
fn an_interrupted_patch_goes_on_with_the_files_that_it_had_not_reached() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| drop(world.write(name, "x\n")));
    play(&world, [patch("*** Update File: a\n@@\n+more\n*** Update File: b\n@@\n+more")]);
    let at = of_type(&world.events(), "tool/result")[0]["seq"].to_string();
    let fork = world.dsh(&["fork", "--at", &at]).ok();
    world.write("b", "x\n");
    assert_eq!(run(&world, &["resume", fork.trim()], []).results(), ["Updated a.\nUpdated b."]);
    assert_eq!([world.read("a"), world.read("b")], ["x\nmore\n", "x\nmore\n"]);
}

#[test]
fn any_model_can_be_given_the_tool_and_no_other_has_it() {
    let world = World::new();
    let input = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch";
    let call = || [Reply::call("apply_patch", json!({"patch": input}))];
    has(&world.play(&[], call())[0], "there is no tool");
    world.patch("- {id: llm-deepseek, config: {tools: [apply_patch]}}");
    assert_eq!(world.play(&[], call()), ["Created a."]);
    world.patch("- {id: llm-deepseek, config: {tools: [aply_patch]}}");
    world.run(&Model::playing([]), &["headless", "Go"]).fails(1, &["aply_patch"]);
}

#[test]
fn a_hunk_never_lands_where_it_was_not_meant() {
    let world = World::new();
    let text = "def run_all():\n    r\ndef run(x):\n    r\ndef g():\n    b\n";
    world.write("a.txt", text);
    world.write("western.txt", b"caf\xe9 au lait\n");
    let update = |hunks: &str| patch(&format!("*** Update File: a.txt\n{hunks}"));
    let results = play(
        &world,
        [
            update("@@ def g():\n-    r\n+    R"),
            update("@@\n-    r\n+    R\n@@\n-    b\n+    B"),
            update("@@\n-    b\n+    B\n*** Update File: western.txt\n@@\n+日本"),
            update("@@ def run\n-    r\n+    R"),
        ],
    );
    assert_has(&results[0], &["not after its @@ line"]);
    assert_has(&results[1], &["fits at line 2 and at line 4"]);
    assert_has(&results[2], &["no file was changed"]);
    assert_eq!(world.read("a.txt"), text.replace("(x):\n    r", "(x):\n    R"));
}

fn cell(id: &str, source: &str) -> Value {
    let outputs =
        [json!({"output_type": "stream", "name": "stdout", "text": format!("said {id}")})];
    json!({"cell_type": "code", "id": id, "metadata": {}, "source": source, "outputs": outputs})
}

fn cells_of(world: &World) -> Vec<Value> {
    serde_json::from_str::<Value>(&world.read("n.ipynb")).unwrap()["cells"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_patch_changes_whole_lines_of_a_notebook_or_nothing() {
    let world = World::new();
    world.write(
        "n.ipynb",
        json!({"cells": [cell("one", "a = 1\nmax = 10"), cell("two", "b = 2")]}).to_string(),
    );
    let update = |hunks: &str| patch(&format!("*** Update File: n.ipynb\n{hunks}"));
    let results = play(
        &world,
        [
            update("@@\n-a = 1\n+a = 0\n@@\n-x = 1\n+x = 5"),
            update("@@\n-max = 10\n+max = 11\n@@\n b = 2\n+c = 3"),
        ],
    );
    assert_has(&results[0], &["no file was changed"]);
    assert_eq!(cells_of(&world), [cell("one", "a = 1\nmax = 11"), cell("two", "b = 2\nc = 3")]);
}

#[test]
fn a_cell_can_be_quoted_as_it_was_shown_and_keeps_its_outputs_when_it_is_renumbered() {
    let world = World::new();
    world.write(
        "n.ipynb",
        json!({"cells": [cell("one", "a = 1"), cell("two", "b = 2")]}).to_string(),
    );
    let edit = |old: &str, new: &str| {
        Reply::call("edit", json!({"file_path": "n.ipynb", "old_string": old, "new_string": new}))
    };
    let results = world.play(
        &[],
        [
            read("n.ipynb"),
            edit("said two", "other"),
            edit("b = 2", "b = 2\n--- output ---\nmade up"),
            edit("b = 2", "b = 2\n--- cell 3, python ---\nc"),
            edit("--- cell 2, code ---", "--- cell 2, code ---\nnew\n--- cell 3, code ---"),
            edit("--- cell 1, code ---\na = 1\n--- output ---\nsaid one\n", ""),
        ],
    );
    for (result, why) in
        results[1..].iter().zip(["only in an output", "leave them out", "is no heading"])
    {
        assert_has(result, &[why]);
    }
    let cells = cells_of(&world);
    assert_eq!(
        (&cells[0]["source"], &cells[0]["outputs"]),
        (&json!(["new"]), &json!([])),
        "{results:?}"
    );
    assert_eq!(cells[1..], [cell("two", "b = 2")]);
}
