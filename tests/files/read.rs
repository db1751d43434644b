//! `read` gives bounded, valid text for any file, and `working_directory` moves where it looks.

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::*;

fn window(path: &str, offset: u64, limit: u64) -> Reply {
    Reply::call("read", json!({"file_path": path, "offset": offset, "limit": limit}))
}

#[test]
fn a_long_file_is_read_in_windows_that_say_where_to_go_on() {
    let world = World::new();
    world.write("n.txt", (1..=2500).map(|n| format!("line {n}\n")).collect::<String>());
    world.write("wide.txt", format!("{}\n", "w".repeat(999)).repeat(100));
    world.write("empty.txt", "");
    let windows = [(2499, 5), (7, 1), (2501, 1)].map(|(from, count)| window("n.txt", from, count));
    let whole = ["n.txt", "wide.txt", "empty.txt"].map(read);
    let results = world.play(&[], windows.into_iter().chain(whole));
    assert_eq!(results[0], "2499: line 2499\n2500: line 2500");
    assert_eq!(results[1], "7: line 7\n(Lines 7-7 of 2500. The rest starts at 8.)");
    has(&results[2], "the file ends at line 2500");
    assert!(results[3].ends_with("line 2000\n(Lines 1-2000 of 2500. The rest starts at 2001.)"));
    has(&results[4], "(Lines 1-51 of 100. The rest starts at 52.)");
    assert_eq!(results[5], "(The file is empty.)");
}

#[test]
fn what_is_not_a_text_file_is_refused_without_waiting() {
    let world = World::new();
    mknodat(CWD, world.workspace.join("pipe"), FileType::Fifo, Mode::from(0o600), 0).unwrap();
    world.write("a.bin", b"\x7fELF\0\0needle");
    std::os::unix::fs::symlink("loop", world.workspace.join("loop")).unwrap();
    let reads = ["pipe", "/dev/zero", "a.bin", "absent", "loop", "a\0b"].map(read);
    let results = world.play(&[], reads.into_iter().chain([write("pipe", "x"), grep("needle")]));
    let expected = [
        "not a regular file",
        "not a regular file",
        "is a binary file",
        "absent does not exist",
        "symbolic links",
        "Error: cannot open",
        "not a regular file",
        "No matches.",
    ];
    results.iter().zip(expected).for_each(|(result, expected)| has(result, expected));
}

#[test]
fn the_start_of_a_line_of_a_terabyte_comes_back_cut() {
    let world = World::new();
    let path = world.write("huge.txt", format!("first\nx{}", "é".repeat(9000)));
    fs::File::options().write(true).open(path).unwrap().set_len(1 << 40).unwrap();
    let results = world.play(&[], [read("huge.txt"), edit("huge.txt", "first", "1")]);
    let cut = format!("x{}… [line cut]", "é".repeat(999));
    assert_eq!(results[0], format!("1: first\n2: {cut}\n(Lines 1-2. The rest starts at 3.)"));
    has(&results[1], "over 64 MiB");
}

#[test]
fn paths_start_from_the_working_directory_also_after_a_resume() {
    let world = World::new();
    world.write("sub/a.txt", "inner");
    world.write(world.user.join("note.txt"), "at home");
    let cd = |path| Reply::call("working_directory", json!({"cd": path}));
    let results = world.play(&[], [cd("sub"), cd("a.txt"), read("a.txt"), read("~/note.txt")]);
    assert_eq!(results[0], world.workspace.join("sub").to_str().unwrap());
    has(&results[1], "is not a folder");
    assert_eq!(results[2..], ["1: inner", "1: at home"]);
    world.play(&["--session-id", &world.session()], [write("b.txt", "b"), write("../c.txt", "c")]);
    assert!(world.exists("sub/b.txt") && world.exists("c.txt"));
}

#[test]
fn a_slip_in_a_name_is_answered_with_the_name_that_is_there() {
    let world = World::new();
    world.write("tests/test_error.py", "");
    let results = world.play(&[], ["tests/test_errors.py", "tests/other.py"].map(read));
    has(&results[0], "does not exist. Its folder has test_error.py");
    assert!(results[1].ends_with("does not exist"), "{}", results[1]);
}
