//! Changes to the files while a session goes on.

use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use super::*;

/// A run whose model takes one step after another until it is let go.
struct Busy {
    model: Model,
    running: Running,
    done: Arc<AtomicBool>,
}

impl Busy {
    fn start(world: &World, flags: &[&str]) -> Self {
        let done = Arc::new(AtomicBool::new(false));
        let is_done = done.clone();
        let model = Model::start(move |request| match is_done.load(SeqCst) {
            true => Reply::say("Done."),
            false => bash(&format!("sleep 0.05; echo step {}", request.results().len())),
        });
        let running = world.start(&model, &[&["headless"], flags, &["Do the task"]].concat());
        model.wait_for_requests(1);
        Self { model, running, done }
    }

    fn latest(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    /// Checks that no step or call was cut short.
    fn finish(self, world: &World) {
        self.done.store(true, SeqCst);
        assert_eq!(self.running.wait().ok(), "Done.\n");
        for (step, result) in self.model.requests().last().unwrap().results().iter().enumerate() {
            assert_has(result, &[&format!("step {step}")]);
        }
        let events = world.events();
        assert_eq!(
            (of_type(&events, "llm/retry").len(), of_type(&events, "turn/start").len()),
            (0, 1)
        );
    }
}

#[test]
fn an_edit_takes_effect_between_steps_and_a_bad_one_keeps_the_old_tree() {
    let world = World::new();
    let run = Busy::start(&world, &[]);
    world.patch("- {id: tool-todo, disabled: true}\n- {id: agent-loop, config: {maxParallelToolCalls: 2}}\n- {id: sandbox, config: {hidden: [private]}}");
    wait_until("the tool is gone", || !offers(&run.latest(), "todo_write"));
    for (edit, words) in [
        ("\n- id: [", "line 2"),
        ("\n\n- {id: agent-loop, config: {maxParallelToolCalls: many}}", "cordis.patch.yml:3"),
        ("\n\n\n- {id: agent-loop, config: {model: nameless}}", "cordis.patch.yml:4"),
        ("- {id: llm, disabled: true}", "needs the seam llm"),
    ] {
        world.patch(edit);
        wait_until(words, || run.running.stderr().contains(words));
        run.model.wait_for_requests(run.model.requests().len() + 1);
        assert!(!offers(&run.latest(), "todo_write"), "{edit}");
    }
    fs::remove_file(world.home.join("cordis.patch.yml")).unwrap();
    wait_until("the tool is back", || offers(&run.latest(), "todo_write"));
    run.finish(&world);
}

#[test]
fn a_row_waits_while_its_dependency_is_off() {
    let world = World::new();
    world.write("p.yml", "- {id: tool-todo, inject: [code-runtime]}");
    let run = Busy::start(&world, &["--patch", "p.yml"]);
    world.dsh(&["config", "disable", "code-runtime"]).ok();
    wait_until("the tool waits", || !offers(&run.latest(), "todo_write"));
    world.dsh(&["config", "enable", "code-runtime"]).ok();
    wait_until("the tool is back", || offers(&run.latest(), "todo_write"));
    run.finish(&world);
}

#[test]
fn a_patch_is_reloaded_only_where_the_agent_cannot_write_it() {
    let world = World::new();
    let own = world.write(world.home.join("own.yml"), "");
    let bundle = world.write(world.home.join("profiles/mine/more.yml"), "");
    world.write(bundle.with_file_name("profile.yml"), "{extends: headless, bundles: [more.yml]}");
    world.write("open.yml", "");
    let patches = ["open.yml", own.to_str().unwrap()].map(|it| ["--patch", it]);
    let run = Busy::start(&world, &[&["--profile", "mine"], patches.as_flattened()].concat());
    world.write("open.yml", "- {id: tool-fs, disabled: true}");
    wait_until("it is refused", || {
        run.running.stderr().contains("open.yml has changed and is not")
    });
    for (file, row, tool) in
        [(own, "tool-todo", "todo_write"), (bundle, "tool-web-fetch", "web_fetch")]
    {
        assert!(offers(&run.latest(), tool));
        world.write(file, format!("- {{id: {row}, disabled: true}}"));
        wait_until(tool, || !offers(&run.latest(), tool));
    }
    assert!(offers(&run.latest(), "read"));
    run.finish(&world);
}

#[test]
fn a_projects_patch_is_reloaded_when_it_is_approved() {
    let world = World::new();
    world.write(".dsh/cordis.patch.yml", "[]");
    world.dsh(&["trust"]).ok();
    let run = Busy::start(&world, &[]);
    world.write(".dsh/cordis.patch.yml", "- {id: tool-fs-search, disabled: true}");
    world.patch("- {id: tool-todo, disabled: true}");
    wait_until("it has reloaded", || !offers(&run.latest(), "todo_write"));
    assert!(offers(&run.latest(), "grep"));
    world.dsh(&["trust"]).ok();
    wait_until("the change is used", || !offers(&run.latest(), "grep"));
    run.finish(&world);
}

#[test]
fn a_new_default_permission_narrows_a_running_session_and_never_widens_it() {
    let world = World::new();
    let run = Busy::start(&world, &[]);
    world.dsh(&["config", "permission", "read-only"]).ok();
    wait_until("it is narrowed", || run.latest().user_said("Mode: read-only"));
    world.write(
        world.home.join("settings.yaml"),
        "sandbox: {mode: danger-full-access, network: true}\nenabled: {tool-todo: false}",
    );
    wait_until("it is reloaded", || !offers(&run.latest(), "todo_write"));
    assert!(!run.latest().user_said("Mode: danger") && !run.latest().user_said("network is on"));
    assert_has(&run.running.stderr(), &["This session keeps the one that it had"]);
    run.finish(&world);
    world.play(&["--session-id", &world.session()], [write_file("resumed")]);
    world.play(&[], [write_file("new")]);
    assert!(!world.exists("resumed") && world.exists("new"));
}

#[cfg(feature = "web")]
#[test]
fn a_front_end_its_session_and_a_background_subagent_go_on_while_the_loop_is_reloaded() {
    let (world, done) = (World::new(), Arc::new(AtomicBool::new(false)));
    let is_done = done.clone();
    let model = Model::start(move |request| {
        match (request.user_said("Delegate"), request.results().len()) {
            (true, 0) => Reply::call(
                "subagent",
                json!({"description": "Work", "prompt": "Work", "run_in_background": true}),
            ),
            (true, _) => Reply::say("Waiting."),
            (false, _) if is_done.load(SeqCst) => Reply::say("The child's answer."),
            (false, step) => bash(&format!("sleep 0.05; echo step {step}")),
        }
    });
    let server = crate::web::server::Server::start(&world, &model);
    server.say("idle", "Delegate");
    server.say("busy", "Work");
    model.wait_for_requests(6);
    world.patch(
        "- {id: agent-loop, config: {maxParallelToolCalls: 2}}\n- {id: tool-todo, disabled: true}",
    );
    wait_until("the tool is gone", || !offers(model.requests().last().unwrap(), "todo_write"));
    done.store(true, SeqCst);
    wait_until("the parent is told", || {
        model.requests().iter().any(|it| it.user_said("The child's answer."))
    });
    wait_until("the turn ends", || {
        server.chat("busy").iter().any(|item| item.to_string().contains("child's answer"))
    });
    for request in model.requests().iter().filter(|request| !request.user_said("Delegate")) {
        assert!(
            request.results().iter().all(|result| result.contains("step ")),
            "{:?}",
            request.results()
        );
    }
}

/// Its resident kilobytes, open files and children.
fn footprint(pid: u32) -> (usize, usize, usize) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let resident = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
    let children = fs::read_dir("/proc").unwrap().flatten().filter(|process| {
        let status = fs::read_to_string(process.path().join("status")).unwrap_or_default();
        status.contains(&format!("PPid:\t{pid}\n"))
    });
    (
        resident.parse().unwrap(),
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
        children.count(),
    )
}

