//! Presets, `diff`, `replay --rerun`, `export` and `import`.

mod diff;
mod figures;
mod presets;
mod rerun;
mod sharing;

use crate::support::*;

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": content}))
}

/// The id that a command prints.
#[track_caller]
fn id_from(world: &World, args: &[&str]) -> String {
    world.dsh(args).ok().trim().into()
}

/// A root that has two subagents, which each run a command after a random pause.
fn family() -> Model {
    Model::start(|request| {
        let child = |name, background| {
            let prompt = format!("child-{name}");
            (
                "subagent",
                json!({"description": name, "prompt": prompt, "run_in_background": background}),
            )
        };
        let name = ["a", "b"].into_iter().find(|it| request.user_said(&format!("child-{it}")));
        match (name.filter(|_| !request.user_said("Do the task")), request.results().len()) {
            (None, 0) => Reply::calls([child("a", false), child("b", false)]),
            (Some(name), 0) => {
                bash(&format!("sleep 0.0{}; echo {name} | tee {name}.txt", fastrand::u8(..9)))
            }
            (name, _) => Reply::say(format!("finished {}", name.unwrap_or("all"))),
        }
    })
}
