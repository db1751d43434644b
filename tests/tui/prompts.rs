//! Approvals, questions and plans.

use super::*;

#[test]
fn an_approval_shows_the_whole_command_and_can_stand_for_the_session() {
    let world = World::new();
    let model =
        Model::playing([escalated("touch one"), escalated("touch one"), Reply::say("Twice.")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen
        .until_asked()
        .looks_like("approval")
        .press("2")
        .until_said("Twice.")
        .until("allowed for this session: network access, for ")
        .until("allowed earlier");

    let long: String = (0..60).map(|n| format!("echo part-{n}.\n")).collect();
    let model = Model::playing([escalated(&format!("{long}echo a\u{200b}b\x1b[2J"))]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    let shown = screen.until_asked().all();
    assert_has(&shown, &["part-0.", "part-59.", r"a\u{200b}b\u{1b}[2J", "That is 61 rows"]);
    screen.press("e").until("What should it do instead?").send("Use the cache").until_said("done");
    assert_has(&model.requests()[1].results()[0], &["Use the cache"]);
}

#[test]
fn an_approval_of_a_write_shows_its_diff() {
    let world = World::new();
    let write = json!({"file_path": "a.txt", "content": "one\ntwo\n", "sandbox_permissions": "workspace-write"});
    let model = Model::playing([Reply::call("write", write)]);
    let mut screen = Screen::open(&world, &model, &["--permission", "read-only", "Do the task"]);
    screen
        .until_asked()
        .until("  +one\n  +two\n  This is the whole file")
        .press("n")
        .until("refused by the user")
        .until_said("done");
    assert!(!world.exists("a.txt"));
}

#[test]
fn keys_that_were_meant_for_the_editor_answer_nothing() {
    let world = World::new();
    let model = Model::playing([held_command(), escalated("touch allowed")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until("│ line 42");
    world.write("go", "");
    // Enter on an empty line leaves no draft, so only the wait for a pause keeps the prompt shut.
    wait_until("the prompt is shown", || {
        screen.press("\r").text().contains("Allow network access?")
    });
    screen.press("y").until("› y\n").until("tab to answer").press("yy3").until("› yyy3\n");
    assert!(!world.exists("allowed"));

    wait_until("the prompt takes keys", || {
        // Tab does nothing until the keys have been still.
        screen.press("\t").text().contains("esc to stop")
    });
    screen.press("\r").press("y").until("allowed once").until("› yyy3\n");
    world.wait_for_file("allowed");
}

#[test]
fn escape_at_a_prompt_interrupts_the_turn() {
    let world = World::new();
    let model = Model::playing([escalated("touch allowed")]);
    let mut screen = Screen::open(&world, &model, &["Do the task"]);
    screen.until_asked().press(ESC).until("Interrupted").until_gone("Allow network access?").quit();
    assert!(!world.exists("allowed"));
}

#[test]
fn questions_take_a_key_several_ticks_or_text() {
    let world = World::new();
    let options =
        json!([{"label": "Red", "description": "Warm"}, {"label": "Green"}, {"label": "Blue"}]);
    let questions = json!([
        {"id": "one", "question": "Which colour?", "options": options},
        {"id": "many", "question": "Which others?", "options": options, "multi_select": true},
        {"id": "free", "question": "Its name?"},
    ]);
    let model = Model::playing([Reply::call("ask_user_question", json!({"questions": questions}))]);
    let mut screen = Screen::open(&world, &model, &["Ask me"]);
    screen.until_asked().press("2").until("space ticks").press("13").looks_like("question");
    screen
        .send("")
        .until("Its name?")
        .until("\n  enter to confirm · esc to stop")
        .send("小明")
        .until_said("done");
    let answers: Value = serde_json::from_str(&model.requests()[1].results()[0]).unwrap();
    assert_eq!(answers["answers"][0]["selected"], json!(["Green"]));
    assert_eq!(answers["answers"][1]["selected"], json!(["Red", "Blue"]));
    assert_eq!(answers["answers"][2]["custom"], "小明");
}

#[test]
fn a_plan_is_read_whole_and_approving_it_ends_plan_mode() {
    let world = World::new();
    let plan = "# Greet\n\n1. Write `a.txt`\n2. Check it";
    let model =
        Model::playing([Reply::call("exit_plan_mode", json!({"plan": plan})), bash("touch a.txt")]);
    let mut screen = Screen::open(&world, &model, &[]);
    screen.press("\x1b[Z").until("plan mode · read-only").send("Plan a greeting").until_asked();
    screen.looks_like("plan").press("1").until_said("done").until("workspace-write");
    assert!(world.exists("a.txt"));
}
