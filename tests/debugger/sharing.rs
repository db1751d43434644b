//! `dsh export` and `dsh import`.

use super::*;
use crate::support::model::Kind;

const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\xff\0\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0\x3b";

fn export(world: &World, flags: &[&str]) -> String {
    let path = world.root.path().join(format!("{}.dsh", flags.len())).display().to_string();
    world.dsh(&[&["export", "-o", &path], flags].concat()).ok();
    path
}

fn unpacked(path: &str) -> String {
    String::from_utf8_lossy(&zstd::decode_all(&std::fs::read(path).unwrap()[..]).unwrap()).into()
}

fn import_text(world: &World, text: &str) -> Ended {
    world.write("edited.dsh", zstd::encode_all(text.as_bytes(), 1).unwrap());
    world.dsh(&["import", "edited.dsh"])
}

fn journals(world: &World) -> usize {
    std::fs::read_dir(world.home.join("journals")).map_or(0, Iterator::count)
}

#[test]
fn a_tree_with_an_image_opens_whole_elsewhere_and_only_once() {
    let (here, there) = (World::new(), World::new());
    here.write("a.gif", GIF);
    here.run(&family(), &["headless", "Do the task"]).ok();
    let look = Model::playing([Reply::call("read_image", json!({"file_path": "a.gif"}))]);
    here.run(&look, &["resume", "look at it"]).ok();
    let archive = export(&here, &[]);
    let id = id_from(&there, &["import", &archive]);
    assert_eq!((id_from(&there, &["import", &archive]), journals(&there)), (id.clone(), 1));
    assert_eq!(there.dsh(&["replay", &id, "--verify"]).ok().lines().count(), 3);

    let model = Model::playing([]);
    there.run(&model, &["resume", &id, "go on", "--cwd", "."]).ok();
    assert_eq!(model.requests()[0].texts(Kind::Image), look.requests()[1].texts(Kind::Image));
    let lines = here.dsh(&["export", "--format", "jsonl"]).ok();
    let session = |line| serde_json::from_str::<Value>(line).unwrap()["session"].to_string();
    assert_eq!(lines.lines().map(session).collect::<std::collections::HashSet<_>>().len(), 3);
}

#[test]
fn snapshots_go_in_only_when_asked() {
    let (here, there) = (World::new(), World::new());
    here.write("private.txt", "private-words");
    here.play(&[], [write("a.txt", "one")]);
    let (without, with) = (export(&here, &[]), export(&here, &["--files"]));
    assert!(!unpacked(&without).contains("private-words"));
    let id = id_from(&there, &["import", &without]);
    there.dsh(&["replay", &id, "--rerun"]).fails(1, &["--files"]);
    assert_eq!(id_from(&there, &["import", &with]), id);
    there.dsh(&["fork", &id, "--at", "turn:1", "--into", "copy"]).ok();
    assert_eq!(
        (there.read("copy/private.txt"), there.read("copy/a.txt")),
        ("private-words".into(), "one".into())
    );
}

#[test]
fn an_import_brings_no_permission_and_no_workspace_not_even_in_a_fork() {
    let (here, there) = (World::new(), World::new());
    here.play(&["--permission", "danger-full-access", "--allow-network"], [write("a.txt", "one")]);
    let id = id_from(&there, &["import", &export(&here, &["--files"])]);
    let fork = id_from(&there, &["fork", &id, "--at", "turn:1"]);
    let outside = there.root.path().join("outside");
    let model = Model::playing([write(outside.to_str().unwrap(), "x")]);
    for session in [&id, &fork] {
        there.run(&model, &["resume", session, "go on"]).fails(1, &["--cwd"]);
        assert_eq!(there.dsh(&["rewind", session, "--to", "1", "--yes"]).code, 1);
    }
    there.run(&model, &["resume", &fork, "go on", "--cwd", "."]).ok();
    assert!(!outside.exists() && here.exists("a.txt"));
    assert!(model.requests()[0].user_said("Mode: workspace-write"));
}

