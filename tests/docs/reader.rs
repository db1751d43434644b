//! The machine of someone who follows the pages: providers that answer, and nothing beyond loopback.

use std::{os::unix::fs::symlink, path::Path};

use super::*;
use crate::{autonomy::goal::update, support::model::Dialect};

/// Fits every schema of `examples/research.js`.
const ANSWER: &str = r#"{"angles": ["a"], "claims": [{"claim": "b", "source": "c"}], "supported": true, "reason": "d"}"#;

pub struct Reader {
    pub world: World,
    /// DeepSeek's first.
    pub models: Vec<Model>,
}

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "text"}))
}

fn answer(request: &Request) -> Reply {
    let has_written = request.results().iter().any(|result| result.contains("b.txt"));
    if request.user_said("leave the prices") && !has_written {
        write("b.txt")
    } else if request.user_said("<goal_round") && request.results().is_empty() {
        update(request, "complete")
    } else {
        Reply::say(ANSWER)
    }
}

impl Reader {
    pub fn new() -> Self {
        let (mut world, mut models) = (World::new(), Vec::new());
        for (name, dialect) in [
            ("DEEPSEEK", Dialect::DeepSeek),
            ("ANTHROPIC", Dialect::Anthropic),
            ("OPENAI", Dialect::OpenAi),
            ("OLLAMA", Dialect::Ollama),
        ] {
            let loaded = json!({"models": [{"name": "qwen3:latest", "context_length": 64_000}]});
            let model = Model::start(answer).speaking(dialect).with_page("/api/ps", loaded);
            world.set_env(&format!("{name}_BASE_URL"), &model.url());
            models.push(model);
        }
        let keys = format!("ANTHROPIC_API_KEY={API_KEY}\nOPENAI_API_KEY={API_KEY}\n");
        world.write(world.home.join(".env"), keys);
        world.set_env("ALL_PROXY", "http://127.0.0.1:0");

        let bin = world.root.path().join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(env!("CARGO_BIN_EXE_dsh"), bin.join("dsh")).unwrap();
        for program in ["ssh", "docker", "kubectl", "npm", "npx", "uvx"] {
            symlink(repository().join("tests/docs/stand-in"), bin.join(program)).unwrap();
        }
        world.set_env("PATH", &format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display()));
        for example in ["examples/research.js", "examples/plugins/careful-loop.ts"] {
            world.write(example, fs::read(repository().join(example)).unwrap());
        }
        Self { world, models }
    }

    /// Leaves a run that had two subagents and broke `test.sh`, and a log of the original.
    pub fn with_history(self) -> Self {
        let world = &self.world;
        world.write("price.sh", "echo 10\n");
        world.write("test.sh", "[ \"$(sh price.sh)\" = 10 ]\n");
        assert!(world.program("git").args(["add", "."]).status().unwrap().success());
        let delegate = Reply::call("subagent", json!({"description": "Look", "prompt": "Look"}));
        let child = [delegate, Reply::say("nothing to see")];
        let mistake = bash("echo 'echo 11' > price.sh").with_reasoning("round it up");
        world.play(&[], [&child[..], &child, &[write("a.txt"), mistake, write("b.txt")]].concat());

        let cwd = world.user.join("shop");
        fs::create_dir(&cwd).unwrap();
        let log = include_str!("original.jsonl").replace("CWD", cwd.to_str().unwrap());
        let folder = Path::new("sessions/--home-me-shop--/session-6b80");
        world.write(world.home.join(folder).join("session.v4.jsonl"), log);
        self
    }

    /// Puts this machine's own in place of a page's addresses and folders, and answers its questions.
    pub fn adapt(&self, text: &str) -> String {
        let (server, workspace) = (self.models[0].url(), self.world.workspace.to_str().unwrap());
        let replacements = [
            ("=…", &*format!("={API_KEY}")),
            ("https://example.com", &server),
            ("http://localhost:4318", &server),
            ("http://127.0.0.1:8000", &server),
            ("--cwd /app", &format!("--cwd {workspace}")),
            ("dsh plugin add hello", "dsh plugin add hello --yes"),
            ("dsh rewind --to", "dsh rewind --yes --to"),
            ("dsh undo", "dsh undo --yes"),
        ];
        replacements.iter().fold(text.into(), |text, (theirs, ours)| text.replace(theirs, ours))
    }
}
