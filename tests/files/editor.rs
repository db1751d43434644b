//! `str_replace_editor`, which is offered only when its row is enabled.

use super::*;

fn editor(command: &str, path: &str, mut rest: Value) -> Reply {
    (rest["command"], rest["path"]) = (command.into(), path.into());
    Reply::call("str_replace_editor", rest)
}

#[test]
fn the_editor_views_creates_replaces_and_inserts() {
    let world = World::new();
    world.write("a.txt", "one\r\ntwo\r\nthree");
    ["src/deep/far.c", "node_modules/x.js"].iter().for_each(|path| drop(world.write(path, "")));
    has(&world.play(&[], [editor("view", ".", json!({}))])[0], "there is no tool");

    world.patch("- { id: tool-str-replace-editor, disabled: false }");
    let results = world.play(
        &[],
        [
            editor("view", ".", json!({})),
            editor("view", "a.txt", json!({"view_range": [2, -1]})),
            editor("create", "a.txt", json!({"file_text": "lost"})),
            editor("insert", "a.txt", json!({"insert_line": 9, "new_str": "nine"})),
            editor("str_replace", "a.txt", json!({"old_str": "two\n"})),
            editor("insert", "a.txt", json!({"insert_line": 0, "new_str": "zero"})),
            editor("insert", "a.txt", json!({"insert_line": 3, "new_str": "four\nfive\n"})),
            editor("create", "b.txt", json!({"file_text": "new"})),
        ],
    );
    assert!(results[0].ends_with(":\na.txt\nsrc/\nsrc/deep/"), "{}", results[0]);
    assert_eq!(results[1], "2: two\n3: three");
    has(&results[2], "exists already");
    has(&results[3], "ends at line 3");
    assert_eq!(world.read("a.txt"), "zero\r\none\r\nthree\r\nfour\r\nfive");
    assert_eq!(world.read("b.txt"), "new");
}
