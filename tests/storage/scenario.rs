//! The run that the crash tests interrupt, and what must hold however often they did.
//!
//! To cover another feature, add a step to [`step`], and its check to [`Round::check`].

use std::process::Command;

use super::*;
use crate::support::model::Kind;

const TASK: &str = "Work through the scenario";
const ANSWER: &str = "All of it is done.";

/// Each command has an effect that shows if it happens twice.
fn count(name: &str) -> (&'static str, Value) {
    let command = format!("echo {name} >> effects; echo counted-{name}");
    ("bash", json!({"command": command, "description": "Count"}))
}

/// It goes by how many calls the history holds, so it can take over at any point.
fn step(request: &Request) -> Reply {
    let look = |path| ("read", json!({"file_path": path}));
    let edit = json!({"file_path": "notes", "old_string": "x", "new_string": "xy"});
    match request.texts(Kind::Call).len() {
        0 => Reply::calls([count("a")]).with_reasoning("First one command."),
        1 => Reply::calls([look("notes"), ("glob", json!({"pattern": "*"}))]),
        3 => Reply::call("edit", edit).with_text("Now an edit."),
        4 => Reply::calls([count("b"), count("c"), count("d")]),
        7 => Reply::call("write", json!({"file_path": "report", "content": "whole\n"})),
        // Enough for a checkpoint, and for the log to become a table at the end.
        8 => Reply::calls([look("long"), look("long"), look("long")]),
        _ => Reply::say(ANSWER),
    }
}

/// One run of the scenario, from its start to its answer, in a home of its own.
pub struct Round {
    pub world: World,
    model: Model,
}

impl Round {
    pub fn new() -> Self {
        let (mut world, model) = (World::new(), Model::start(step));
        world.set_env("DEEPSEEK_BASE_URL", &model.url());
        world.write("notes", "x\n");
        world.write("long", format!("{}\n", "word ".repeat(19)).repeat(450));
        Self { world, model }
    }

    /// Resumes the session. Where a crash left none, the user has to give the task again.
    pub fn go_on(&self, mut run: impl FnMut(&mut Command) -> Ended) -> Ended {
        if self.world.home.join("journals").exists() {
            let ended = run(&mut self.world.command(&["resume"]));
            if !ended.stderr.contains("there is no session in") {
                return ended;
            }
            assert!(self.model.requests().is_empty(), "a session that had begun is gone");
        }
        run(&mut self.world.command(&["headless", TASK]))
    }

    pub fn finish(&self) {
        let ended = self.go_on(|command| Running::start(command).wait());
        self.check(ended);
    }

    /// The model's server has checked that every request was valid.
    pub fn check(&self, last: Ended) {
        assert_eq!(last.ok().trim(), ANSWER);
        let (world, requests) = (&self.world, self.model.requests());
        let whole = requests.last().unwrap();
        for request in &requests {
            assert!(whole.items.starts_with(&request.items), "something that was sent is missing");
        }
        assert_eq!(whole.user_text().matches(TASK).count(), 1);

        let (results, effects) = (whole.results(), fs::read(world.workspace.join("effects")));
        let effects = String::from_utf8(effects.unwrap_or_default()).unwrap();
        for (name, result) in
            ["a", "b", "c", "d"].into_iter().zip([0, 4, 5, 6].map(|n| &results[n]))
        {
            let times = effects.lines().filter(|line| *line == name).count();
            match result.contains("outcome of this call is unknown") {
                true => assert!(times <= 1, "{name} ran {times} times"),
                false => assert!(times == 1 && result.contains("counted"), "{times}: {result}"),
            }
        }
        assert_eq!((&*world.read("notes"), &*world.read("report")), ("xy\n", "whole\n"));
        assert!(
            !results[3].starts_with("Error") && !results[7].starts_with("Error"),
            "{results:?}"
        );

        let verified = Running::start(&mut self.world.command(&["replay", "--verify"])).wait();
        assert_eq!(verified.stderr, "");
        let said = verified.ok();
        let recorded = said.split("; ").nth(1).and_then(|it| it.split(' ').next()?.parse().ok());
        assert!(recorded >= Some(requests.len()), "{} were sent, but: {said}", requests.len());
    }
}
