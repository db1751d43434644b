//! Whose each change is, when several are at work in one folder.

use super::*;

/// A command that runs until the test lets it end, which is after the time for a brief one.
fn long(first: &str) -> Reply {
    bash(&format!("{first}; touch started; sleep 2; until [ -e ../go ]; do sleep 0.01; done"))
}

#[test]
fn during_a_long_command_another_sessions_change_is_its_own_and_a_persons_is_marked_and_kept() {
    let world = World::new();
    world.write("yours", "old");
    let model = Model::playing([long("touch mine")]);
    let run = world.start(&model, &["headless", "Work"]);
    world.wait_for_file("started");
    let first = world.session();
    world.play(&[], [write("theirs", "x")]);
    let second = world.session();
    world.write("yours", "edited by hand");
    world.write("../go", "");
    run.wait().ok();

    let marks = [
        &format!("theirs  (changed by session {second})"),
        "yours  (changed perhaps by someone else)",
        "  delete     mine\n",
    ];
    world.dsh(&["rewind", &first, "--to", "0"]).fails(1, &marks);
    assert!(!world.dsh(&["changes", &first]).ok().contains("theirs"));
    world
        .dsh(&["rewind", &first, "--to", "0", "--yes", "--keep-others"])
        .fails(0, &["kept, as changed"]);
    assert!(!world.exists("mine") && world.exists("theirs"));
    assert_eq!(world.read("yours"), "edited by hand");
}

#[test]
fn a_session_that_is_at_work_in_the_folder_is_named_and_the_user_chooses() {
    let world = World::new();
    world.play(&[], [bash("touch a")]);
    let (first, model) =
        (world.session(), Model::playing([bash("touch b"), Reply::say("…").then_hang()]));
    let _run = world.start(&model, &["headless", "Work"]);
    model.wait_for_requests(2);
    let second = world.session();
    let named = format!("session {second} is at work in this folder");
    world.dsh(&["rewind", &first, "--to", "0", "--yes"]).fails(1, &[&named, "--force"]);
    assert!(world.exists("a") && world.exists("b"));
    world.dsh(&["undo", &first, "--yes", "--force"]).fails(0, &[&named]);
    assert!(!world.exists("a") && world.exists("b"));
}

#[test]
fn from_a_file_that_both_changed_only_the_agents_lines_go() {
    let world = World::new();
    let text =
        |first: &str, middle: &str, last: &str| format!("{first}\r\n2\r\n{middle}\r\n4\r\n{last}");
    world.write("both", text("1", "3", "5"));
    world.write("clash", "old\n");
    world.play(&[], [bash("sed -i s/1/agent/ both; echo agent > clash")]);
    world.write("both", text("agent", "user", "5"));
    world.write("clash", "user\n");
    world.run(&Model::playing([bash("sed -i s/5/again/ both")]), &["resume", "Go on"]).ok();
    let patch = world.dsh(&["changes"]).ok();
    assert!(
        patch.contains("+agent\r") && patch.contains("+again") && !patch.contains("+user"),
        "{patch}"
    );

    world.dsh(&["rewind", "--to", "0"]).fails(1, &["both  (both changed it"]);
    let ended = world.dsh(&["rewind", "--to", "0", "--yes", "--keep-others"]);
    ended.fails(0, &["only the agent's lines go", "cannot be parted: clash"]);
    assert_eq!(
        [world.read("both"), world.read("clash")],
        [text("1", "user", "5"), "user\n".into()]
    );
}

#[test]
fn a_subagents_change_shows_at_its_own_call_though_a_sibling_saw_it_first() {
    let world = World::new();
    world.write("code", "good\n");
    let workspace = world.workspace.clone();
    let child = |name| ("subagent", json!({"description": name, "prompt": format!("task:{name}")}));
    let model = Model::start(move |request| {
        let broken = workspace.join("code");
        match (
            request.user_text().rsplit_once("task:").unwrap().1.get(..4).unwrap(),
            request.results().len(),
        ) {
            ("root", 0) => bash("true"),
            ("root", 1) => Reply::calls([child("harm"), child("note")]),
            ("root", 3) => bash("echo innocent"),
            ("harm", 0) => bash("sed -i s/good/bad/ code; until [ -e notes ]; do sleep 0.01; done"),
            ("note", 0) => write("notes", "x\n").then_wait(move || {
                wait_until("it is broken", || {
                    fs::read_to_string(&broken).is_ok_and(|it| it == "bad\n")
                })
            }),
            _ => Reply::say("done"),
        }
    });
    world.run(&model, &["headless", "task:root"]).ok();
    let replay = |member: &str| world.dsh(&["replay", &(world.session() + member)]).ok();
    let (root, harm, note) = (replay(""), replay(".1"), replay(".2"));
    assert!(harm.contains("+bad") && !harm.contains("+x"), "{harm}");
    assert!(!note.contains("+bad") && note.contains("changed, by subagent 1"), "{note}");
    assert!(!root.contains("+bad") && root.contains("changed, by subagent 1"), "{root}");
    assert_has(&world.dsh(&["replay", "--file", "code"]).ok(), &["sed -i", ".1"]);
    let found = world.dsh(&["bisect", "--json", "--", "grep", "good", "code"]).ok();
    assert_eq!(found.parse::<Value>().unwrap()["session"], world.session() + ".1");
}

#[test]
fn a_runs_files_are_the_same_in_a_comparison_whatever_happens_to_the_folder_later() {
    let world = World::new();
    world.play(&[], [bash("echo a > a"), bash("echo b > b")]);
    let (parent, at) = (world.session(), step_ends(&world).remove(0));
    let fork = world.dsh(&["fork", "--at", &at]).ok();
    world.run(&Model::playing([]), &["resume", fork.trim()]).ok();
    let files = || {
        let compared: Value =
            world.dsh(&["diff", &parent, fork.trim(), "--json"]).ok().parse().unwrap();
        ["a", "b"].map(|side| compared[side]["files"].clone())
    };
    let expected = [json!({"a": "added", "b": "added"}), json!({"a": "added"})];
    assert_eq!(files(), expected);
    world.write("mine", "x");
    let told = rewind(&world, &parent, "0");
    assert_eq!(files(), expected);
    undo(&world, &told);
    assert_eq!(files(), expected);
}
