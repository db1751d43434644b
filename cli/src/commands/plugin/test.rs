//! `dsh plugin test`: runs the real `dsh` with a plugin, in a folder and a home of its own, and checks what happened.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::say;

/// So that a plugin which keeps a turn going for ever still ends its test.
const MOST_STEPS: &str = "--max-steps=200";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    prompt: String,
    after: Option<After>,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    keys: BTreeMap<String, String>,
    #[serde(default)]
    files: BTreeMap<PathBuf, String>,
    #[serde(default)]
    model: Vec<Value>,
    #[serde(default)]
    user: Vec<String>,
    #[serde(default)]
    expect: Expected,
}

/// What a case keeps of the one before it.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum After {
    Home,
    Session,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Expected {
    code: i32,
    output: Vec<String>,
    results: Option<Vec<String>>,
    sent: Vec<String>,
    events: Vec<String>,
    files: BTreeMap<PathBuf, Option<String>>,
}

pub fn run(plugins: &[PathBuf]) -> Result<u8> {
    let (mut passed, mut failed) = (0, 0);
    for given in plugins {
        let inside =
            ["plugin.ts", "plugin.js"].map(|it| given.join(it)).into_iter().find(|it| it.exists());
        let plugin = inside.unwrap_or_else(|| given.clone());
        ensure!(
            plugin.is_file(),
            "{} is no plugin's file, and has no plugin.ts or plugin.js",
            given.display()
        );
        let file = plugin.with_extension("test.yml");
        let read =
            || anyhow::Ok(serde_saphyr::from_str::<Vec<Case>>(&dsh_store::read_settings(&file)?)?);
        let cases =
            read().with_context(|| format!("cannot read the tests in {}", file.display()))?;
        ensure!(!cases.is_empty(), "{} has no test", file.display());
        let mut stage = None;
        for case in cases {
            let own = stage.take().filter(|_| case.after.is_some()).map_or_else(Stage::new, Ok)?;
            let (count, line) = match stage.insert(own).play(&std::path::absolute(&plugin)?, &case)
            {
                Ok(()) => (&mut passed, format!("ok      {}", case.name)),
                Err(why) => (&mut failed, format!("FAILED  {}: {why:#}", case.name)),
            };
            *count += 1;
            say(&line)?;
        }
    }
    say(&format!("{passed} passed and {failed} failed, with a scripted model."))?;
    Ok((failed > 0).into())
}

struct Stage {
    root: TempDir,
    /// How many events the session had after the last case.
    seen: usize,
}

impl Stage {
    fn new() -> Result<Self> {
        let root = tempfile::Builder::new().prefix("dsh-test-").tempdir()?;
        ["home", "workspace"].iter().try_for_each(|it| fs::create_dir(root.path().join(it)))?;
        Ok(Self { root, seen: 0 })
    }

    fn path(&self, file: &Path) -> Result<PathBuf> {
        let is_below = file.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_below, "{} should be a path within the test's folder", file.display());
        Ok(self.root.path().join("workspace").join(file))
    }

    fn dsh(&self, case: &Case, args: &[&str]) -> Result<Output> {
        let (root, mut dsh) = (self.root.path(), Command::new(std::env::current_exe()?));
        dsh.args(args).current_dir(root.join("workspace")).stdin(Stdio::null()).env_clear();
        dsh.envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", root.join("home"));
        // No request gets as far as the provider, and nothing can listen on port 0.
        dsh.env("DEEPSEEK_BASE_URL", "http://127.0.0.1:0")
            .env("DEEPSEEK_API_KEY", "made-up-for-a-test");
        Ok(dsh.envs(&case.keys).output()?)
    }

    fn play(&mut self, plugin: &Path, case: &Case) -> Result<()> {
        for (file, text) in &case.files {
            let path = self.path(file)?;
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        // The plugin comes first, so that its own hooks see each request.
        let rows = json!([{"insert": [
            {"id": "tested", "name": plugin, "config": case.config},
            {"id": "cast", "name": "rehearsal-cast", "config": {"model": case.model, "user": case.user}},
        ]}]);
        let patch = self.root.path().join("patch.yml");
        fs::write(&patch, rows.to_string())?;
        let mut args = vec!["--patch".to_owned(), patch.display().to_string(), MOST_STEPS.into()];
        args.extend(case.flags.iter().map(|flag| format!("--flag={flag}")));
        if case.after == Some(After::Session) {
            let sessions: Value =
                serde_json::from_slice(&self.dsh(case, &["sessions", "--json"])?.stdout)?;
            let id = sessions[0]["id"].as_str().context("there is no session to go on with")?;
            args.splice(..0, ["resume".into(), id.into()]);
        } else {
            args.insert(0, "headless".into());
            self.seen = 0;
        }
        let args: Vec<_> = args.iter().map(String::as_str).chain(["--", &case.prompt]).collect();
        let ended = self.dsh(case, &args)?;
        let printed = String::from_utf8_lossy(&[ended.stderr, ended.stdout].concat()).into_owned();
        let replayed = self.dsh(case, &["replay", "--json"])?.stdout;
        let events = serde_json::Deserializer::from_slice(&replayed).into_iter().skip(self.seen);
        let events: Vec<Value> = events.collect::<Result<_, _>>()?;
        self.seen += events.len();
        let checked = self.check(&case.expect, ended.status.code(), &printed, &events);
        checked.map_err(|why| {
            anyhow::anyhow!(
                "{why}\n{}",
                printed.lines().map(|it| format!("        | {it}\n")).collect::<String>()
            )
        })
    }

    fn check(
        &self,
        expected: &Expected,
        code: Option<i32>,
        printed: &str,
        events: &[Value],
    ) -> Result<()> {
        ensure!(!printed.contains("the plugin tested failed, and"), "the plugin did not start");
        ensure!(code == Some(expected.code), "dsh did not exit with {}", expected.code);
        let of = |kind: &'static str| {
            events.iter().filter(move |it| it["type"] == kind).map(|it| &it["data"])
        };
        let text = |message: &Value| -> String {
            message["content"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| it["text"].as_str())
                .collect()
        };
        if let Some(wanted) = &expected.results {
            let own = of("tool/result").filter(|it| it["meta"]["within"].is_null());
            let results: Vec<_> = own.map(|it| text(&it["message"])).collect();
            let fits = results.len() == wanted.len()
                && results.iter().zip(wanted).all(|(it, part)| it.contains(part));
            ensure!(fits, "the results were {results:?}, and should have had {wanted:?}");
        }
        let sent: Vec<_> = of("user/message").map(text).collect();
        let kinds: Vec<_> = events.iter().filter_map(|it| it["type"].as_str()).collect();
        for part in &expected.output {
            ensure!(printed.contains(part), "{part:?} was not printed");
        }
        for part in &expected.sent {
            ensure!(sent.iter().any(|it| it.contains(part)), "the model was not sent {part:?}");
        }
        for kind in &expected.events {
            ensure!(kinds.contains(&kind.as_str()), "there was no event {kind}");
        }
        for (file, wanted) in &expected.files {
            let found =
                fs::read(self.path(file)?).ok().map(|it| String::from_utf8_lossy(&it).into_owned());
            let fits = found.is_some() == wanted.is_some()
                && found.iter().zip(wanted).all(|(it, part)| it.contains(part));
            ensure!(fits, "{} holds {found:?}, and should have had {wanted:?}", file.display());
        }
        Ok(())
    }
}
