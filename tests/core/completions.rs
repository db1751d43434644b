//! `dsh completions`.

use super::*;

#[test]
fn bash_completes_commands_and_their_flags() {
    let world = World::new();
    world.write("dsh.bash", world.dsh(&["completions", "bash"]).ok());
    let offer = |typed: &str| {
        let script = format!(
            "source dsh.bash; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _dsh dsh \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Running::start(world.program("bash").args(["-c", &script])).wait().ok()
    };
    assert_eq!([offer("dsh rew"), offer("dsh fork --in")], ["rewind\n", "--into\n"]);
}

#[test]
fn the_help_describes_every_argument_of_every_command() {
    let (world, mut commands) = (World::new(), vec![Vec::<String>::new()]);
    while let Some(command) = commands.pop() {
        let words: Vec<_> = command.iter().map(String::as_str).chain(["-h"]).collect();
        for section in world.dsh(&words).ok().split("\n\n").filter(|it| !it.starts_with("Example"))
        {
            let entries = section.replace("\n          ", "  ");
            for entry in entries.lines().filter(|line| line.starts_with("  ")) {
                let (name, about) = entry.trim().split_once("  ").unwrap_or((entry, ""));
                assert!(about.trim().starts_with(|c| c != '['), "{command:?}: {name}");
                if section.starts_with("Commands:") && name != "help" {
                    commands.push([&command[..], &[name.into()]].concat());
                }
            }
        }
    }
}

#[test]
fn each_command_gets_a_manual_page() {
    let world = World::new();
    world.dsh(&["completions", "--man", "man"]).ok();
    assert_has(&world.read("man/dsh.1"), &["rewound and forked", "dsh\\-bisect(1)"]);
    assert_has(&world.read("man/dsh-fork.1"), &["The last event to keep"]);
}
