//! Claude Code's `permissions.deny` and `permissions.ask`.

use super::*;

const PRIVATE: &str = "the salaries";

fn denying(rules: &[&str]) -> World {
    // Landlock alone cannot hide a path that a bind mount of the checkout also shows.
    let world = World::under("/var/tmp".as_ref());
    let permissions = json!({"deny": rules, "allow": ["Bash"], "ask": ["Bash(git tag *)"]});
    world.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
    world
}

fn grep() -> Reply {
    Reply::call("grep", json!({"pattern": "salar"}))
}

#[test]
fn what_may_not_be_read_reaches_no_tool_no_command_and_no_prompt() {
    let world = denying(&["Read(./payroll/**)", "Read(*.pem)", "Read(~/tax)", "Read(/a/*/b.txt)"]);
    for path in ["payroll/2026.csv", "deep/er/key.pem", "../user/tax/all", "a/x/b.txt"] {
        world.write(path, PRIVATE);
    }
    world.write("a/x/c.txt", "open to all");
    std::os::unix::fs::symlink("payroll", world.workspace.join("link")).unwrap();
    let all = "cat pay*/* link/* deep/er/* ~/tax/* a/x/*";
    let model =
        Model::playing([read("payroll/2026.csv"), read("link/2026.csv"), bash(all), grep()]);
    world.run(&model, &["headless", "Look at @payroll/2026.csv"]).ok();
    let last = model.requests().pop().unwrap();
    assert!(!last.json.to_string().contains(PRIVATE), "{:?}", last.results());
    assert_has(&last.results()[0], &["Read(./payroll/**)", ".claude/settings.json"]);
    assert_has(&last.results()[2], &["open to all"]);

    let calls = [read("deep/er/key.pem"), bash("cat payroll/*"), grep()];
    let results = world.play(&["--permission", "danger-full-access"], calls);
    assert!(results.iter().all(|it| it.contains("rule") && !it.contains(PRIVATE)), "{results:?}");
}

#[test]
fn what_may_not_be_edited_can_be_read_and_not_changed() {
    let world = denying(&["Edit(migrations/**)", "Write(*.lock)"]);
    world.write("migrations/1.sql", "kept");
    let calls = [bash("echo x > migrations/1.sql"), write("new/a.lock"), read("migrations/1.sql")];
    assert_has(&world.play(&[], calls)[2], &["kept"]);
    assert!(world.read("migrations/1.sql") == "kept" && !world.exists("new"));
}

#[test]
fn commands_hosts_and_tools_are_refused_by_their_rules() {
    let world = denying(&["Bash(git push:*)", "WebFetch(domain:a.invalid)", "todo_write"]);
    let fetch = |url| Reply::call("web_fetch", json!({"url": url}));
    let calls = [
        bash("true && git  push origin"),
        bash("sh -c 'git push'"),
        fetch("http://Docs.A.invalid./x"),
        Reply::call("todo_write", json!({"todos": []})),
        bash("git tag v1"),
        bash("git status"),
    ];
    let results = world.play(&[], calls);
    results[..4].iter().for_each(|result| assert_has(result, &["refuses this call"]));
    assert_has(&results[4], &["nobody is there", "Bash(git tag *)"]);
    assert_has(&results[5], &["No commits yet"]);
    assert_has(&world.dsh(&["headless", "/hooks"]).ok(), &["deny Bash(git push:*)"]);
}

#[test]
fn without_namespaces_a_rule_holds_and_its_price_is_explained() {
    let world = denying(&["Read(./payroll)"]);
    world.write("payroll/2026.csv", PRIVATE);
    world.patch("- {id: subprocess, config: {namespaces: false}}");
    let model = Model::playing([bash("cat pay*/*")]);
    world.run(&model, &["headless", "Look"]).fails(0, &["payroll is hidden", "deny rule"]);
    assert!(!model.requests()[1].results()[0].contains(PRIVATE));
}
