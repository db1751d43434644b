//! What tool calls meet beside a plugin that has failed, and what a plugin may not do unbidden.

use super::*;

fn result_of_a_call(world: &World) -> String {
    world.play(&[], [bash("echo ran$((40+2))")]).remove(0)
}

#[test]
fn tools_work_beside_faulty_plugins_that_are_plainly_no_guards() {
    let sources = [
        module("", "null.x"),
        module("", "dsh.hook('agent/request', () => {})"),
        module("", &tool("bash", "() => 1")),
        module("conversation: true", "null.x").replacen("name:", "guard: false, name:", 1),
    ];
    let (world, mut rows) = (World::new(), Vec::new());
    for (place, source) in sources.iter().enumerate() {
        let file = world.write(format!("{place}/plugin.ts"), source);
        rows.push(json!({"id": format!("case-{place}"), "name": file}));
    }
    world.patch(&json!([{"insert": rows}]).to_string());
    assert_has(&result_of_a_call(&world), &["ran42"]);
}

#[test]
fn a_plugin_whose_setup_fails_is_what_it_was_when_it_last_ran() {
    let guard = "dsh.hook('tools/pre-execute', () => {})";
    for (setup, afterwards) in [("", "ran42"), (guard, "guards them is down")] {
        let world = running(&module("conversation: true", setup));
        assert_has(&result_of_a_call(&world), &["ran42"]);
        world.write("plugin.ts", module("conversation: true", "null.x"));
        assert_has(&result_of_a_call(&world), &[afterwards]);
    }
}

#[test]
fn a_guard_that_lacks_its_permission_is_not_skipped() {
    let world = running(&module("", "dsh.hook('tools/pre-execute', () => {})"));
    assert_has(&result_of_a_call(&world), &["guards them is down", "conversation: true"]);
}

#[test]
fn with_nobody_to_ask_about_a_possible_guard_the_refusal_names_the_file_and_the_way_out() {
    for source in ["{,".into(), module("conversation: true", "null.x")] {
        let world = running(&source);
        let way_out = "- { id: it, disabled: true }";
        assert_has(&result_of_a_call(&world), &["nobody is there", "plugin.ts failed", way_out]);
        world.patch(&format!(
            "- insert: [{{ id: it, name: {} }}]\n{way_out}",
            json!(world.workspace.join("plugin.ts"))
        ));
        assert_has(&result_of_a_call(&world), &["ran42"]);
    }
}

#[test]
fn a_drawing_cannot_write_the_draft_quit_or_restart_its_plugin() {
    for act in ["ui.draft('x')", "ui.quit()", "reload()"] {
        let setup = format!("dsh.status((ctx) => ctx.{act})");
        let world = running(&module("interface: true", &setup));
        assert_has(&world.dsh(&["headless", "/panels"]).ok(), &["works only in a command"]);
    }
}

#[test]
fn a_command_takes_the_keys_only_once() {
    let setup = "dsh.panel({ title: 'Keys', render() {}, key() {} });
        dsh.command({ name: 'grab', async run(_, { ui }) { await ui.focus('Keys'); await ui.focus('Keys') } });";
    let world = running(&module("interface: true", setup));
    world.dsh(&["headless", "/grab"]).fails(1, &["only once"]);
}

#[test]
fn a_drawing_of_too_many_runs_is_refused() {
    let world = running(&module("", "dsh.status(() => Array(10001).fill('x'))"));
    assert_has(&world.dsh(&["headless", "/panels"]).ok(), &["10000 runs at most"]);
}

#[test]
fn a_listener_on_requests_that_never_answers_is_stopped() {
    let world = running(&module("conversation: true", "dsh.wire(() => new Promise(() => {}))"));
    let ended = world.run(&Model::playing([]), &TASK);
    assert_has(&ended.stderr, &["demo gave no answer in 3 s"]);
    assert_has(&ended.ok(), &["done"]);
}
