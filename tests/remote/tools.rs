//! Every tool follows the swap, and leaves the local folder of the same name alone.

use super::*;

#[test]
fn files_commands_and_searches_are_the_machines() {
    let (world, machine) = world_and_machine();
    world.write("notes.txt", "needle here\n");
    machine.write("notes.txt", "needle there\n");
    machine.write(machine.home.join("own.txt"), "at home there\n");
    let edit = json!({"file_path": "notes.txt", "old_string": "there", "new_string": "edited"});
    let results = play(
        &world,
        [
            read("notes.txt"),
            Reply::call("edit", edit),
            write("sub/new.txt", "new\n"),
            Reply::call("grep", json!({"pattern": "needle"})),
            Reply::call("glob", json!({"pattern": "**/*.txt"})),
            read("~/own.txt"),
            Reply::call("working_directory", json!({"cd": "sub"})),
            bash("cat new.txt; touch made; echo $DSH_HOME ${SSH_CONNECTION%% *}"),
        ],
    );
    assert_has(&results[0], &["needle there"]);
    assert_has(&results[3], &["needle edited"]);
    assert_has(&results[4], &["sub/new.txt"]);
    assert_has(&results[5], &["at home there"]);
    assert_has(&results[7], &[&format!("new\n{}/.dsh ", machine.home.display())]);
    assert_eq!([machine.read("notes.txt"), machine.read("sub/made")], ["needle edited\n", ""]);
    assert!(world.read("notes.txt") == "needle here\n" && !world.exists("sub"));
    assert_eq!(machine.logins(), 1);
}

#[test]
fn a_patch_of_three_rows_does_what_the_flag_does() {
    let (world, machine) = world_and_machine();
    world.patch(PATCH);
    assert_eq!(world.play(&[], [bash("pwd")]), [format!("{}\n", machine.home.display())]);
    world.play(&["--remote", "none"], [bash("touch here")]);
    let model = Model::playing([bash("touch again")]);
    world.run(&model, &["resume", "Do some more"]).ok();
    assert!(world.exists("here") && machine.logins() == 1);
}

#[test]
fn the_sandbox_holds_there_with_the_settings_of_here() {
    let (world, machine) = world_and_machine();
    world.patch("- {id: sandbox, config: {hidden: [private]}}");
    machine.write("private/key", "needle");
    machine.write(machine.home.join(".ssh/id"), "needle");
    machine.write(machine.home.join("notes/old"), "");
    assert!(
        world.program("git").args(["init", "-q"]).arg(&machine.disk).status().unwrap().success()
    );
    let results = play(
        &world,
        [
            bash("touch ~/outside ~/notes/new"),
            bash("cat ~/.ssh/id private/key"),
            read("~/.ssh/id"),
            write(".git/hooks/pre-commit", "#!/bin/sh\n"),
            bash("echo 'ref: x' > .git/commondir"),
        ],
    );
    assert!(
        results[..4].iter().all(|it| it.contains("workspace-write mode may not")),
        "{results:#?}"
    );
    assert!(!results.concat().contains("needle") && !machine.home.join("outside").exists());
    assert!(results[4].contains("[sandbox: "), "{}", results[4]);
    assert!(
        !std::fs::read_to_string(machine.disk.join(".git/commondir"))
            .is_ok_and(|it| it.contains("ref"))
    );
}

#[test]
fn keys_and_the_journal_stay_here_and_long_output_is_kept_there() {
    let (world, machine) = world_and_machine();
    machine.write("leak", format!("{API_KEY}\n"));
    let model = Model::start(|request| match &request.results()[..] {
        [] => bash("env; seq 100000; cat leak"),
        [cut] => {
            let path = cut.split_once("full output: ").unwrap().1.split_once(']').unwrap().0;
            bash(&format!("grep -c DEEPSEEK {path}; tail -2 {path}"))
        }
        _ => Reply::say("done"),
    });
    start(&world, &model, &[]).wait().ok();
    let results = model.requests().pop().unwrap().results();
    assert!(results[0].ends_with("100000\n[secret removed by dsh]\n"));
    assert_eq!(results[1], "0\n100000\n[secret removed by dsh]\n");
    let left = world.program("find").arg(machine.home.join(".dsh")).args(["-type", "f"]).output();
    let left = String::from_utf8(left.unwrap().stdout).unwrap();
    assert!(left.lines().all(|path| path.contains("/spill/shell-")), "{left}");
    let kept = world.program("grep").args(["-r", API_KEY]).arg(&machine.home).status();
    assert_eq!(kept.unwrap().code(), Some(1));
}

#[test]
fn the_projects_instructions_come_from_there_and_the_users_own_from_here() {
    let (world, machine) = world_and_machine();
    let skill = |text: &str| format!("---\ndescription: {text}\n---\nSteps for {text}\n");
    world.write("AGENTS.md", "Wrong project");
    world.write(world.home.join("AGENTS.md"), "Personal rule");
    world.write(world.home.join("skills/mine/SKILL.md"), skill("a personal skill"));
    machine.write("AGENTS.md", "Project rule");
    machine.write(".agents/skills/ours/SKILL.md", skill("a project skill"));
    let model = Model::playing([
        Reply::call("skill", json!({"name": "mine"})),
        Reply::call("memory", json!({"add": "A note about there"})),
    ]);
    start(&world, &model, &[]).wait().ok();
    let last = model.requests().pop().unwrap();
    assert_has(
        &last.user_text(),
        &["Personal rule", "Project rule", "a personal skill", "a project skill"],
    );
    assert!(!last.user_said("Wrong project"));
    assert_has(&last.results()[0], &["Steps for a personal skill"]);
    assert_eq!(world.home.join("memory").read_dir().unwrap().count(), 1);

    let (there, here) = (Model::playing([]), Model::playing([]));
    start(&world, &there, &[]).wait().ok();
    world.run(&here, &["headless", "Do the task"]).ok();
    let knows = |model: &Model| model.requests()[0].user_said("A note about there");
    assert_eq!((knows(&there), knows(&here)), (true, false));
}

