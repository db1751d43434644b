//! Random changes by tool and by shell: every step can be gone back to, and every rewind undone.

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;

const STEPS: usize = 14;
const NAMES: [&str; 6] = ["a", "b.txt", "é x", "-d", "a.b", "e"];

fn random_path(random: &mut Rng) -> String {
    let parts = (0..random.usize(1..=3)).map(|_| NAMES[random.usize(..NAMES.len())]);
    format!("./{}", parts.collect::<Vec<_>>().join("/"))
}

/// Many of these fail, as a model's do: a folder is in the way, or there is nothing to move.
pub fn random_command(random: &mut Rng) -> String {
    let (one, other, number) = (random_path(random), random_path(random), random.u8(10..100));
    match random.u8(..11) {
        0 | 1 => {
            format!("mkdir -p \"$(dirname '{one}')\"; [ -L '{one}' ] || echo {number} > '{one}'")
        }
        2 => format!("rm -rf '{one}'"),
        3 => format!("mv '{one}' '{other}'"),
        4 => format!("rm -rf '{one}'; mkdir -p '{one}'"),
        5 => format!("rm -rf '{one}'; ln -s nowhere/{number} '{one}'"),
        6 => format!("chmod {} '{one}'", ["700", "755", "750"][random.usize(..3)]),
        7 => format!("rm -rf '{one}'; printf '\\0\\377{number}' > '{one}'"),
        8 => format!("rm -rf '{one}'; : > '{one}'"),
        9 => format!("echo {number} > \"$(printf 'odd\\377\\nname')\""),
        // The same size and the same modification time.
        _ => format!("echo {number} > same; touch -d 2020-01-01 same"),
    }
}

fn random_step(random: &mut Rng) -> Reply {
    let path = match random.u8(..6) {
        0 => random_path(random),
        1 => ["old.log", "new.log", "out/old", "out/in/new"][random.usize(..4)].into(),
        _ => return bash(&(0..4).map(|_| random_command(random)).collect::<Vec<_>>().join("\n")),
    };
    let content = format!("written {}\r\n", random.u8(..));
    Reply::calls([
        ("read", json!({"file_path": path})),
        ("write", json!({"file_path": path, "content": content})),
    ])
}

fn check(seed: u64, world: &World) {
    for path in ["a/b.txt", "e", "old.log", "out/old", "out/other"] {
        world.write(path, path);
    }
    world.write(".gitignore", "*.log\n/out/\n");
    let seen = Arc::new(Mutex::new((Rng::with_seed(seed), Vec::new())));
    let (script, workspace) = (seen.clone(), world.workspace.clone());
    let model = Model::start(move |_| {
        let (random, states) = &mut *script.lock().unwrap();
        states.push(contents(&workspace));
        if states.len() > STEPS { Reply::say("done") } else { random_step(random) }
    });
    world.run(&model, &["headless", "Change things"]).ok();
    let (session, states) = (world.session(), seen.lock().unwrap().1.clone());
    let mut points = [vec!["0".to_owned()], step_ends(world)].concat().into_iter().zip(&states);
    for (event, state) in points.by_ref().take(STEPS) {
        let told = rewind(world, &session, &event);
        assert_eq!(&contents(&world.workspace), state, "seed {seed}, event {event}: {told}");
        assert!(!told.contains("someone else"), "seed {seed}, event {event}: {told}");
        if *state != states[STEPS] {
            undo(world, &told);
        }
        assert_eq!(contents(&world.workspace), states[STEPS], "seed {seed}, undoing {event}");
    }
}

#[test]
fn in_a_repository_any_step_is_restored_exactly_and_undoing_gives_back_the_last() {
    (1..=2).for_each(|seed| check(seed, &World::new()));
}

#[test]
fn in_a_plain_folder_any_step_is_restored_exactly_and_undoing_gives_back_the_last() {
    (3..=4).for_each(|seed| check(seed, &plain_world()));
}
