//! `dsh plugin test` itself.

use super::*;

fn tested(permissions: &str, setup: &str, cases: Value) -> World {
    let world = World::new();
    world.write("own/plugin.ts", module(permissions, setup));
    world.write("own/plugin.test.yml", cases.to_string());
    world
}

#[test]
fn each_entry_is_checked_against_its_own_session() {
    let setup = "dsh.command({ name: 'save', run: (_, ctx) => ctx.emit('saved', {}) });
        dsh.command({ name: 'poll', run: (_, ctx) => ctx.llm({ prompt: 'Any news?' }) });";
    let cases = json!([
        {"name": "turn", "prompt": "Go"},
        {"name": "stale", "after": "home", "prompt": "/save", "expect": {"sent": ["Go"]}},
        {"name": "own", "after": "home", "prompt": "/save", "expect": {"events": ["demo/saved"]}},
        {"name": "asks", "prompt": "/poll", "expect": {"sent": ["Any news?"]}},
    ]);
    let ended = tested("conversation: true", setup, cases).dsh(&["plugin", "test", "own"]);
    assert_has(&ended.stdout, &["FAILED  stale", "3 passed and 1 failed"]);
}

#[test]
fn what_lies_beyond_the_sandbox_is_approved_first() {
    let world = tested("unconfined: ['true']", "", json!([{"name": "a", "prompt": "Go"}]));
    world.dsh(&["plugin", "test", "own"]).fails(1, &["OUTSIDE the sandbox", "not approved"]);
    assert_has(&world.dsh(&["plugin", "test", "own", "--yes"]).ok(), &["1 passed"]);
}

#[test]
fn a_hook_that_never_answers_fails_its_test() {
    let setup = "dsh.hook('agent/request', () => new Promise((go) => setTimeout(go, 1e9)));";
    let cases = json!([{"name": "a", "prompt": "Go", "timeoutMs": 500}]);
    let ended = tested("conversation: true", setup, cases).dsh(&["plugin", "test", "own"]);
    assert_has(&ended.stdout, &["did not end in 500 ms", "0 passed and 1 failed"]);
}
