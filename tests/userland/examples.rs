//! Each of `examples/plugins`, run as it is.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn with(file: &str) -> World {
    let world = World::new();
    mount(&world, &example(file), json!({}));
    world
}

#[test]
fn the_desktop_notice_has_each_turns_tokens_and_cost_even_if_it_fails() {
    let mut world = with("desktop-notice.ts");
    let program =
        world.write(world.user.join("bin/notify-send"), "#!/bin/sh\necho \"$1|$2\" >> ~/notices\n");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", program.parent().unwrap().display()));
    world.play(&[], [Reply::say("done").with_usage(100_000, 0, 50)]);
    let refusing = Model::playing([Reply::error(401, "no")]);
    world.run(&refusing, &["resume", &world.session(), "Again"]).fails(1, &[]);
    let notices = world.read(world.user.join("notices"));
    assert_has(
        &notices,
        &["turn 1 completed|100000 tokens in, 50 out, $0.0", "turn 2 error|0 tokens in"],
    );
}

#[test]
fn one_row_swaps_the_loop_and_its_runs_resume_and_verify() {
    let world = with("careful-loop.ts");
    let touch =
        |file: &str| ("bash", json!({"command": format!("touch {file}"), "description": "Touch"}));
    let hanging =
        Model::playing([Reply::calls([touch("a"), touch("b")]), Reply::say("hm").then_hang()]);
    let run = world.start(&hanging, &TASK);
    hanging.wait_for_requests(2);
    run.kill();
    assert!(world.exists("a") && !world.exists("b"));

    let model = Model::playing([Reply::say("first"), Reply::say("checked")]);
    assert_eq!(world.run(&model, &["resume"]).ok().trim(), "checked");
    assert_has(&model.requests()[0].results()[1], &["one call at a time"]);
    assert!(model.requests()[1].user_said("Check your work"));
    assert_eq!(of_type(&world.events(), "turn/end").len(), 1);
    world.dsh(&["replay", "--verify"]).ok();

    mount(&world, &example("careful-loop.ts"), json!({"maxSteps": 2}));
    world.run(&Model::start(|_| read("a")), &TASK).fails(1, &["it has taken 2 steps"]);
}

#[test]
fn word_count_reads_its_folder_and_no_other() {
    let world = with("word-count.ts");
    world.write("docs/é a.md", "one two\r\nthree");
    world.write("private", "x");
    let count = |path: Value| Reply::call("count_words", json!({"path": path}));
    let results = world.play(&[], [json!("docs/é a.md"), json!("private"), json!(3)].map(count));
    assert_eq!(results[0], "3 words");
    assert_has(&results[1], &["may not read private"]);
    assert_has(&results[2], &["path should be of the type string"]);
}

#[test]
fn decisions_outlive_the_process_follow_a_fork_and_need_no_plugin_to_be_read() {
    let world = with("decisions.ts");
    let decide =
        |text: &str| Model::playing([Reply::call("record_decision", json!({"decision": text}))]);
    assert_has(&world.run(&decide("tabs"), &TASK).stderr, &["decisions: tabs"]);
    let first = world.session();
    world.run(&decide("spaces"), &["resume", &first, "Again"]).ok();
    let panels = |session: &str| world.dsh(&["resume", session, "/panels"]).ok();
    assert_has(&panels(&first), &["Decisions\n1. tabs\n2. spaces"]);
    let fork = world.dsh(&["fork", &first, "--at", "turn:1"]).ok();
    assert_eq!(panels(fork.trim()).trim(), "Decisions\n1. tabs");

    world.patch("[]");
    world.run(&Model::playing([]), &["resume", &first, "Without it"]).ok();
    assert_eq!(of_type(&world.events_of(&first), "decisions/made").len(), 2);
}

#[test]
fn the_guard_refuses_a_forced_push_and_says_so_in_the_prompt() {
    let world = with("no-force-push.ts");
    let model = Model::playing([bash("touch pushed; git push --force"), bash("echo fine")]);
    world.run(&model, &TASK).ok();
    let last = model.requests().pop().unwrap();
    assert_has(&last.system(), &["Never force a push"]);
    assert_has(&last.results().join("|"), &["forced pushes are not allowed", "fine"]);
    assert!(!world.exists("pushed"));
}

#[test]
fn addresses_are_masked_before_the_journal() {
    let world = with("mask-emails.ts");
    world.write("people", "ana@example.test\n");
    assert_has(&world.play(&[], [read("people")])[0], &["[email]"]);
    assert!(!json!(world.events()).to_string().contains("ana@"));
}

#[test]
fn standup_makes_a_prompt_from_the_log() {
    let (world, model) = (with("standup.js"), Model::playing([]));
    install::commit(&world, &world.workspace, "Mend the tap");
    world.run(&model, &["headless", "/standup 2"]).ok();
    assert!(model.requests()[0].user_said("stand-up:\nMend the tap"));
}

