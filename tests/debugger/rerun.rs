//! `dsh replay --rerun`.

use rustix::process::Signal;

use super::*;
use crate::access::terminal::Terminal;

fn rerun(world: &World) -> Ended {
    Running::start(world.command(&["replay", "--rerun"]).env_remove("DEEPSEEK_API_KEY")).wait()
}

#[track_caller]
fn differs(world: &World, words: &[&str]) {
    let ended = rerun(world);
    assert_eq!(ended.code, 1, "{ended:#?}");
    assert_has(&ended.stdout, words);
}

#[test]
fn turns_forks_and_the_users_own_edits_rerun_without_touching_the_workspace() {
    // Commands may write anywhere else in this folder.
    let world = World::under(&std::env::temp_dir());
    let real = world.workspace.display();
    world.write("notes.txt", "first\n");
    let long = bash("seq 1 50000");
    world.play(
        &[],
        [
            write(&format!("{real}/a.txt"), "one\n"),
            bash(&format!("pwd; date; echo x >> {real}/log")),
            long,
        ],
    );
    world.write("notes.txt", "the user's\n");
    world
        .run(
            &Model::playing([read("notes.txt"), bash("cat notes.txt >> log")]),
            &["resume", "and more"],
        )
        .ok();
    assert_has(&rerun(&world).ok(), &["no difference in 7 requests, 5 tool results"]);
    assert_eq!((world.read("log"), world.sessions().len()), ("x\nthe user's\n".into(), 1));

    let into = world.root.path().join("retry");
    let fork = id_from(
        &world,
        &["fork", "--at", "turn:1", "--into", into.to_str().unwrap(), "--preset", "minimal"],
    );
    let again = Reply::call("bash", json!({"command": format!("cat {}/log", into.display())}));
    world.run(&Model::playing([again]), &["resume", &fork, "another way"]).ok();
    world.dsh(&["replay", &fork, "--rerun"]).ok();
}

#[test]
fn the_first_result_request_or_file_that_differs_is_reported() {
    let world = World::new();
    let [shown, stored] =
        ["shown", "stored"].map(|name| world.write(world.root.path().join(name), "old\n"));
    world.play(
        &[],
        [bash(&format!("cp {} copy", stored.display())), bash(&format!("cat {}", shown.display()))],
    );
    rerun(&world).ok();
    world.write(shown, "new\n");
    let seq = of_type(&world.events(), "tool/result")[1]["seq"].to_string();
    differs(&world, &[&format!("event {seq} "), "the result of bash differs", "- old", "+ new"]);
    world.write(stored, "new\n");
    differs(&world, &["the file copy differs", "+ new"]);
    world.patch("- {id: system-prompt, config: {persona: Another persona.}}");
    differs(&world, &["the system prompt", "+ Another persona."]);
}

#[test]
fn full_access_in_the_recording_gives_the_rerun_neither_the_workspace_nor_the_network() {
    let (world, server) = (World::under(&std::env::temp_dir()), Model::playing([]));
    let (above, port) =
        (world.root.path().display(), server.url().rsplit(':').next().unwrap().to_owned());
    let command = format!("cd {above}; echo x >> workspace/log; echo > /dev/tcp/127.0.0.1/{port}");
    world.play(&["--permission", "danger-full-access"], [bash(&command)]);
    wait_until("the command has connected", || server.connections() == 1);
    differs(&world, &["the result of bash differs"]);
    assert_eq!((world.read("log"), server.connections()), ("x\n".into(), 1));
}

#[test]
fn a_read_only_recording_reruns_on_the_files_as_they_are() {
    let world = World::new();
    world.write("a.txt", "old\n");
    world.play(&["--permission", "read-only"], [read("a.txt"), write("b.txt", "refused")]);
    assert_has(&rerun(&world).stderr, &["no snapshot"]);
    rerun(&world).ok();
    world.write("a.txt", "new\n");
    differs(&world, &["the result of read differs"]);
}

#[test]
fn crashes_cancels_and_failures_in_the_recording_rerun() {
    let world = World::new();
    let slow = |name: &str| bash(&format!("echo once >> {name}; sleep 600"));
    let hangs = Reply::say("half").then_hang();
    let model = Model::playing([
        slow("killed"),
        slow("cancelled"),
        hangs,
        Reply::error(401, "no"),
        bash("cat killed cancelled"),
    ]);
    let run = world.start(&model, &["headless", "Do the task"]);
    world.wait_for_file("killed");
    run.kill();
    rerun(&world).ok();
    let run = world.start(&model, &["resume", "and this too"]);
    world.wait_for_file("cancelled");
    run.signal(Signal::INT);
    run.wait();
    let run = world.start(&model, &["resume"]);
    model.wait_for_requests(3);
    run.signal(Signal::INT);
    run.wait();
    assert_eq!(world.run(&model, &["resume", "try again"]).code, 1);
    world.run(&model, &["resume"]).ok();
    assert_has(&rerun(&world).ok(), &["1 tool result or", "2 more results"]);
}

#[test]
fn approvals_and_answers_are_taken_from_the_recording() {
    let world = World::new();
    let outside = world.root.path().join("outside");
    let asking = |wanted, command: &str| {
        Reply::call(
            "bash",
            json!({"command": command, "description": "Run it", "sandbox_permissions": wanted, "justification": "needed"}),
        )
    };
    let model = Model::playing([
        Reply::call("ask_user_question", json!({"questions": [{"id": "q", "question": "Which?"}]})),
        asking("workspace-write", "echo a > inside"),
        asking("danger-full-access", &format!("echo b | tee -a inside {}", outside.display())),
        read("inside"),
    ]);
    let mut terminal =
        Terminal::start(&world, &model, &["headless", "--permission", "read-only", "Do the task"]);
    terminal.until("Answer: ");
    terminal.press("blue\r");
    terminal.allow("y");
    terminal.allow("y");
    assert_eq!(terminal.finish(), Some(0));
    assert_has(&rerun(&world).ok(), &["2 tool results", "2 more results"]);
    assert_eq!(world.read(outside), "b\n");
}

#[test]
fn compactions_rerun_with_the_recorded_summaries() {
    let world = World::new();
    world.patch("- {id: llm-deepseek, config: {contextWindow: 16000}}");
    world.write("f", "lorem ipsum dolor\n".repeat(200));
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let model = Model::start(move |request| match request.tools().is_empty() {
        true => Reply::say("the summary"),
        false if reads.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 14 => {
            read("f").with_text("word ".repeat(600))
        }
        false => Reply::say("done"),
    });
    for args in [["headless", "Do the task"], ["resume", "/compact"], ["resume", "and more"]] {
        world.run(&model, &args).ok();
    }
    assert!(of_type(&world.events(), "compaction/summary").len() > 1);
    rerun(&world).ok();
}

#[test]
fn sibling_subagents_are_matched_whatever_order_they_finish_in() {
    for _ in 0..3 {
        let world = World::new();
        world.run(&family(), &["headless", "Do the task"]).ok();
        assert_has(&rerun(&world).ok(), &["6 requests, 4 tool results"]);
    }
}
