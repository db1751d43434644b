//! `dsh demo`: a tour, made of ordinary `dsh` commands in a temporary project and home.

use std::{
    fs,
    io::{Write, stdout},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use dsh_events::{Event, Seq};
use dsh_store::Store;

use crate::shell::Shell;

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
    pub fn run(self, _: &Shell) -> Result<u8> {
        let stage = Stage::set()?;
        heading(
            "The model in this demo is scripted. The tools, the sandbox, the journal and the crash are real.",
        )?;

        heading("1. An agent sets out to fix a test. While it runs a slow command, we kill it.")?;
        let mut run = stage
            .dsh(&["headless", "--model", "scripted/demo", "fix the failing test"])?
            .spawn()?;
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

        heading("3. The journal explains the whole run, crash included.")?;
        stage.show(&["replay"])?;
        stage.show(&["replay", "--verify"])?;

        heading(
            "4. A fork goes back to just after the edit, and takes another way with another model.",
        )?;
        let at = stage.edit_result()?.to_string();
        stage.show(&["fork", "--at", &at, "--model", "scripted/brief"])?;
        stage.show(&["resume"])?;
        stage.show(&["sessions"])?;

        heading("It is all still there to look at:")?;
        writeln!(
            stdout(),
            "cd {} && DSH_HOME={} dsh replay --full",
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
        let shown: Vec<_> = args
            .iter()
            .map(|arg| if arg.contains(' ') { format!("{arg:?}") } else { arg.to_string() })
            .collect();
        writeln!(stdout(), "\n$ dsh {}", shown.join(" "))?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(args)
            .current_dir(&self.project)
            .env("DSH_HOME", &self.home)
            .stdin(Stdio::null());
        Ok(command)
    }

    fn show(&self, args: &[&str]) -> Result<()> {
        let status = self.dsh(args)?.status()?;
        ensure!(status.success(), "the demo's \"dsh {}\" failed with {status}", args[0]);
        Ok(())
    }

    /// The first result that changed a file.
    fn edit_result(&self) -> Result<Seq> {
        let reader = dsh_journal::resolve(&Store::new(&self.home), None, &self.project)?.read()?;
        let mut found = None;
        dsh_journal::scan(&reader, 0..Seq::MAX, |event, _| {
            if matches!(&event.event, Event::ToolResult(result) if result.meta.diff.is_some()) {
                found.get_or_insert(event.seq);
            }
            Ok(())
        })?;
        found.context("the demo's run changed no file")
    }
}

fn kill(mut run: Child) -> Result<()> {
    writeln!(stdout(), "\n$ kill -9 {}", run.id())?;
    run.kill()?;
    Ok(run.wait().map(drop)?)
}

fn heading(text: &str) -> Result<()> {
    Ok(writeln!(stdout(), "\n== {text}")?)
}
