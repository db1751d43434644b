//! AGENTS.md and its like.

use super::*;

#[test]
fn files_load_from_the_home_and_from_the_root_down_to_the_workspace() {
    let mut world = World::new();
    world.write("../AGENTS.md", "OUTSIDE");
    world.write(world.home.join("AGENTS.md"), "GLOBAL");
    world.write("AGENTS.md", "ROOT");
    link(&world, "CLAUDE.md", "AGENTS.md");
    world.write("CLAUDE.local.md", "LOCAL");
    world.write("my app/CLAUDE.md", "APP");
    world.write("my app/AGENTS.md", " \n");
    world.write("my app/deep/AGENTS.md", "DEEP");
    let root = world.workspace.display().to_string();
    world.workspace.push("my app");

    let text = told(&world, "The task");
    in_order(&text, &["GLOBAL", "ROOT", "LOCAL", "APP", "The task"]);
    lacks(&text, &["OUTSIDE", "DEEP"]);
    let twin = format!("{root}/CLAUDE.md skipped: it is the same as {root}/AGENTS.md");
    let replay = world.dsh(&["replay"]).ok();
    in_order(&replay, &["instructions CLAUDE.md loaded", &twin, "AGENTS.md skipped: it is empty"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "# Règles\n\nUse `café`.\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = World::new();
    let texts = [clean.as_bytes(), windows.as_bytes(), &utf16].map(|bytes| {
        world.write("AGENTS.md", bytes);
        told(&world, "Go")
    });
    assert!(texts[0].contains(clean) && texts.iter().all(|text| *text == texts[0]), "{texts:?}");
}

#[test]
fn a_subfolder_speaks_once_when_a_file_tool_reaches_it() {
    let world = World::new();
    for (path, text) in [
        ("a/AGENTS.md", "OUTER"),
        ("a/b/CLAUDE.md", "INNER"),
        ("a/b/x.txt", "x"),
        ("c/AGENTS.md", "UNREACHED"),
        ("node_modules/d/CLAUDE.md", "FOREIGN"),
        ("node_modules/d/x.js", "x"),
    ] {
        world.write(path, text);
    }
    let model =
        Model::playing([read("a/b/x.txt"), read("node_modules/d/x.js"), write("a/y.md", "y")]);
    world.run(&model, &["headless", "Go"]).ok();
    let requests = model.requests();
    assert_eq!(ours(&requests[0].user_text()), "Go");
    in_order(&requests[1].user_text(), &["OUTER", "INNER"]);
    assert_eq!(requests[3].user_text(), requests[1].user_text());
    let foreign = "node_modules/d/CLAUDE.md skipped: it belongs to a dependency";
    assert_eq!(
        ledger(&world, "instructions"),
        ["a/AGENTS.md loaded", "a/b/CLAUDE.md loaded", foreign]
    );
}

#[test]
fn changes_are_appended_and_nothing_sent_is_edited() {
    let world = World::new();
    world.write("AGENTS.md", "FIRST");
    let model = Model::playing([
        bash("echo SECOND > AGENTS.md"),
        write("new/CLAUDE.md", "THIRD"),
        bash("rm AGENTS.md"),
    ]);
    world.run(&model, &["headless", "Go"]).ok();
    let requests = model.requests();
    assert!(requests.windows(2).all(|pair| pair[1].items.starts_with(&pair[0].items)));
    let news = ["FIRST", "SECOND", "THIRD", "AGENTS.md no longer applies"];
    for (step, request) in requests.iter().enumerate() {
        in_order(&request.user_text(), &news[..=step]);
        lacks(&request.user_text(), &news[step + 1..]);
    }
    assert_eq!(ledger(&world, "instructions").last().unwrap(), "AGENTS.md removed");
}

#[test]
fn a_resume_adds_only_what_changed_meanwhile() {
    let world = World::new();
    world.write("AGENTS.md", "KEPT");
    world.write("a/AGENTS.md", "OLD");
    world.write("a/x.txt", "x");
    let before = last_request(&world, &["headless", "Go"], [read("a/x.txt")]).user_text();
    world.write("AGENTS.md", "KEPT\n");
    assert_eq!(told_on_resume(&world, "Again"), format!("{before}\nAgain"));
    assert_eq!(ledger(&world, "instructions").len(), 2);

    world.write("a/AGENTS.md", "NEW");
    in_order(&told_on_resume(&world, "Once more"), &["KEPT", "OLD", "Again", "NEW", "Once more"]);
}

#[test]
fn a_change_during_a_crash_is_seen_in_the_same_turn() {
    let world = World::new();
    world.write("AGENTS.md", "OLD");
    let model = Model::playing([Reply::say("…").then_hang()]);
    let running = world.start(&model, &["headless", "Go"]);
    model.wait_for_requests(1);
    running.kill();
    world.write("AGENTS.md", "NEW");
    in_order(&last_request(&world, &["resume"], []).user_text(), &["OLD", "Go", "NEW"]);
}

#[test]
fn a_link_pulls_in_no_secret_even_under_full_access() {
    let world = World::new();
    link(&world, "AGENTS.md", world.write(world.user.join(".ssh/notes.md"), SECRET));
    link(&world, "CLAUDE.md", world.write("settings.ini", SECRET));
    link(&world, "AGENTS.local.md", "gone.md");
    link(&world, "CLAUDE.local.md", world.write(world.user.join("dotfiles/mine.md"), "MINE"));
    link(&world, ".claude/skills/a/SKILL.md", world.write(world.user.join(".aws/a.md"), SECRET));
    link(&world, ".agents/skills", world.user.join(".ssh"));
    link(&world, "key", world.write(world.user.join(".ssh/id_test"), SECRET));
    link(&world, "readme", world.write(".env", SECRET));
    for mode in ["workspace-write", "danger-full-access"] {
        let model = Model::playing([]);
        let ended = world.run(&model, &["headless", "--permission", mode, "/a @key @readme"]);
        ended.fails(0, &["AGENTS.md skipped: it leads to a file that the sandbox hides"]);
        ended.fails(0, &["CLAUDE.md skipped: it is a link to another kind", "leads nowhere"]);
        assert!(model.requests()[0].user_said("MINE"));
        lacks(&world.dsh(&["replay", "--json"]).ok(), &[SECRET]);
    }
}

#[test]
fn files_past_the_budget_are_cut_and_the_user_is_told() {
    let world = World::new();
    world.patch("- {id: agent-instructions, config: {maxBytes: 30}}");
    world.write(world.home.join("AGENTS.md"), "GLOBAL");
    world.write("AGENTS.md", "FITS é\nDOES NOT FIT AT ALL");
    world.write("CLAUDE.md", "SPECIFIC</instructions>");
    world.write("AGENTS.local.md", "HUGE ".repeat(300_000));
    let model = Model::playing([]);
    let ended = world.run(&model, &["headless", "Go"]);
    ended.fails(0, &["AGENTS.md cut: only 7 of its 27 bytes fit", "larger than 1 MiB"]);
    let text = model.requests()[0].user_text();
    in_order(&text, &["FITS é\n</instructions>\nThat is not all", "SPECIFIC<\\/instructions>"]);
    lacks(&text, &["GLOBAL", "DOES NOT", "HUGE"]);
}