#[test]
fn a_script_serves_a_model_over_http() {
    let answer = json!({"message": {"content": "añil"}, "done": true, "prompt_eval_count": 7, "eval_count": 2});
    let (world, server) = (World::new(), Model::playing([]).with_page("/api/chat", answer));
    let port: u16 = server.url().rsplit(':').next().unwrap().parse().unwrap();
    mount(&world, &example("ollama-native.ts"), json!({"port": port}));
    assert_eq!(world.dsh(&["headless", "--model", "ollama-native/any", "Hi"]).ok().trim(), "añil");
    let events = world.events();
    assert_eq!(of_type(&events, "assistant/message")[0]["data"]["usage"]["inputTokens"], 7);
    assert_has(&world.dsh(&["models"]).ok(), &["ollama-native/*"]);
}

#[test]
fn a_script_compacts_without_a_model() {
    let world = with("free-compaction.ts");
    world.play(&[], [bash("echo noisy-$((1+1))"), Reply::say("The tap is mended.")]);
    assert_has(&world.dsh(&["resume", &world.session(), "/compact"]).ok(), &["Compacted"]);
    let events = world.events();
    let summary = of_type(&events, "compaction/summary")[0].to_string();
    assert_has(&summary, &["user: Do the task"]);
    assert!(!summary.contains("noisy-2") && of_type(&events, "compaction/request").is_empty());
}

#[test]
fn the_examples_and_a_new_plugin_agree_with_the_type_declarations() {
    let (world, tsc) =
        (World::new(), peers::npm(&["typescript@5.9.3"]).join("node_modules/.bin/tsc"));
    world.dsh(&["plugin", "new", "fresh"]).ok();
    for project in [example(""), world.workspace.join("fresh")] {
        Running::start(std::process::Command::new(&tsc).arg("-p").arg(project)).wait().ok();
    }
}

#[test]
fn the_examples_pass_their_own_tests_with_no_key() {
    let tested =
        ["ask-first.ts", "digest.ts", "inline-output.ts", "swap-programs.ts", "notes.ts", "teams"];
    check_each(&tested, |file| {
        let mut test = World::new().command(&["plugin", "test", example(file).to_str().unwrap()]);
        let said = Running::start(test.current_dir("/").env_remove("DEEPSEEK_API_KEY")).wait().ok();
        assert_has(&said, &["ok  ", " 0 failed"]);
    });
}

#[test]
fn a_plugins_test_fails_when_the_plugin_is_wrong_and_says_how() {
    let world = World::new();
    world.dsh(&["plugin", "new", "own"]).ok();
    assert_has(&world.dsh(&["plugin", "test", "own"]).ok(), &["2 passed"]);
    world.write("own/plugin.ts", world.read("own/plugin.ts").replace("Hello", "Bye"));
    let wrong = world.dsh(&["plugin", "test", "own"]);
    assert_has(&wrong.stdout, &["FAILED  greets", "Bye, Ana!", "1 passed and 1 failed"]);
    world.write("own/plugin.ts", "export default {,}");
    let broken = world.dsh(&["plugin", "test", "own"]);
    assert_has(&broken.stdout, &["did not start", "plugin.ts:1", "0 passed"]);
    assert_eq!([wrong.code, broken.code], [1, 1]);
    world.write("own/plugin.test.yml", "- {name: a, prompt: b, expected: {}}");
    world.dsh(&["plugin", "test", "own"]).fails(1, &["plugin.test.yml", "expected"]);
    assert!(world.sessions().is_empty());
}

#[test]
fn a_script_is_the_search_engine_and_its_cost_is_charged() {
    use crate::fetch::site::{Site, page};
    let found = json!({"web": {"results": [{"url": "https://a.test/", "title": "Añil", "description": "A dye"}]}});
    let (mut world, site) =
        (World::new(), Site::start(move |_| page(200, "application/json", found.to_string())));
    let address = format!("http://localhost:{}", site.address.port());
    mount(
        &world,
        &example("brave-search.ts"),
        json!({"address": address, "dollarsPerSearch": 0.25}),
    );
    let search = || [Reply::call("web_search", json!({"queries": ["añil & co"]}))];
    assert_has(&world.play(&[], search())[0], &["has to set BRAVE_API_KEY"]);
    world.set_env("BRAVE_API_KEY", "made-up-brave-key");
    assert_eq!(world.play(&[], search()), ["1. Añil\nhttps://a.test/\nA dye"]);
    let [visit] = &site.visits()[..] else { panic!("there should be one request") };
    assert_has(&visit.query, &["q=a%C3%B1il+%26+co"]);
    assert_eq!(visit.headers["x-subscription-token"], "made-up-brave-key");
    assert_eq!(of_type(&world.events(), "budget/charge")[0]["data"]["usage"]["cost"], 0.25);
}
