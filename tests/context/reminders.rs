//! The todo list, and the reminders about repeated calls and unchecked changes.

use super::*;

pub fn todos(items: &[(&str, &str)]) -> Reply {
    let items = items.iter().map(|(content, status)| json!({"content": content, "status": status}));
    Reply::call("todo_write", json!({"todos": items.collect::<Vec<_>>()}))
}

/// For each reminder, how many results came before it.
fn reminded_after(request: &Request) -> Vec<usize> {
    let mut results = 0;
    let items = request.items.iter().filter_map(|item| {
        results += usize::from(item.kind == Kind::Result);
        (item.kind == Kind::User && item.text.contains("times in a row")).then_some(results)
    });
    items.collect()
}

#[test]
fn the_todo_list_is_journaled_and_not_repeated_while_in_sight() {
    let world = World::new();
    let replies = [
        todos(&[("Read", "completed"), ("Fix", "in_progress")]),
        todos(&[(" ", "pending")]),
        todos(&[("Twice", "pending"), ("Twice ", "completed")]),
        todos(&[("Odd", "done")]),
    ];
    let results = last_request(&world, &["headless", "Go"], replies).results().concat();
    in_order(&results, &["1 of 2 completed", "is blank", "listed twice", "must be \"pending\" or"]);
    assert_eq!(ours(&told_on_resume(&world, "Again")), "Go\nAgain");
    assert_eq!(of_type(&world.events(), "todo/write").len(), 1);
    in_order(&world.dsh(&["replay"]).ok(), &["[completed] Read", "[in_progress] Fix"]);
}

#[test]
fn identical_calls_bring_reminders_at_three_five_and_eight() {
    let spellings = [r#"{"file_path":"gone","limit":1}"#, r#"{ "limit": 1, "file_path": "gone" }"#];
    let replies = (0..11).map(|n| Reply::call_with_text("read", spellings[n % 2]));
    let request = last_request(&World::new(), &["headless", "Go"], replies);
    assert_eq!(reminded_after(&request), [3, 5, 8]);
    in_order(&request.user_text(), &["same call 3", "called read 5 times", "called read 8 times"]);
}

#[test]
fn another_call_or_a_new_prompt_starts_the_count_again() {
    let world = World::new();
    last_request(&world, &["headless", "Go"], ["a", "a", "b", "a", "a"].map(read));
    let four = Reply::calls(vec![("read", json!({"file_path": "a"})); 4]);
    let request = last_request(&world, &["resume", &world.session(), "Again"], [four]);
    assert_eq!(reminded_after(&request), [9]);
}

#[test]
fn excluded_tools_neither_count_nor_break_a_run() {
    let world = World::new();
    world.patch("- {id: repeat-tool-reminder, config: {thresholds: [2], exclude: ['todo_*']}}");
    let replies = [read("a"), todos(&[]), todos(&[]), read("a"), todos(&[])];
    assert_eq!(reminded_after(&last_request(&world, &["headless", "Go"], replies)), [4]);
}

#[test]
fn a_step_that_is_asked_again_gets_one_reminder() {
    let world = World::new();
    let model = Model::playing([read("a"), read("a"), read("a"), Reply::say("…").then_hang()]);
    let running = world.start(&model, &["headless", "Go"]);
    model.wait_for_requests(4);
    running.kill();
    assert_eq!(reminded_after(&last_request(&world, &["resume"], [])), [3]);
}

#[test]
fn changes_that_were_never_run_bring_one_reminder_before_the_end() {
    let code = |name| write(name, "print(1)");
    let cases = [
        (vec![code("a.py")], 1),
        (vec![bash("true"), code("a.py"), read("a.py")], 1),
        (vec![code("a.py"), Reply::say("Done."), code("b.py")], 1),
        (vec![code("a.py"), bash("true")], 0),
        (vec![write("README.md", "Words.")], 0),
        (vec![code("../refused.py")], 0),
    ];
    check_each(&cases, |(replies, reminders)| {
        let world = World::new();
        let told = last_request(&world, &["headless", "Go"], replies.clone()).user_text();
        assert_eq!(told.matches("run nothing since").count(), *reminders, "{told}");
        assert_eq!(
            told_on_resume(&world, "Thanks").matches("run nothing since").count(),
            *reminders
        );
    });
}