#[test]
fn a_thousand_cycles_leave_no_registration_process_file_or_memory() {
    let world = World::new();
    let cycle = |n: usize| {
        let row = ["fs", "subprocess", "sandbox", "llm-pi-ai"][n % 4];
        json!({"at": "tools/post-execute", "passes": if n < 200 { vec![1, 3] } else { vec![3] }, "action": {"restart": row}})
    };
    let record = json!({"at": "tools/pre-execute", "passes": [2, 4], "action": "record-plugins"});
    let faults: Value = (0..1000).map(cycle).chain([record]).collect();
    world.patch(
        &json!([{"id": "fault-injection", "disabled": false, "config": {"faults": faults}}])
            .to_string(),
    );
    let (pid, seen) = (Arc::new(Mutex::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (own_pid, own_seen, mut starting) = (pid.clone(), seen.clone(), pid.lock().unwrap());
    let model = Model::start(move |request| {
        own_seen.lock().unwrap().push(footprint(*own_pid.lock().unwrap()));
        match request.results().len() {
            4 => Reply::say("Done."),
            n => bash(&format!("echo step {n}")),
        }
    });
    let running = world.start(&model, &["headless", "Do the task"]);
    *starting = running.pid();
    drop(starting);
    running.wait().ok();
    assert_has(&model.requests()[4].results()[3], &["step 3"]);
    let seen = seen.lock().unwrap();
    let (before, after) = (seen[2], seen[4]);
    assert!(after.0 < before.0 + 1024 && after.1 <= before.1 && after.2 <= before.2, "{seen:?}");
    let events = world.events();
    let recorded = of_type(&events, "fault-injection/plugins");
    assert_eq!(recorded[0]["data"], recorded[1]["data"]);
}