#[test]
fn an_import_brings_no_goal_no_schedule_and_no_durable_run() {
    let (here, there) = (World::new(), World::new());
    for world in [&here, &there] {
        world.patch("- {id: schedule, disabled: false}");
    }
    let remind = Reply::call("schedule_create", json!({"prompt": "Ring", "after_seconds": 86400}));
    let model = Model::playing([remind, bash("touch started; sleep 600")]);
    let running = here.start(&model, &["headless", "--durable", "/goal ring for ever"]);
    here.wait_for_file("started");
    running.kill();
    let kinds = ["goal/change", "schedule/change", "session/durable"];
    assert_eq!(kinds.map(|kind| of_type(&here.events(), kind).is_empty()), [false; 3]);

    let id = id_from(&there, &["import", &export(&here, &[])]);
    assert!(kinds.iter().all(|kind| of_type(&there.events_of(&id), kind).is_empty()));
    let model = Model::playing([]);
    there.run(&model, &["resume", "--all"]).ok();
    assert!(model.requests().is_empty());
    // With a goal it would go on for rounds, and with a schedule it would wait a day.
    there.run(&model, &["resume", &id, "--cwd", "."]).ok();
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_bad_archive_is_refused_by_name_and_leaves_nothing() {
    let (here, there) = (World::new(), World::new());
    here.play(&[], []);
    let good = unpacked(&export(&here, &[]));
    let ending = |with: &str| good.replace("{\"end\"", &format!("{with}{{\"end\""));
    for (text, why) in [
        (good.replacen("\"version\":2", "\"version\":3", 1), "dsh-session 3"),
        (good.replace("turn/end", "turn/novel"), "turn/novel"),
        (good.replacen("\"seq\":3,", "\"seq\":9,", 1), "without gaps"),
        (good.replacen("\"member\":0,\"seq\":3", "\"member\":7,\"seq\":3", 1), "starts wrongly"),
        (good[..good.len() - 5].into(), "cut short"),
        (ending("{\"blob\":999999999999}\n"), "over the limit"),
        (ending("{\"blob\":3}\nabc"), "none of its events names"),
        ("plain text".into(), "not an archive"),
    ] {
        import_text(&there, &text).fails(1, &["edited.dsh", why]);
    }
    assert_eq!(journals(&there), 0);
}

#[test]
fn an_archive_whose_subagent_would_not_open_is_refused() {
    let (here, there) = (World::new(), World::new());
    here.play(&[], [Reply::call("subagent", json!({"description": "Look", "prompt": "Look"}))]);
    let seq = here.events_of(&format!("{}.1", here.session())).last().unwrap()["seq"].as_u64();
    let message = json!({"id": "s", "role": "user", "source": {"kind": "user"},
        "content": [{"type": "text", "text": "So far"}]});
    let summary = json!({"event": {"member": 1, "seq": seq.unwrap() + 1, "time": 1,
        "type": "compaction/summary",
        "data": {"through": 0, "kept": [], "message": message, "byModel": false}}});
    let text = unpacked(&export(&here, &[])).replace("{\"end\"", &format!("{summary}\n{{\"end\""));
    import_text(&there, &text).fails(1, &["a summary ends at a message"]);
    assert_eq!(journals(&there), 0);
}

#[test]
fn markdown_keeps_what_was_said_as_text_and_no_file_is_overwritten() {
    let world = World::new();
    world.play(&[], [bash("printf '```\\n# out\\n'"), Reply::say("![x](y) <b>")]);
    world.dsh(&["export", "-o", "run.md"]).ok();
    assert_has(
        &world.read("run.md"),
        &["Do the task", "````\n```\n# out\n````", r"\!\[x\](y) \<b\>"],
    );
    world.dsh(&["export", "-o", "run.md"]).fails(1, &["run.md exists"]);
}

#[test]
fn an_import_keeps_a_cap_never_lifts_the_users_own_and_names_what_it_drops() {
    let (here, there) = (World::new(), World::new());
    here.play(&["--max-steps", "1", "--max-tokens", "900000", "--durable", "--allow-network"], []);
    there.patch("- {id: budget, config: {maxSteps: 50, maxTokens: 800000}}");
    let ended = there.dsh(&["import", &export(&here, &[])]);
    ended.fails(0, &["without its workspace, --durable, permissions."]);
    let (id, model) = (ended.stdout.trim(), Model::playing([]));
    let events = there.events_of(id);
    assert_eq!(
        of_type(&events, "budget/limits")[0]["data"],
        json!({"maxSteps": 1, "maxTokens": 800000})
    );
    assert_has(&there.run(&model, &["resume", id, "go on", "--cwd", "."]).stderr, &["--max-steps"]);
    assert!(model.requests().is_empty());
}

#[test]
fn an_imported_subagent_names_no_folder_of_this_machine() {
    let (here, there) = (World::new(), World::new());
    here.play(&[], [Reply::call("subagent", json!({"description": "Look", "prompt": "Look"}))]);
    let originals = format!("\"originals\":[{:?}],\"readOnly\"", there.user.join(".ssh"));
    let text = unpacked(&export(&here, &[])).replace("\"readOnly\"", &originals);
    assert!(text.contains(".ssh"));
    let events = there.events_of(&format!("{}.1", import_text(&there, &text).ok().trim()));
    assert_eq!(of_type(&events, "subagent/descriptor")[0]["data"]["originals"], Value::Null);
}
