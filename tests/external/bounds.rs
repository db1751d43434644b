//! A program has its session's permission and the keys that its row names, and no more.

use super::*;
use crate::access::terminal::Terminal;

#[test]
fn a_program_is_confined_as_its_parents_commands_are() {
    let script = r#"answer "ran$(touch made && echo ' wrote')$(touch ~/made ../made && echo ' left')$(cat ~/.ssh/id).""#;
    for (mode, said) in [
        ("read-only", "ran."),
        ("workspace-write", "ran wrote."),
        ("danger-full-access", "ran wrote left private."),
    ] {
        let world = claude(script, json!({}));
        world.write(world.user.join(".ssh/id"), " private");
        assert_has(&told(&world, CLAUDE, &["--permission", mode]), &[said]);
        assert_eq!(world.exists("made"), mode != "read-only");
        assert_eq!(world.user.join("made").exists(), mode == "danger-full-access");
    }
}

#[test]
fn without_the_network_it_starts_only_if_the_user_allows_it() {
    let (world, model) = (claude("touch started; answer fine", json!({})), parent(CLAUDE));
    world.run(&model, &["headless", "Delegate it"]).fails(0, &["--allow-network"]);
    assert!(!world.exists("started"));
    for (answer, starts) in [("n", false), ("y", true)] {
        let mut terminal = Terminal::start(&world, &model, &["headless", "Delegate it"]);
        assert_has(&terminal.allow(answer), &["network", "program"]);
        assert_eq!(terminal.finish(), Some(0));
        assert_eq!(world.exists("started"), starts);
    }
}

#[test]
fn it_gets_only_the_keys_that_are_named_and_they_stay_out_of_the_journal() {
    let (named, written) = ("sk-made-up-and-named", "made-up-and-written-down");
    let config = json!({"keys": ["NAMED_API_KEY"], "env": {"WRITTEN_TOKEN": written}});
    let mut world = claude("env > seen; answer \"$NAMED_API_KEY $WRITTEN_TOKEN\"", config);
    assert_has(&told(&world, CLAUDE, &[]), &["NAMED_API_KEY, which is not set"]);
    world.set_env("NAMED_API_KEY", named);
    world.set_env("ANTHROPIC_API_KEY", "sk-made-up-and-not-named");
    assert_has(&told(&world, CLAUDE, &[]), &["completed"]);

    let seen = world.read("seen");
    assert_has(&seen, &[named, written]);
    assert!(!seen.contains(API_KEY) && !seen.contains("not-named"), "{seen}");
    let journal = json!([world.events(), world.events_of(&child_id(&world))]).to_string();
    assert!(!journal.contains(named) && !journal.contains(written), "{journal}");
}

#[test]
fn its_home_is_temporary_with_the_users_settings_and_a_login_only_if_that_is_listed() {
    let script = r#"cd "$CODEX_HOME"; { pwd; cat config.toml auth.json; } > "$OLDPWD/seen"
        echo changed >> config.toml; echo renewed > auth.json"#;
    for is_listed in [false, true] {
        let writable = Vec::from_iter(is_listed.then_some("~/.codex/auth.json"));
        let world = world_with("subagent-codex", script, json!({"writable": writable}));
        let settings = world.write(world.user.join(".codex/config.toml"), "settings\n");
        let login = world.write(world.user.join(".codex/auth.json"), "login\n");
        told(&world, "subagent_codex", &[]);
        let seen = world.read("seen");
        let (home, contents) = seen.split_once('\n').unwrap();
        assert_eq!(contents, if is_listed { "settings\nlogin\n" } else { "settings\n" });
        assert_eq!(world.read(login), if is_listed { "renewed\n" } else { "login\n" });
        assert!(world.read(settings) == "settings\n" && !world.exists(home));
    }
}

#[test]
fn a_subagent_without_a_shell_cannot_get_one_through_a_program() {
    let world = claude("touch started; answer fine", json!({}));
    let narrow = json!({"description": "Narrow", "prompt": "Delegate", "tools": ["read", CLAUDE]});
    let done = || Reply::say("done");
    let replies = [Reply::call("subagent", narrow), delegate(CLAUDE), done(), done()];
    let count = std::sync::Mutex::new(0..);
    let model = Model::start(move |_| replies[count.lock().unwrap().next().unwrap()].clone());
    world.run(&model, &RUN).ok();
    assert_has(&model.requests()[2].results()[0], &["runs commands"]);
    assert!(!world.exists("started"));
}

#[test]
fn an_acp_agent_is_allowed_an_edit_once_and_only_where_the_session_may_write() {
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({"kind": kind, "optionId": kind}));
    let request = json!({"toolCall": {"toolCallId": "a", "kind": "edit"}, "options": options});
    let asking = printing([
        json!({"id": 1, "result": {"protocolVersion": 1}}),
        json!({"id": 2, "result": {"sessionId": "s"}}),
        json!({"id": 3, "method": "session/request_permission", "params": request}),
    ]);
    let world = world_with("subagent-acp", &format!("{asking}grep -m1 outcome >&2"), json!({}));
    for (mode, chosen) in [("workspace-write", "allow_once"), ("read-only", "reject_once")] {
        assert_has(&told(&world, "subagent_acp", &["--permission", mode]), &[chosen]);
    }
}

#[test]
fn its_changes_are_the_agents_and_an_isolated_one_hands_back_a_diff() {
    let world = claude("echo new > made; answer fine", json!({}));
    let isolated = json!({"description": "Make it", "prompt": "Make it", "isolated": true});
    let said =
        world.play(&["--allow-network"], [Reply::call(CLAUDE, isolated), Reply::say("done")]);
    assert_has(&said[0], &["+new"]);
    assert!(!world.exists("made"));

    told(&world, CLAUDE, &[]);
    let events = world.events_of(&child_id(&world));
    let last = of_type(&events, "workspace/snapshot").pop().unwrap().to_string();
    assert_has(&last, &["\"made\"", "\"by\":\"agent\""]);
}
