//! `dsh plugin test`: runs the real `dsh` with a plugin, in a folder and a home of its own, and checks what happened.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{block_on, seams::PluginCard};
use dsh_userland::{Installed, Manifest, Permissions, Source, entry_of};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{process::Command, time::timeout};

use super::{approve, manifest_of, say};

/// This limit ends the test of a plugin that keeps a turn going for ever.
const MOST_STEPS: &str = "--max-steps=200";
const CASE_LIMIT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<u64>,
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

/// A test's home and keys are made up, but what lies beyond the sandbox is real, so the user is asked.
fn granted(source: &Source, yes: bool) -> Result<Permissions> {
    // Each test will say why it does not load.
    let Ok(Manifest { name, description, permissions, .. }) = manifest_of(source) else {
        return Ok(Permissions::default());
    };
    let real = Permissions { keys: Vec::new(), ..permissions.clone() };
    if real.exceeds_sandbox() {
        let (from, hash, may) = (source.file.clone(), source.hash(), real.lines());
        approve(&PluginCard { name, description, from, hash, may }, yes)?;
    }
    Ok(permissions)
}

pub fn run(plugins: &[PathBuf], yes: bool) -> Result<u8> {
    let (mut passed, mut failed) = (0, 0);
    for given in plugins {
        let folder = given.canonicalize().ok().filter(|it| it.is_dir());
        let inside = folder.and_then(|it| entry_of(&it, None).ok());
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
        let plugin = std::path::absolute(&plugin)?;
        let allowed = match Source::read(&plugin) {
            Ok(source) => Some((granted(&source, yes)?, source)),
            Err(_) => None,
        };
        let mut stage = None;
        for case in cases {
            let own = stage.take().filter(|_| case.after.is_some()).map_or_else(Stage::new, Ok)?;
            let own: &mut Stage = stage.insert(own);
            if let Some((permissions, source)) = &allowed {
                let home = own.root.path().join("home/.dsh");
                Installed::in_home(&home).allow(&plugin, source, permissions, false)?;
            }
            let (count, line) = match own.play(&plugin, &case) {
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
    /// The session of the last case, if that got as far as having one.
    session: Option<String>,
    /// How many events the session had after the last case.
    seen: usize,
}

impl Stage {
    fn new() -> Result<Self> {
        let root = tempfile::Builder::new().prefix("dsh-test-").tempdir()?;
        ["home", "workspace"].iter().try_for_each(|it| fs::create_dir(root.path().join(it)))?;
        Ok(Self { root, session: None, seen: 0 })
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
        dsh.envs(&case.keys).kill_on_drop(true);
        // Only the run has a prompt; the others read what it left.
        let own = case.timeout_ms.filter(|_| args.contains(&"--"));
        let limit = own.map_or(CASE_LIMIT, Duration::from_millis);
        let ended = block_on(async move { timeout(limit, dsh.output()).await })?;
        let late =
            || format!("it did not end in {} ms; timeoutMs gives it longer", limit.as_millis());
        Ok(ended.ok().with_context(late)??)
    }

    fn sessions(&self, case: &Case) -> Result<Vec<String>> {
        let listed: Vec<Value> =
            serde_json::from_slice(&self.dsh(case, &["sessions", "--json"])?.stdout)?;
        Ok(listed.iter().filter_map(|it| it["id"].as_str()).map(String::from).collect())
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
        let earlier = self.sessions(case)?;
        if case.after == Some(After::Session) {
            let id = self.session.clone().context("there is no session to go on with")?;
            args.splice(..0, ["resume".into(), id]);
        } else {
            args.insert(0, "headless".into());
            (self.session, self.seen) = (None, 0);
        }
        let args: Vec<_> = args.iter().map(String::as_str).chain(["--", &case.prompt]).collect();
        let ended = self.dsh(case, &args)?;
        let printed = String::from_utf8_lossy(&[ended.stderr, ended.stdout].concat()).into_owned();
        if self.session.is_none() {
            self.session = self.sessions(case)?.into_iter().find(|id| !earlier.contains(id));
        }
        let replayed = match &self.session {
            Some(id) => self.dsh(case, &["replay", id.as_str(), "--json"])?.stdout,
            None => Vec::new(),
        };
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
        let mut sent: Vec<_> = of("user/message").map(text).collect();
        let asked = of("script/request").flat_map(|it| [&it["system"], &it["prompt"]]);
        sent.extend(asked.filter_map(Value::as_str).map(String::from));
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
