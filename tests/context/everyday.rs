//! `/review`, `/revert`, `/init`, `/context` and `/cost`.

use super::*;

fn command(world: &World, model: &Model, text: &str) -> String {
    world.run(model, &["resume", text]).ok()
}

#[test]
fn a_review_sees_the_diff_without_secrets_and_can_change_nothing() {
    let world = World::new();
    world.write("settings.ini", format!("key = {API_KEY}\n"));
    world.play(&[], [bash("echo 'retries = 0' >> settings.ini")]);
    let model = Model::playing([bash("touch by-reviewer"), Reply::say("1. No retry is made.")]);
    assert_has(&command(&world, &model, "/review mind the retries"), &["1. No retry is made."]);
    let asked = model.requests()[0].user_text();
    in_order(&asked, &["mind the retries", "settings.ini (modified)", "+retries = 0"]);
    assert!(
        !asked.contains(API_KEY) && !world.exists("by-reviewer") && model.requests().len() == 2
    );
    in_order(&told_on_resume(&world, "Mend it"), &["No retry is made", "Mend it"]);

    assert_eq!(world.run(&model, &["resume", "/review turn:2"]).code, 1);
    world.run(&model, &["headless", "/review"]).ok();
    assert!(model.requests().pop().unwrap().user_said("not committed yet"));
}

#[test]
fn a_revert_never_takes_what_the_user_wrote_since() {
    let (world, model) = (World::new(), Model::playing([]));
    world.write("a b.txt", "one\n");
    world.play(&[], [bash("echo two > 'a b.txt'; echo new > turn:1")]);
    world.write("a b.txt", "mine\n");
    world.write("turn:1", "new\nand mine\n");
    for (text, why) in [
        ("/revert a b.txt", "has changed again in the same place"),
        ("/revert ./turn:1", "has changed again in the same place"),
        ("/revert ../outside", "has not changed"),
        ("/revert hunk:0 a b.txt", "no such hunk"),
        ("/revert turn:9 a b.txt", "has had only 1 turn"),
        ("/revert", "name a file"),
    ] {
        let ended = world.run(&model, &["resume", text]);
        assert_eq!(ended.code, 1, "{text}");
        assert_has(&(ended.stdout + &ended.stderr), &[why]);
    }
    assert_eq!([world.read("a b.txt"), world.read("turn:1")], ["mine\n", "new\nand mine\n"]);
    world.write("a b.txt", "two\n");
    command(&world, &model, "/revert a b.txt");
    assert_eq!(world.read("a b.txt"), "one\n");
    command(&world, &model, "/reapply turn:1 a b.txt");
    assert_eq!(world.read("a b.txt"), "two\n");
}

#[test]
fn init_asks_for_a_draft_and_a_command_of_the_users_own_wins() {
    let world = World::new();
    in_order(&told(&world, "/init in French"), &["Write this project's AGENTS.md", "in French"]);
    for name in ["init", "review", "context", "cost"] {
        world.write(format!(".claude/commands/{name}.md"), format!("My own {name}."));
        assert_has(&told(&world, &format!("/{name}")), &[&format!("My own {name}.")]);
    }
}

#[test]
fn context_names_what_takes_the_room_and_cost_shares_out_the_total() {
    let world = World::new();
    world.write("AGENTS.md", "Be brief.\n".repeat(300));
    let model = Model::playing([
        bash("seq 4000").with_usage(1000, 0, 10),
        Reply::call("subagent", json!({"description": "Look around", "prompt": "Look"}))
            .with_usage(2000, 0, 20),
        Reply::say("Seen.").with_usage(40_000, 0, 400),
        Reply::say("Over.").with_usage(8000, 0, 80),
    ]);
    world.run(&model, &["headless", "Count up"]).ok();
    let words =
        |text: String| text.split(' ').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
    let context = command(&world, &model, "/context");
    in_order(
        &context,
        &[
            "System prompt",
            "Tool definitions",
            "instructions:AGENTS.md",
            "Tool results",
            "bash seq 4000",
        ],
    );
    let figure = |line: &str| line.split_whitespace().rev().find_map(|it| it.parse::<i64>().ok());
    let parts = context.lines().skip(1).filter(|it| !it.starts_with(' ')).filter_map(figure);
    let total: i64 = context.split_whitespace().find_map(|it| it.parse().ok()).unwrap();
    assert!((parts.sum::<i64>() - total).abs() <= 3, "{context}");
    in_order(
        &words(command(&world, &model, "/cost")),
        &[
            "In all: 51000 tokens in, 510 out",
            "deepseek/deepseek-flash 11000 0 110 $",
            "1 Look around 40000 0 400 $",
            "1 Count up 51000 0 510 $",
        ],
    );
}

#[test]
fn a_file_that_the_user_changed_between_turns_is_reverted_only_turn_by_turn() {
    use std::os::unix::fs::PermissionsExt;
    let (world, model) = (World::new(), Model::playing([]));
    let folder = world.write("private/notes", "one\n").parent().unwrap().to_owned();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
    world.play(&[], [bash("echo agent >> private/notes")]);
    world.write("private/notes", "one\nagent\nmine\n");
    command(&world, &Model::playing([bash("rm -r private")]), "Clear out");
    assert_has(&world.dsh(&["changes"]).stderr, &["someone else's changes to private/notes"]);
    let refused = world.run(&model, &["resume", "/revert private/notes"]);
    assert_has(&(refused.stdout + &refused.stderr), &["one turn at a time"]);
    command(&world, &model, "/revert turn:2 private/notes");
    assert_eq!(world.read("private/notes"), "one\nagent\nmine\n");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
