//! `bash` in the foreground: its result, and that it never hangs or leaves a tree behind.

use rustix::process::Signal;

use super::*;

#[test]
fn a_result_has_both_streams_and_says_how_the_command_ended() {
    let world = World::new();
    let commands = ["printf out; echo err >&2; exit 3", "true", "kill -SEGV $$", "-x 2>&-"];
    let results = world.play(&[], commands.map(bash));
    let expected = [
        "out\n[stderr]\nerr\n[exit code: 3]",
        "(no output)",
        "(no output)\n[killed by signal: SIGSEGV]",
        "(no output)\n[exit code: 127]",
    ];
    assert_eq!(results, expected);
    let events = world.events();
    for (result, code) in of_type(&events, "tool/result").iter().zip([3, 0, 139, 127]) {
        assert_eq!(result["data"]["meta"]["exitCode"], code);
        assert!(result["data"]["error"].is_null());
    }
}

#[test]
fn workdir_is_relative_to_the_session_and_nothing_carries_over() {
    let world = World::new();
    world.write("a folder/é/file", "");
    let within =
        |folder| Reply::call("bash", json!({"command": "ls; cd /; X=1", "workdir": folder}));
    let results = world.play(&[], [within("a folder/é"), bash("echo \"<$X>\"; ls"), within("no")]);
    assert_eq!(results[..2], ["file\n", "<>\na folder\n"]);
    assert_has(&results[2], &["nothing was run", "/no is not a folder"]);
}

#[test]
fn a_command_that_cannot_do_what_was_meant_is_refused_and_not_run() {
    let world = World::new();
    let long = |bytes| {
        format!("touch ran-{bytes} #").chars().chain(std::iter::repeat('x')).take(bytes).collect()
    };
    let commands: [String; 5] = [
        " ".into(),
        "touch ran; echo \0".into(),
        "echo 'key=[secret removed by dsh]' > ran".into(),
        long(131_072),
        long(131_071),
    ];
    let results = world.play(&[], commands.iter().map(|command| bash(command)));
    for (result, why) in results.iter().zip(["empty", "NUL", "placeholder", "128 KiB"]) {
        assert_has(result, &["Error", why]);
    }
    assert!(!world.exists("ran") && !world.exists("ran-131072"));
    assert!(world.exists("ran-131071"), "{}", results[4]);
}

#[test]
fn nothing_waits_for_input_an_editor_a_pager_or_a_password() {
    let mut world = World::new();
    for name in ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER", "GIT_ASKPASS"] {
        world.set_env(name, "sleep 300; :");
    }
    let settings = "[user]\nname = T\nemail = t@example.com\n[sequence]\neditor = sleep 300\n";
    world.write(world.user.join(".gitconfig"), settings);
    let results = world.play(
        &[],
        [
            "cat; read line; echo $?",
            "read line </dev/tty",
            "touch a; git add a; git commit",
            "git commit -qm first && git rebase -qi --root && git -p log --format=%s",
            "$EDITOR a",
            "printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill",
        ]
        .map(bash),
    );
    assert_eq!(results[0], "1\n");
    assert_has(&results[1], &["/dev/tty", "[exit code: 1]"]);
    assert_has(&results[2], &["empty commit message"]);
    assert!(results[3].starts_with("first\n"), "{}", results[3]);
    assert_has(&results[4], &["[exit code: 1]"]);
    assert_has(&results[5], &["terminal prompts disabled"]);
}

#[test]
fn a_child_that_holds_the_pipe_neither_blocks_the_call_nor_dies() {
    let world = World::new();
    let leave = |how, file| {
        bash(&format!("{how} {} & {}; echo ok", holder(file), awaiting(&format!("{file}.held"))))
    };
    let results = world.play(&[], [leave("", "a"), leave("setsid", "b"), probe("a"), probe("b")]);
    for result in &results[..2] {
        assert!(result.starts_with("ok\n[a background process goes on"), "{result}");
    }
    assert_eq!(results[2..], ["held\n", "held\n"]);
    wait_until_free(&world, "a");
    wait_until_free(&world, "b");
}

