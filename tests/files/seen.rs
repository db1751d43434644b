//! A change may replace only what the model has seen.

use super::*;

fn lines(path: &str, offset: u64, limit: u64) -> Reply {
    Reply::call("read", json!({"file_path": path, "offset": offset, "limit": limit}))
}

#[test]
fn a_file_is_replaced_only_once_every_line_has_been_shown() {
    let world = World::new();
    world.write("a.txt", "1\n2\n3\n4\n5\n");
    let replies =
        [lines("a.txt", 1, 2), write("a.txt", "x"), lines("a.txt", 4, 9), write("a.txt", "x")];
    let results = world.play(&[], replies);
    has(&results[1], "its lines from 3 on");
    has(&results[3], "its line 3");
    assert_eq!(world.read("a.txt"), "1\n2\n3\n4\n5\n");
    let rest = [lines("a.txt", 3, 1), edit("a.txt", "3", "three"), write("a.txt", "x")];
    world.play(&["--session-id", &world.session()], rest);
    assert_eq!(world.read("a.txt"), "x");
}

#[test]
fn a_cut_line_is_not_written_back_even_after_an_edit() {
    let world = World::new();
    let logo = "bG9nbw".repeat(1500);
    world.write("page.html", format!("<h1>Old</h1>\n{logo}\n"));
    let replace = || write("page.html", "<h1>New</h1>\nbG9nbw… [line cut]\n");
    let results =
        world.play(&[], [read("page.html"), replace(), edit("page.html", "Old", "New"), replace()]);
    has(&results[1], "its line 2");
    assert_eq!(world.read("page.html"), format!("<h1>New</h1>\n{logo}\n"));
}

#[test]
fn a_reference_to_some_lines_licenses_no_whole_write() {
    let (world, model) = (World::new(), Model::playing([write("a.txt", "x"), write("b.txt", "x")]));
    ["a.txt", "b.txt"].iter().for_each(|name| drop(world.write(name, "1\n2\n3\n")));
    world.run(&model, &["headless", "Fix @a.txt:1-2 and @b.txt"]).ok();
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["1\n2\n3\n", "x"]);
}

#[test]
fn a_view_that_a_summary_has_replaced_licenses_no_whole_write() {
    let world = World::new();
    world.write("a.txt", "precious\n".repeat(200));
    let replies = [
        read("a.txt"),
        bash("seq 2000"),
        Reply::call("compact", json!({})),
        Reply::say("a.txt was read."),
        write("a.txt", "from memory"),
    ];
    has(world.play(&[], replies).last().unwrap(), "was not replaced");
    assert_eq!(world.read("a.txt"), "precious\n".repeat(200));
    world.play(&["--session-id", &world.session()], [read("a.txt"), write("a.txt", "new")]);
    assert_eq!(world.read("a.txt"), "new");
}

#[test]
fn lines_that_a_command_or_a_search_has_shown_can_be_edited() {
    let world = World::new();
    world.write("a.py", "def f():\n    return 1\n\ndef g():\n    return 2\n");
    world.write("b.py", "limit = 10\n");
    let replies = [
        bash("cat -n a.py | head -2"),
        edit("a.py", "def g():", "def h():"),
        edit("a.py", "def f():\n    return 1", "def f():\n    return 3"),
        write("a.py", "lost"),
        read("b.py"),
        bash("sed -i s/10/20/ b.py"),
        grep("limit"),
        edit("b.py", "limit = 20", "limit = 30"),
    ];
    let results = world.play(&[], replies);
    has(&results[1], "you have not read it");
    assert_eq!(world.read("a.py"), "def f():\n    return 3\n\ndef g():\n    return 2\n");
    assert_eq!(world.read("b.py"), "limit = 30\n");
}
