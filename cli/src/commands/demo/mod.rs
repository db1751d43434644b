//! `dsh demo`: a tour, made of ordinary `dsh` commands in a temporary project and home.

use std::{
    fs,
    io::{Write, stdout},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const PROJECT: [(&str, &str); 3] = [
    ("stats.sh", include_str!("project/stats.sh")),
    ("test.sh", include_str!("project/test.sh")),
    ("soak.sh", include_str!("project/soak.sh")),
];
const SCRIPT: &str = include_str!("script.yml");

#[derive(clap::Args)]
pub struct Demo {}

struct Stage {
    project: PathBuf,
    home: PathBuf,
}

impl Demo {
    pub fn run(self) -> Result<u8> {
        let stage = Stage::set()?;
        heading(
            "The model in this demo is scripted. The tools, the sandbox, the journal and the crash are real.",
        )?;

        heading("1. An agent sets out to fix a test. While it runs a slow command, we kill it.")?;
        let task = ["headless", "--model", "scripted/demo", "fix the failing test"];
        announce(&task)?;
        let mut run = stage.dsh(&task)?.spawn()?;
        while !stage.project.join("soak.log").exists() {
            ensure!(
                run.try_wait()?.is_none(),
                "the demo's run ended before its slow command had started"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        kill(run)?;
        stage.show(&["sessions"])?;

        heading("2. The same turn goes on. The command that was cut off is not run again.")?;
        stage.show(&["resume"])?;
        let runs = fs::read_to_string(stage.project.join("soak.log"))?.lines().count();
        writeln!(stdout(), "\nsoak.log shows how often it was started: {runs}")?;

        heading("3. It says that it is done, but the test fails. Which step broke it, and why?")?;
        stage.show(&["bisect", "--", "bash", "test.sh"])?;
        let found = stage.output(&["bisect", "--json", "--", "bash", "test.sh"])?;
        let found: Value = serde_json::from_str(&found)?;
        let (first, at) =
            (found["session"].as_str().unwrap_or_default(), found["forkAt"].to_string());

        heading("4. A fork gets the files as they were just before, and another model.")?;
        let fork = ["fork", "--at", &at, "--into", "../retry", "--model", "scripted/careful"];
        announce(&fork)?;
        let second = stage.output(&fork)?;
        writeln!(stdout(), "{second}")?;
        stage.show(&["resume", &second])?;
        stage.show(&["diff", first, &second])?;

        heading("5. The good run is now a regression test that costs no tokens.")?;
        stage.show(&["replay", &second, "--rerun"])?;

        heading("It is all still there to look at:")?;
        writeln!(
            stdout(),
            "cd {} && DSH_HOME={} dsh replay",
            stage.project.display(),
            stage.home.display()
        )?;
        Ok(0)
    }
}

impl Stage {
    fn set() -> Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("dsh-demo-")
            .tempdir()
            .context("cannot make a temporary folder")?
            .keep()
            .canonicalize()?;
        let stage = Self { project: root.join("project"), home: root.join("home") };
        fs::create_dir(&stage.project)?;
        fs::create_dir(&stage.home)?;
        for (name, content) in PROJECT {
            fs::write(stage.project.join(name), content)?;
        }
        fs::write(stage.home.join("cordis.patch.yml"), SCRIPT)?;
        Ok(stage)
    }

    fn dsh(&self, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(args)
            .current_dir(&self.project)
            .env("DSH_HOME", &self.home)
            .env_remove("DSH_STORE")
            .stdin(Stdio::null());
        Ok(command)
    }

    fn show(&self, args: &[&str]) -> Result<()> {
        announce(args)?;
        let status = self.dsh(args)?.status()?;
        ensure!(status.success(), "the demo's \"dsh {}\" failed with {status}", args[0]);
        Ok(())
    }

    fn output(&self, args: &[&str]) -> Result<String> {
        let output = self.dsh(args)?.output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the demo's \"dsh {}\" failed: {said}", args[0]);
        Ok(String::from_utf8(output.stdout)?.trim().into())
    }
}

fn announce(args: &[&str]) -> Result<()> {
    Ok(writeln!(stdout(), "\n$ dsh {}", shlex::try_join(args.iter().copied())?)?)
}

fn kill(mut run: Child) -> Result<()> {
    writeln!(stdout(), "\n$ kill -9 {}", run.id())?;
    run.kill()?;
    Ok(run.wait().map(drop)?)
}

fn heading(text: &str) -> Result<()> {
    Ok(writeln!(stdout(), "\n== {text}")?)
}