#[test]
fn jobs_terminals_and_language_servers_run_there() {
    let (world, machine) = world_and_machine();
    world.patch("- {id: tool-terminal, disabled: false}\n- {id: tool-lsp, disabled: false}");
    machine.write("a.c", "int there;\nint *p = &there;\n");
    let at = json!({"operation": "goToDefinition", "file_path": "a.c", "line": 2, "character": 11});
    let results = play(
        &world,
        [
            Reply::call("bash", json!({"command": "cat a.c; exit 4", "run_in_background": true})),
            Reply::call("job_output", json!({"job_id": "bash-1", "wait": true})),
            Reply::call("terminal_open", json!({"type": "shell", "name": "main"})),
            Reply::call("terminal_send", json!({"sessionId": "terminal-1", "text": "head -1 a.c"})),
            Reply::call("lsp", at),
            Reply::call("bash", json!({"command": "flock lock sleep 600", "timeoutMs": 300})),
        ],
    );
    assert_has(&results[1], &["&there;\n[status: failed, exit code 4]"]);
    assert_eq!(results[3], "head -1 a.c\nint there;\n$ \n[wait: stdin_read]");
    assert_eq!(results[4], "a.c:1:5: int there;");
    assert_has(&results[5], &["timed out"]);
    assert!(!machine::is_held(&machine.disk.join("lock")));
}

#[test]
fn subagents_work_there_also_in_copies_of_their_own() {
    let (world, machine) = world_and_machine();
    machine.write("kept", "one\n");
    let child = |prompt, isolated| {
        ("subagent", json!({"description": "A part", "prompt": prompt, "isolated": isolated}))
    };
    let model = Model::start(move |request| match &request.results()[..] {
        [] if request.user_said("Edit it") => bash("echo two >> kept"),
        [] if request.user_said("Share it") => bash("touch shared"),
        [] if request.user_said("Do the task") => {
            Reply::calls([child("Edit it", true), child("Share it", false), child("Idle", true)])
        }
        [edited, _, _] => {
            let patch = edited.split_once(" is in ").unwrap().1.split_once(';').unwrap().0;
            bash(&format!("cp kept before && git apply {patch}"))
        }
        _ => Reply::say("done"),
    });
    start(&world, &model, &[]).wait().ok();
    assert_eq!(
        ["before", "kept", "shared"].map(|it| machine.read(it)),
        ["one\n", "one\ntwo\n", ""]
    );
    let has_copy = |member| {
        let events = world.events_of(&format!("{}.{member}", session(&world)));
        let copy = of_type(&events, "workspace/move").pop()?["data"]["cwd"].as_str()?;
        assert!(copy.starts_with(machine.home.to_str()?));
        Some(world.exists(copy))
    };
    let mut copies: Vec<_> = (1..=3).filter_map(has_copy).collect();
    copies.sort_unstable();
    assert_eq!(copies, [false, true]);
}

#[test]
fn a_saved_approval_holds_on_its_own_machine_only() {
    let (world, machine) = world_and_machine();
    let outside = world.root.path().join("outside");
    let asking = || {
        let command = format!("touch {}", outside.display());
        let wanted = json!({"command": command, "sandbox_permissions": "danger-full-access"});
        [Reply::call("bash", wanted)]
    };
    let save = |workspace: String| {
        let rule = json!({"prefix": ["touch"]});
        let line = json!({"workspace": workspace, "grant": "danger-full-access", "rule": rule});
        world.write(world.home.join("approvals.jsonl"), format!("{line}\n"));
    };
    save(world.workspace.display().to_string());
    assert_has(&play(&world, asking())[0], &["nobody to ask"]);
    save(format!("box:{}", world.workspace.display()));
    assert_has(&world.play(&[], asking())[0], &["nobody to ask"]);
    assert!(!outside.exists());
    play(&world, asking());
    assert!(outside.exists() && machine.logins() == 2);
}

#[test]
fn a_connection_there_is_asked_for_here_while_its_command_waits() {
    let (world, _machine) = world_and_machine();
    let server =
        crate::fetch::site::Site::start(|_| crate::fetch::site::page(200, "text/plain", "served"));
    let get = || bash(&format!("curl -s http://{}/", server.address));
    let model = Model::playing([get(), get()]);
    let cwd = ["headless", "--cwd", world.workspace.to_str().unwrap()];
    let args = [&cwd[..], &REMOTE, &["Do the task"]].concat();
    let mut terminal = crate::access::terminal::Terminal::start(&world, &model, &args);
    assert_has(&terminal.allow("y"), &[&format!("To: localhost:{}", server.address.port())]);
    terminal.allow("n");
    assert_eq!(terminal.finish(), Some(0));
    let results = model.requests()[2].results();
    assert_eq!(results[0].trim(), "served");
    assert_has(&results[1], &["refused a connection"]);
    assert_eq!(server.visits().len(), 1);
}
