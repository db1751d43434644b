//! All that a tree is in the middle of goes on where it has moved to.

use super::*;

#[test]
fn subagents_go_on_in_the_new_folder_and_an_isolated_one_in_its_copy() {
    let fleet = Fleet::on_minio();
    for (name, more) in [("shared", json!({})), ("isolated", json!({"isolated": true}))] {
        let first = fleet.machine();
        first.write("base", "base\n");
        first.write("key.txt", API_KEY);
        let mut task = json!({"description": "Child", "prompt": "Child task"});
        task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let model = Model::start(move |request| {
            match (request.user_said("Child task"), request.results().len()) {
                (false, 0) => Reply::call("subagent", task.clone()),
                (true, 0) => bash("echo before > work"),
                (true, 1) => bash("sleep 600"),
                (true, 2) => bash("echo after >> work; cat base work"),
                _ => Reply::say(request.results().pop().unwrap()),
            }
        });
        let (run, second) = (["headless", "--name", name, "Delegate"], fleet.machine());
        let running = first.start(&model, &run);
        let has_started = || {
            second
                .dsh(&["replay", &format!("{name}.1"), "--json"])
                .stdout
                .matches("\"tool/call\"")
                .count()
                == 2
        };
        wait_until("the bucket has the child's second call", has_started);
        running.kill();
        drop(first);

        assert_has(&second.run(&model, &run).ok(), &["base\nbefore\nafter"]);
        assert_eq!(second.exists("work"), name == "shared");
        let child = model.requests().into_iter().rfind(|it| it.user_said("Child task")).unwrap();
        assert_has(&child.user_text(), &["has moved", "key.txt"]);
        second.dsh(&["replay", name, "--verify"]).ok();
    }
}

#[test]
fn a_workflow_repeats_no_agent_that_has_finished() {
    let (fleet, scripts) = (Fleet::on_minio(), World::new());
    let flow =
        scripts.write("flow.js", "return [await agent('first'), await agent('second')].join()");
    let model =
        Model::start(|request| match (request.user_said("first"), request.results().len()) {
            (true, _) => Reply::say("one"),
            (false, 0) => bash(HANG),
            _ => Reply::say("two"),
        });
    let run = ["headless", "--name", "flow", "--workflow", flow.to_str().unwrap()];
    lose(fleet.machine(), &model, &run);
    assert_eq!(fleet.machine().run(&model, &run).ok(), "one,two\n");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_budget_counts_the_steps_of_every_machine() {
    let fleet = Fleet::on_minio();
    let model = following([bash("true"), bash(HANG), bash("true"), bash("true"), bash("true")]);
    lose(fleet.machine(), &model, &[&RUN[..], &["--max-steps", "3"]].concat());
    fleet.machine().run(&model, &RUN).fails(1, &["3 steps"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_schedule_fires_on_the_next_machine() {
    let fleet = Fleet::on_minio();
    let [first, second] = [(); 2].map(|()| fleet.machine());
    for it in [&first, &second] {
        it.patch("- {id: schedule, disabled: false}");
    }
    let later = ("schedule_create", json!({"prompt": "look again", "after_seconds": 1}));
    let calls = Reply::calls([later, ("bash", json!({"command": HANG, "description": "Wait"}))]);
    let model = Model::start(move |request| match request.results().len() {
        0 => calls.clone(),
        _ => Reply::say(if request.user_said("look again") { "looked" } else { "waiting" }),
    });
    lose(first, &model, &RUN);
    assert_eq!(second.run(&model, &RUN).ok(), "looked\n");
}

#[test]
fn an_open_approval_is_answered_on_another_machine() {
    let fleet = Fleet::on_minio();
    let asking = json!({"command": "touch ~/made", "sandbox_permissions": "danger-full-access", "justification": "it is needed"});
    let (first, second, model) =
        (fleet.machine(), fleet.machine(), following([Reply::call("bash", asking)]));
    let run = [&RUN[..], &["--durable"]].concat();
    let running = first.start(&model, &run);
    wait_until("another machine sees it wait", || status(&second) == "waiting");
    assert_has(&second.dsh(&["approve", "job"]).ok(), &["touch ~/made"]);
    second.run(&model, &["approve", "job", "--yes"]).fails(1, &["answer it there"]);
    running.kill();

    wait_until("it is answered", || second.run(&model, &["approve", "job", "--yes"]).code == 0);
    assert_eq!(second.run(&model, &run).ok(), "done\n");
    assert!(second.user.join("made").exists() && !first.user.join("made").exists());
}

#[test]
fn a_try_goes_on_in_a_new_copy_with_its_commit_and_repeats_no_command() {
    let fleet = Fleet::on_minio();
    let (first, second) = (fleet.machine(), fleet.machine());
    assert!(first.program("git").args(["init", "-q"]).status().unwrap().success());
    first.write("count", "");
    let commit =
        "git add -A; git -c user.name=Ana -c user.email=ana@example.invalid commit -qm saved";
    let model = following([
        bash(&format!("echo 1 >> count; {commit}")),
        bash("echo 2 >> count; sleep 600"),
        bash("echo 3 >> count; git log --format=%s > log"),
    ]);
    let run = [&RUN[..], &["--attempts", "1", "--check", "grep -q 3 count"]].concat();
    let running = first.start(&model, &run);
    wait_until("the bucket has that the try's second command starts", || {
        let listed = second.sessions();
        let Some(own) = listed.iter().find(|it| it["id"] != "job") else { return false };
        let events = second.dsh(&["replay", own["id"].as_str().unwrap(), "--json"]).stdout;
        events.matches("\"tool/call\"").count() == 2
    });
    running.kill();
    drop(first);

    second.run(&model, &run).ok();
    assert_eq!([second.read("count"), second.read("log")], ["1\n3\n", "saved\n"]);
    let request = last_request(&model);
    assert_has(&request.results()[1], &["outcome of this call is unknown"]);
    assert_has(&request.user_text(), &["Your copy of the workspace is now"]);
    assert_eq!(second.sessions().len(), 2);
}