#[test]
fn a_child_may_write_any_amount_after_its_command_has_returned() {
    let world = World::new();
    let child = format!("({}; seq 100000 && seq 100000 >&2 && touch wrote) &", awaiting("go"));
    world.play(&[], [bash(&child), bash(&format!("touch go; {}", awaiting("wrote")))]);
    assert!(world.exists("wrote"));
}

#[test]
fn a_child_that_never_stops_writing_does_not_hold_the_call() {
    let results = World::new().play(&[], [bash("yes & echo ok >&2")]);
    assert_has(&results[0], &["[stderr]\nok\n[a background process goes on"]);
}

#[test]
fn a_server_started_by_one_command_serves_the_next() {
    let world = World::new();
    world.write(
        "serve.py",
        "import os, socket\nserver = socket.create_server(('127.0.0.1', 0))\n\
         with open('p', 'w') as file: print(server.getsockname()[1], file=file)\n\
         os.rename('p', 'port')\nclient, _ = server.accept()\n\
         print('a line of log')\nclient.sendall(b'served')\n",
    );
    let call = format!("{}; cat </dev/tcp/127.0.0.1/$(cat port)", awaiting("port"));
    assert_eq!(world.play(&[], [bash("python3 serve.py &"), bash(&call)])[1], "served");
}

/// Two children, of which one ignores SIGTERM and has left the process group.
fn stubborn_tree() -> String {
    format!("echo begun; {} & (trap '' TERM; setsid {}) & wait", holder("a"), holder("b"))
}

#[test]
fn a_timeout_kills_the_whole_tree_and_keeps_the_output() {
    let call = Reply::call("bash", json!({"command": stubborn_tree(), "timeoutMs": 1500}));
    let results = World::new().play(&[], [call, probe("a"), probe("b")]);
    assert_eq!(
        results,
        ["begun\n[timed out after 1500ms]\n[killed by signal: SIGTERM]", "free\n", "free\n"]
    );
}

#[test]
fn a_timeout_lets_a_command_clean_up_and_has_a_ceiling() {
    let world = world_with("tool-bash", "{maxTimeoutMs: 1000}");
    let command = "trap 'echo cleaned; exit 9' TERM; sleep 300 & wait";
    let results =
        world.play(&[], [Reply::call("bash", json!({"command": command, "timeoutMs": 1e12}))]);
    assert_eq!(results, ["cleaned\n[timed out after 1000ms]\n[exit code: 9]"]);
}

#[test]
fn neither_an_interrupt_nor_a_kill_of_the_harness_leaves_a_process() {
    for signal in [Signal::INT, Signal::KILL] {
        let (world, model) = (World::new(), Model::playing([bash(&stubborn_tree())]));
        let run = world.start(&model, &["headless", "Do the task"]);
        world.wait_for_file("a.held");
        world.wait_for_file("b.held");
        run.signal(signal);
        assert_eq!(run.wait().code, 128 + signal.as_raw());
        wait_until_free(&world, "a");
        wait_until_free(&world, "b");
    }
}

#[test]
fn a_denial_says_what_was_denied_and_how_to_ask() {
    let world = World::new();
    let outside = world.root.path().join("outside").display().to_string();
    let ask = json!({
        "command": format!("touch {outside}"),
        "sandbox_permissions": "danger-full-access",
        "justification": "It is needed",
    });
    let replies = [
        bash(&format!("touch {outside}")),
        bash(&format!("touch {outside}; echo on")),
        bash(&format!("touch {outside} 2>&1 | tail")),
        bash("echo 'log: network is unreachable'"),
        Reply::call("bash", ask),
    ];
    let results = world.play(&[], replies);
    for result in &results[..3] {
        assert_has(
            result,
            &[&format!("may not write {outside}"), "[sandbox:", "sandbox_permissions"],
        );
    }
    assert_eq!(results[3], "log: network is unreachable\n");
    assert!(!world.exists(outside), "it ran with nobody to allow it");
}

#[test]
fn a_current_directory_that_has_gone_is_explained() {
    let world = World::new();
    world.write("old/a", "");
    let enter = Reply::call("working_directory", json!({"cd": "old"}));
    let results = world.play(&[], [enter, bash("rm -r ../old"), bash("true")]);
    assert_has(&results[2], &["not a folder", "working_directory"]);
}
