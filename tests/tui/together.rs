//! Several sessions in one folder.

use super::*;

#[test]
fn a_second_session_is_told_of_the_first_unless_it_has_a_worktree() {
    let (world, model) = (World::new(), Model::start(|_| Reply::say("Noted.")));
    let mut first = Screen::open(&world, &model, &["the first task"]);
    first.until_said("Noted.");
    let mut second = Screen::open(&world, &model, &["the second task"]);
    second.until("the first task").until_said("Noted.").quit();

    let mut third = Screen::open(&world, &model, &["--worktree", "the third task"]);
    third
        .until("works in a copy")
        .until_said("Noted.")
        .send("/worktree remove")
        .until("is removed");
    assert!(!third.all().contains("the first task"));
    third.quit();
    first.quit();
    Screen::open(&world, &model, &["-c"]).until("the third task").quit();
}
