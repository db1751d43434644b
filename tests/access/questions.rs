//! `ask_user_question`.

use super::{terminal::Terminal, *};

fn ask(questions: Value) -> Reply {
    Reply::call("ask_user_question", json!({"questions": questions}))
}

fn offers_the_tool(model: &Model) -> bool {
    model.requests()[0].tools().contains(&"ask_user_question".into())
}

#[test]
fn choices_and_typed_answers_reach_the_model() {
    let options = json!([{"label": "Red", "description": "warm\x1b[2J"}, {"label": "Green"}, {"label": "Blue"}]);
    let model = Model::playing([ask(json!([
        {"id": "one", "header": "Colour", "question": "Which?", "options": options},
        {"id": "many", "question": "Which too?", "options": options, "multi_select": true},
        {"id": "own", "question": "And?", "options": options},
        {"id": "free", "question": "How many?"},
    ]))]);
    let world = World::new();
    let mut terminal = Terminal::start(&world, &model, &TASK);
    for line in ["", "4", "1,2", "2", "3, 1", "añil, please", "2"] {
        assert!(!terminal.until("Answer: ").contains("\x1b[2J"));
        terminal.press(&format!("{line}\r"));
    }
    assert_eq!(terminal.finish(), Some(0));
    let expected = json!({"answers": [
        {"id": "one", "selected": ["Green"]},
        {"id": "many", "selected": ["Red", "Blue"]},
        {"id": "own", "selected": [], "custom": "añil, please"},
        {"id": "free", "selected": [], "custom": "2"},
    ]});
    assert_eq!(last_results(&model), [expected.to_string()]);
    assert!(offers_the_tool(&model));
}

#[test]
fn with_nobody_to_answer_the_tool_is_not_offered() {
    let model = Model::playing([]);
    World::new().run(&model, &TASK).ok();
    assert!(!offers_the_tool(&model));
}

#[test]
fn bad_questions_and_a_user_who_has_gone_are_results() {
    let question = json!({"id": "a", "question": "Well?"});
    let model =
        Model::playing([json!([]), json!([question, question]), json!([question])].map(ask));
    let world = World::new();
    let mut terminal = Terminal::start(&world, &model, &TASK);
    terminal.until("Answer: ");
    terminal.press("\x04");
    assert_eq!(terminal.finish(), Some(0));
    let results = last_results(&model);
    assert!(results[..2].iter().all(|result| result.contains("1 to 10")), "{results:?}");
    assert!(results[2].contains("Nobody is there"), "{results:?}");
}

#[test]
fn a_question_that_was_open_at_a_crash_is_asked_again() {
    let (world, model) =
        (World::new(), Model::playing([ask(json!([{"id": "a", "question": "Well?"}]))]));
    Terminal::start(&world, &model, &TASK).until("Answer: ");
    let mut terminal = Terminal::start(&world, &model, &RESUME);
    assert!(terminal.until("Answer: ").contains("Well?"));
    terminal.press("go on\r");
    assert_eq!(terminal.finish(), Some(0));
    assert!(last_results(&model)[0].contains("go on"));
}

#[test]
fn an_open_question_resumed_without_a_terminal_says_that_nobody_is_there() {
    let question = || ask(json!([{"id": "a", "question": "Well?"}]));
    let (world, model) = (World::new(), Model::playing([question(), question()]));
    Terminal::start(&world, &model, &TASK).until("Answer: ");
    world.run(&model, &["resume"]).ok();
    let results = last_results(&model);
    assert_eq!(results.len(), 2);
    results.iter().for_each(|result| assert_has(result, &["Nobody is there"]));
}
