//! A folder's own configuration.

use super::*;

#[test]
fn a_folders_patch_is_used_only_while_the_folder_is_trusted() {
    let world = World::new();
    let run = || {
        let model = Model::playing([]);
        let ended = world.run(&model, &["headless", "Do the task"]);
        (!offers(&model.requests()[0], "todo_write"), ended.stderr.contains("dsh trust"))
    };
    world.write(".dsh/notes.txt", "no configuration");
    assert_eq!(run(), (false, false));
    world.write(".dsh/cordis.patch.yml", "- {id: tool-todo, disabled: true}");
    world.dsh(&["trust", ".."]).ok();
    assert_eq!(run(), (false, true));
    world.dsh(&["trust"]).ok();
    assert_eq!(run(), (true, false));
    assert_has(&world.dsh(&["trust", "--list"]).ok(), &[world.workspace.to_str().unwrap()]);
    world.write(".dsh/cordis.patch.yml", "- [broken");
    world.dsh(&["trust", "--revoke"]).ok();
    assert_eq!(run(), (false, false));
    world.dsh(&["trust", "--forget"]).ok();
    assert_eq!(run(), (false, true));
    world.dsh(&["trust", "nowhere"]).fails(1, &["not a folder"]);
}
