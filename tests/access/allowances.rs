//! Answers that outlast a call: for the session, and always.

use std::os::unix::fs::PermissionsExt;

use super::{terminal::Terminal, *};

/// Makes a folder outside the workspace, so it works only with full access.
fn git_init(name: &str) -> Reply {
    asking(FULL, &format!("git init -q ../user/{name}"))
}

fn made(world: &World, name: &str) -> bool {
    world.exists(world.user.join(name))
}

fn save(world: &World, grant: &str, rule: Value) {
    let line = json!({"workspace": world.workspace, "grant": grant, "rule": rule});
    world.write(world.home.join("approvals.jsonl"), format!("\u{feff}\r\n{line}\r\nnot JSON"));
}

#[test]
fn a_session_allowance_survives_a_resume_and_stays_out_of_other_sessions() {
    let (world, model) = (World::new(), Model::playing([git_init("a"), git_init("b")]));
    let mut terminal = Terminal::start(&world, &model, &TASK);
    assert!(terminal.allow("s").contains("commands that start with \"git init\""));
    assert_eq!(terminal.finish(), Some(0));
    world.play(&["--session-id", &world.session()], [git_init("c")]);
    assert_eq!(outcomes(&world), ["allowed-for-session", "allowed-earlier", "allowed-earlier"]);
    world.play(&[], [git_init("d")]);
    assert_eq!(["a", "b", "c", "d"].map(|name| made(&world, name)), [true, true, true, false]);
}

#[test]
fn always_holds_in_later_sessions_of_this_workspace_until_its_line_is_deleted() {
    let (mut world, model) = (World::new(), Model::playing([git_init("a")]));
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.allow("a");
    assert_eq!(terminal.finish(), Some(0));
    let file = world.home.join("approvals.jsonl");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.play(&[], [git_init("b")]);

    let other = world.root.path().join("other");
    std::fs::create_dir(&other).unwrap();
    let first = std::mem::replace(&mut world.workspace, other);
    world.play(&[], [git_init("c")]);
    world.workspace = first;
    world.write(file, "");
    world.play(&[], [git_init("d")]);
    assert_eq!(["a", "b", "c", "d"].map(|name| made(&world, name)), [true, true, false, false]);
}

#[test]
fn a_compound_command_cannot_ride_on_an_allowed_prefix() {
    let world = World::new();
    save(&world, FULL, json!({"prefix": ["git", "init"]}));
    let riders = [
        "git init -q; touch ~/rode",
        "git init -q && touch ~/rode",
        "git init -q\ntouch ~/rode",
        "git init | tee ~/rode",
        "git init > ~/rode",
        "git init -q \"$(touch ~/rode)\"",
        "GIT_DIR=../user/rode git init -q",
    ];
    let model = Model::playing(
        riders.map(|rider| asking(FULL, rider)).into_iter().chain([git_init("plain")]),
    );
    world.run(&model, &TASK).fails(0, &["line 3 of", "approvals.jsonl"]);
    assert!(!made(&world, "rode") && made(&world, "plain"));
}

#[test]
fn a_path_allowance_covers_what_is_below_it_and_no_way_out() {
    let world = World::new();
    let notes = world.user.join("notes");
    world.write(notes.join("old"), "");
    std::os::unix::fs::symlink(&world.user, notes.join("up")).unwrap();
    save(&world, FULL, json!({"path": notes}));
    let paths = ["~/notes/a", "~/notes/../b", "~/notes/up/c", "~/notes2", "~/notes/none/../../d"];
    world.play(&[], paths.map(|path| writing(FULL, path)));
    let found = ["notes/a", "b", "c", "notes2", "d"].map(|name| made(&world, name));
    assert_eq!(found, [true, false, false, false, false]);
}

#[test]
fn the_agent_cannot_give_itself_an_allowance() {
    let world = World::new();
    let file = world.home.join("approvals.jsonl");
    let write = Reply::call("write", json!({"file_path": file, "content": "{}"}));
    world.play(&[], [bash(&format!("touch tried; echo '{{}}' > {}", file.display())), write]);
    assert!(world.exists("tried") && !file.exists());
}

#[test]
fn read_only_mode_is_opened_by_no_allowance_from_a_wider_mode() {
    let world = World::new();
    save(&world, FULL, json!({"prefix": ["git", "init"]}));
    world.play(&["--permission", "read-only"], [git_init("a")]);
    assert_eq!(outcomes(&world), ["unavailable"]);

    save(&world, "workspace-write", json!({"prefix": ["touch"]}));
    world.play(&["--permission", "read-only"], [asking("workspace-write", "touch allowed")]);
    assert!(world.exists("allowed") && !made(&world, "a"));
}

#[test]
fn no_allowance_counts_in_plan_mode() {
    let world = World::new();
    for grant in ["workspace-write", FULL, "network"] {
        save(&world, grant, json!({"prefix": ["touch"]}));
        let model = Model::playing([asking(grant, "touch planned")]);
        world.run(&model, &["headless", "/plan Think first"]).ok();
        assert!(!world.exists("planned") && !outcomes(&world).contains(&"allowed-earlier".into()));
    }
    assert_eq!(outcomes(&world), ["unavailable"]);
}

#[test]
fn an_allowance_for_git_push_does_not_cover_a_forced_one() {
    let world = World::new();
    let rule = json!({"prefix": ["git", "push"]});
    let allowed = json!({"workspace": world.workspace, "grant": "network", "rule": rule});
    world.write(world.home.join("approvals.jsonl"), allowed.to_string());
    let push = |command| {
        let call = json!({"command": command, "sandbox_permissions": "network", "justification": "Publish"});
        Reply::call("bash", call)
    };
    let results = world.play(&[], [push("git push"), push("git push --force")]);
    assert_has(&results[0], &["No configured push destination"]);
    assert_has(&results[1], &["nobody to ask"]);
}
