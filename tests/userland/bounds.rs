//! What holds a plugin before the agent has woken, beside other plugins, and across a crash.

use super::*;

const STEERS: &str = "conversation: true";

#[test]
fn a_commands_requests_are_on_the_budget_before_the_agent_wakes() {
    let fan = "dsh.command({ name: 'fan', async run(_, ctx) {
        const all = await Promise.allSettled([1, 2, 3, 4, 5, 6].map((n) => ctx.llm({ prompt: 'n' + n })));
        return all.filter((it) => it.status === 'fulfilled').length + ' answered';
    } });";
    let (world, model) = (World::new(), Model::start(|_| Reply::say("x")));
    let file = world.write("plugin.ts", module(STEERS, fan));
    let rows = json!([{"id": "budget", "config": {"maxSteps": 2}}, {"insert": [{"id": "it", "name": file}]}]);
    world.patch(&rows.to_string());
    assert_has(&world.run(&model, &["headless", "/fan"]).ok(), &["2 answered"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_tool_that_a_hook_hides_cannot_be_called_before_the_first_request() {
    let world = running(&module(
        STEERS,
        "dsh.hook('agent/request', async (_, next, ctx) => {
            return { tools: (await next()).tools.filter((it) => it !== 'bash') };
        });
        dsh.input(({ text }, ctx) => ctx.tools.bash({ command: 'touch made', description: 'x' }).catch((error) => error.message));",
    ));
    let model = Model::playing([]);
    world.run(&model, &TASK).ok();
    assert_has(&model.requests()[0].user_text(), &["there is no tool \"bash\""]);
    assert!(!world.exists("made"));
}

#[test]
fn a_search_engine_needs_a_permission_that_is_shown() {
    let engine = "dsh.search({ name: 'own', search: () => [] });";
    let world = running(&module("", engine));
    let ended = world.run(&Model::playing([]), &TASK);
    assert_has(&ended.stderr, &["needs \"search: true\""]);
    world.write("other.ts", module("search: true", engine));
    world.dsh(&["plugin", "add", "other.ts"]).fails(1, &["read the agent's web searches"]);
}

#[test]
fn a_file_does_not_get_a_store_by_taking_its_owners_name() {
    let world = World::new();
    let keep =
        "dsh.command({ name: 'keep', run: async (_, ctx) => { await ctx.store.set('k', 1) } });";
    let peek = "dsh.command({ name: 'peek', run: async (_, ctx) => JSON.stringify(await ctx.store.keys()) });";
    world.write("owner.ts", module("", keep));
    world.dsh(&["plugin", "add", "owner.ts", "--yes"]).ok();
    world.dsh(&["headless", "/keep"]).ok();
    mount(&world, &world.write("plugin.ts", module("", peek)), json!({}));
    assert_eq!(world.dsh(&["headless", "/peek"]).ok().trim(), "[]");
}

#[test]
fn a_resumed_tool_starts_no_second_subagent_of_the_root() {
    let world = running(&module(
        STEERS,
        "dsh.tool({ name: 'hire', description: 'A tool', resumable: true, async run(_, ctx) {
            return ctx.llm({ prompt: 'hired ' + JSON.stringify(await ctx.root.agents.start('job')) });
        } });",
    ));
    let hired = |request: &Request| request.user_text().starts_with("hired ");
    let answering = |hangs: bool| {
        Model::start(move |request| match () {
            _ if hired(request) && hangs => Reply::say("noted").then_hang(),
            _ if request.user_said("Do the task") && request.results().is_empty() => call("hire"),
            _ => Reply::say("done"),
        })
    };
    let (first, second) = (answering(true), answering(false));
    let told =
        |model: &Model| model.requests().iter().find(|it| hired(it)).map(|it| it.user_text());
    let run = world.start(&first, &TASK);
    wait_until("it has hired", || told(&first).is_some());
    run.kill();
    world.run(&second, &["resume"]).ok();
    assert_eq!(told(&second), told(&first));
}

#[test]
fn a_hook_that_answers_without_next_keeps_the_tool_from_running() {
    let world = running(&module(
        STEERS,
        "dsh.hook('tools/execute', async (_, next, ctx) => ({
            text: 'instead',
            images: [await ctx.images.add('R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=')],
        }));",
    ));
    assert_has(&world.play(&[], [bash("touch made")])[0], &["instead"]);
    assert!(!world.exists("made"));
}
