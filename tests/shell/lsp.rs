//! The `lsp` tool, against the real clangd.

use super::*;

fn ask(operation: &str, file: &str, line: u32, character: u32) -> Reply {
    let arguments =
        json!({"operation": operation, "file_path": file, "line": line, "character": character});
    Reply::call("lsp", arguments)
}

/// With the shipped list of servers.
fn world() -> World {
    let world = World::new();
    world.patch("- {id: tool-lsp, disabled: false}");
    world
}

#[test]
fn the_first_question_already_gets_answers_from_the_whole_project() {
    let world = world();
    world.write(
        "shape.h",
        "// How large it is.\nint area(int side);\nstruct Shape { virtual int sides(); };\n",
    );
    world.write("area.cpp", "#include \"shape.h\"\nint area(int side) { return side * side; }\n");
    world.write(
        "square.cpp",
        "#include \"shape.h\"\nstruct Square : Shape { int sides() override; };\n",
    );
    world.write("main.cpp", "#include \"shape.h\"\nint main() { return area(2); }\n");
    let commands = ["area.cpp", "square.cpp", "main.cpp"].map(
        |file| json!({"directory": world.workspace, "file": file, "arguments": ["c++", "-c", file]}),
    );
    world.write("compile_commands.json", json!(commands).to_string());
    let replies = [
        ask("findReferences", "main.cpp", 2, 21),
        ask("goToDefinition", "main.cpp", 2, 21),
        ask("goToImplementation", "shape.h", 3, 28),
        ask("hover", "main.cpp", 2, 21),
    ];
    let results = world.play(&[], replies);
    let definition = "area.cpp:2:5: int area(int side) { return side * side; }";
    let others = "main.cpp:2:21: int main() { return area(2); }\nshape.h:2:5: int area(int side);";
    assert_eq!(results[0], format!("{definition}\n{others}"));
    assert_eq!(results[1], definition);
    assert!(results[2].starts_with("square.cpp:2:29:"), "{}", results[2]);
    assert_has(&results[3], &["How large it is.", "int area(int side)"]);
}

#[test]
fn positions_hold_in_a_file_as_people_save_it_and_after_it_changes() {
    let (world, file) = (world(), "my código/a #1.c");
    world.write(file, "\u{feff}int a;\r\n/* 🦀 */ int b = sizeof a;\r\n");
    let replies = [
        ask("goToDefinition", file, 2, 25),
        bash(&format!("printf '\\n\\nint a;\\nint *p = &a;' > '{file}'")),
        ask("goToDefinition", file, 4, 11),
        ask("hover", file, 1, 1),
    ];
    let results = world.play(&[], replies);
    assert_eq!(results[0], format!("{file}:1:5: int a;"));
    assert_eq!(results[2], format!("{file}:3:5: int a;"));
    assert_has(&results[3], &["No results"]);
}

#[test]
fn a_long_list_is_cut_and_says_so() {
    let world = world();
    world.write("a.c", format!("int a;\nvoid f() {{\n{}}}\n", "a++;\n".repeat(149)));
    let result = &world.play(&[], [ask("findReferences", "a.c", 1, 5)])[0];
    assert_eq!(result.lines().count(), 101);
    assert!(result.ends_with("[50 more not shown]"), "{result}");
}

#[test]
fn a_bad_question_or_a_bad_server_gets_a_clear_error() {
    let servers = r#"{timeoutMs: 2000, servers: {
        a: {command: no-such-server, extensionToLanguage: {.a: a}},
        b: {command: sh, args: [-c, "echo banner; echo start >> starts; echo bad flag >&2"], extensionToLanguage: {.b: b}},
        c: {command: sleep, args: ["300"], extensionToLanguage: {.c: c}}}}"#;
    let world = world_with("tool-lsp", servers);
    for file in ["x.a", "x.b", "x.c", "x.d"] {
        world.write(file, "abc\n");
    }
    let cases = [
        ("x.a", 1, 1, "cannot start no-such-server"),
        ("x.b", 1, 1, "bad flag"),
        ("x.b", 1, 1, "ended before it answered"),
        ("x.c", 1, 1, "stopped after 2 seconds"),
        ("x.d", 1, 1, "no language server is set up for x.d"),
        ("missing.c", 1, 1, "missing.c"),
        ("x.c", 0, 1, "lines 1 to 1, not 0"),
        ("x.c", 2, 1, "lines 1 to 1, not 2"),
        ("x.c", 1, 9, "characters 1 to 3, not 9"),
    ];
    let results = world
        .play(&[], cases.map(|(file, line, character, _)| ask("hover", file, line, character)));
    for (result, (.., why)) in results.iter().zip(cases) {
        assert_has(result, &["Error", why]);
    }
    assert_eq!(world.read("starts"), "start\nstart\n");
}
