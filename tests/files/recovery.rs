//! A change that was cut off after its intent was recorded is finished, and never made twice.
//!
//! A fork at the intent is the journal that such a crash leaves.

use super::*;

/// Runs `replies`, sets `a.txt` to `found`, and resumes from the last event of `kind`. Gives the
/// last result.
fn resume_from(world: &World, kind: &str, replies: &[Reply], found: Option<&str>) -> String {
    world.play(&[], replies.to_vec());
    let at = of_type(&world.events(), kind).last().unwrap()["seq"].to_string();
    let fork = world.dsh(&["fork", "--at", &at]).ok();
    match found {
        Some(content) => drop(world.write("a.txt", content)),
        None => fs::remove_file(world.workspace.join("a.txt")).unwrap(),
    }
    let model = Model::playing([]);
    world.run(&model, &["resume", fork.trim()]).ok();
    model.requests()[0].results().pop().unwrap()
}

#[test]
fn an_interrupted_edit_is_finished_reported_or_left_to_the_file_s_new_owner() {
    for (found, after, result) in [
        ("one\n", "one more\n", "Updated a.txt"),
        ("one more\n", "one more\n", "was made before the run was interrupted"),
        ("one by the user\n", "one by the user\n", "something else has changed a.txt"),
    ] {
        let world = World::new();
        world.write("a.txt", "one\n");
        let replies = [read("a.txt"), edit("a.txt", "one", "one more")];
        has(&resume_from(&world, "tool/intent", &replies, Some(found)), result);
        assert_eq!(world.read("a.txt"), after);
    }
}

#[test]
fn an_interrupted_creation_is_finished_or_reported() {
    for (found, result) in [(None, "Created a.txt"), (Some("new"), "was made before")] {
        let world = World::new();
        has(&resume_from(&world, "tool/intent", &[write("a.txt", "new")], found), result);
        assert_eq!(world.read("a.txt"), "new");
    }
}

#[test]
fn an_interrupted_move_of_the_working_directory_is_not_made_twice() {
    let world = World::new();
    world.write("sub/sub/a.txt", "");
    let cd = Reply::call("working_directory", json!({"cd": "sub"}));
    let result = resume_from(&world, "working-directory/change", &[cd], Some(""));
    assert_eq!(result, world.workspace.join("sub").to_str().unwrap());
}
