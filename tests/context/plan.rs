//! Plan mode, with and without someone to review the plan.

use super::*;
use crate::access::terminal::Terminal;

const PLAN: &str = "# Greeting\n\n1. Write a.txt";

fn propose() -> Reply {
    Reply::call("exit_plan_mode", json!({"plan": PLAN}))
}

#[test]
fn nothing_changes_in_plan_mode_even_under_full_access() {
    let world = World::new();
    world.write("seen.txt", "SEEN");
    let escalate = |wanted| {
        let command = json!({"command": "touch c", "description": "Touch", "sandbox_permissions": wanted, "justification": "Please"});
        Reply::call("bash", command)
    };
    let replies = [
        write("a", "a"),
        bash("cat seen.txt; touch b"),
        escalate("workspace-write"),
        escalate("danger-full-access"),
        Reply::call("memory", json!({"add": "A note"})),
    ];
    let args = ["headless", "--permission", "danger-full-access", "/plan off-site backups"];
    let request = last_request(&world, &args, replies);
    in_order(&request.user_text(), &["Plan mode is on", "off-site backups"]);
    let results = request.results();
    assert!(results[1].contains("SEEN"));
    assert!(results[2..].iter().all(|result| result.contains("in plan mode")), "{results:?}");
    assert!(of_type(&world.events(), "approval/asked").is_empty());

    let args = ["resume", &world.session(), "--permission", "workspace-write", "Go on"];
    last_request(&world, &args, [write("a", "a")]);
    assert!(["a", "b", "c"].iter().all(|name| !world.exists(name)));
    assert!(!world.home.join("memory").exists());
}

#[test]
fn with_nobody_to_ask_the_plan_is_printed_and_can_be_approved_later() {
    let world = World::new();
    let model =
        Model::playing([propose(), write("a.txt", "early"), Reply::say("That is my plan.")]);
    let ended = world.run(&model, &["headless", "/plan Greet"]);
    let session = world.session();
    ended.fails(0, &[&format!("dsh resume {session} \"/plan approve\"")]);
    assert_eq!(ended.stdout, format!("{PLAN}\n\nThat is my plan.\n"));
    assert!(!world.exists("a.txt"));

    let model = Model::playing([write("a.txt", "hello")]);
    assert_eq!(world.run(&model, &["resume", &session, "/plan approve"]).ok(), "done\n");
    in_order(&model.requests()[0].user_text(), &["mode is on", "mode is off", "I approve"]);
    assert_eq!(world.read("a.txt"), "hello");
}

#[test]
fn leaving_plan_mode_gives_back_no_more_than_the_user_chose() {
    let world = World::new();
    world.dsh(&["headless", "--permission", "read-only", "/plan"]).ok();
    let session = world.session();
    assert_eq!(world.dsh(&["resume", &session, "/plan off"]).ok(), "Plan mode is off.\n");
    let request = last_request(&world, &["resume", &session, "Go"], [propose(), write("a", "a")]);
    assert!(request.results()[0].contains("plan mode is off") && !world.exists("a"));
    assert_eq!(ours(&request.user_text()), "Go");
}

#[test]
fn the_user_sends_a_plan_back_and_then_approves_it() {
    let world = World::new();
    let model = Model::playing([propose(), write("early", "x"), propose(), write("late", "x")]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "/plan Greet"]);
    assert!(terminal.until("Answer: ").contains("1. Write a.txt"));
    terminal.press("add a test too\r");
    terminal.until("Answer: ");
    terminal.press("yes\r");
    assert_eq!(terminal.finish(), Some(0));
    assert!(model.requests()[1].results()[0].contains("add a test too"));
    assert!(!world.exists("early") && world.exists("late"));
}

#[test]
fn an_approval_survives_a_crash_and_is_not_asked_for_again() {
    let world = World::new();
    let model = Model::playing([propose()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "/plan Greet"]);
    terminal.until("Answer: ");
    terminal.press("1\r");
    assert_eq!(terminal.finish(), Some(0));

    let (parent, events) = (world.session(), world.events());
    let approval = of_type(&events, "tool/intent")[0]["seq"].as_u64().unwrap();
    for (at, approved) in [(approval - 1, false), (approval, true), (approval + 1, true)] {
        let (fork, file) =
            (world.dsh(&["fork", &parent, "--at", &at.to_string()]).ok(), at.to_string());
        last_request(&world, &["resume", fork.trim()], [write(&file, "x")]);
        assert_eq!(world.exists(&file), approved, "after event {at}");
    }
}
