//! `dsh bisect`: a binary search over a session's snapshots for the one at which a command began to fail.

use std::{
    ffi::OsString,
    fs::File,
    io::{Read, Seek, Write, stdout},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::block_on;

use dsh_headless::{Detail, Painter};
use dsh_projections::printable;
use dsh_snapshots::{Archive, Dependencies, Timeline, changes};
use dsh_store::Reader;
use serde_json::json;
use tokio::{
    process::Command,
    signal::unix::{Signal, SignalKind, signal},
};

use super::replay::file::story;
use crate::{shell::Shell, warn};

/// As with `git bisect run`: the command cannot tell.
const UNTESTABLE: i32 = 125;
/// How many snapshots are tried in search of one that passes, if the first does not.
const SAMPLES: usize = 16;
const SHOWN_FILES: usize = 10;
const SHOWN_OUTPUT_BYTES: u64 = 2000;

#[derive(clap::Args)]
#[command(after_help = "Example: dsh bisect -- cargo test")]
pub struct Bisect {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    /// Give the command the real one of this ignored file or folder, to read and write
    #[arg(long, value_name = "PATH")]
    link: Vec<PathBuf>,
    /// It exits with 0 while all is well, and 125 if it cannot tell. A single word is run by sh.
    /// It runs as you, outside the sandbox
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted;

struct Search<'a> {
    archive: &'a Archive,
    timeline: &'a Timeline,
    dependencies: Dependencies,
    command: &'a [OsString],
    /// Where in the workspace the user is.
    below: &'a Path,
    interrupts: Signal,
    /// The end of what the command printed when it last failed.
    output: String,
}

impl Bisect {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (tree, archive) = (shell.session(self.session.as_deref())?, shell.archive()?);
        let reader = tree.read()?;
        let workspace =
            crate::remote::local_workspace(dsh_journal::load(&tree, &reader)?.settings, "bisect")?;
        let timeline = Timeline::read(&reader, &archive);
        let places = candidates(&archive, &timeline)?;
        ensure!(
            places.len() > 1,
            "no snapshot of session {} shows a change to any file",
            tree.id()
        );
        let mut dependencies = Dependencies::of(&archive, &timeline, &workspace)?;
        let shared = self.link.iter().map(|path| within(&workspace, &shell.launch.cwd.join(path)));
        for path in dependencies.isolate(shared.collect::<Result<_>>()?) {
            warn(&format!(
                "{} is too large to copy, or unreadable, and is left out; --link uses the real one",
                workspace.join(path).display()
            ));
        }
        let found = block_on(async {
            let mut search = Search {
                archive: &archive,
                timeline: &timeline,
                dependencies,
                command: &self.command,
                below: shell.launch.cwd.strip_prefix(&workspace).unwrap_or(Path::new("")),
                interrupts: signal(SignalKind::interrupt())?,
                output: String::new(),
            };
            anyhow::Ok((search.first_failing(places).await?, search.output))
        })?;
        match found {
            Err(error) if error.is::<Interrupted>() => Ok(130),
            Err(error) => Err(error),
            Ok((place, output)) => {
                self.report(&archive, &reader, &timeline, place, &workspace, &output).map(|()| 0)
            }
        }
    }

    fn report(
        &self,
        archive: &Archive,
        reader: &Reader,
        timeline: &Timeline,
        place: usize,
        workspace: &Path,
        output: &str,
    ) -> Result<()> {
        let moment = &timeline.moments[place];
        let (snapshot, id) = (&moment.snapshot, reader.id().relative(moment.member));
        let before = moment.just_before;
        let seq = moment.result.unwrap_or(moment.seq);
        let folder = format!("{}-before-{seq}", workspace.display());
        let fork = format!("dsh fork {id} --at {before} --into {}", shlex::try_quote(&folder)?);
        if self.json {
            let files: Vec<_> =
                changes(&timeline.differences(archive, place)?).map(|it| it.name()).collect();
            let answer = json!({"seq": seq, "session": id, "by": snapshot.by, "files": files, "output": output, "forkAt": before, "fork": fork});
            return Ok(writeln!(stdout(), "{answer}")?);
        }
        writeln!(stdout(), "The command first fails after event {seq}:\n")?;
        let differences = archive.between(snapshot.parent.as_ref(), snapshot.tree.as_ref())?;
        let mut painter = Painter::new(&stdout(), Detail::Normal);
        for row in story(archive, reader, moment, changes(&differences).take(SHOWN_FILES))? {
            stdout().write_all(painter.paint(&row).as_bytes())?;
        }
        if !output.is_empty() {
            writeln!(stdout(), "\nThere it says:\n  {}", printable(output).replace('\n', "\n  "))?;
        }
        Ok(writeln!(stdout(), "\nTo try again from just before it:\n  {}", printable(&fork))?)
    }
}

/// `path` as seen from the workspace. It may itself be a link that leads elsewhere.
fn within(workspace: &Path, path: &Path) -> Result<PathBuf> {
    let find = || {
        let place = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        place.symlink_metadata().ok()?;
        place.strip_prefix(workspace.canonicalize().ok()?).ok().map(Path::to_owned)
    };
    find().filter(|it| it.file_name().is_some()).with_context(|| {
        format!("--link {} names nothing inside {}", path.display(), workspace.display())
    })
}

/// The first snapshot, and each that changed a file.
fn candidates(archive: &Archive, timeline: &Timeline) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for place in
        (0..timeline.moments.len()).filter(|it| timeline.moments[*it].snapshot.tree.is_some())
    {
        if places.is_empty() || changes(&timeline.differences(archive, place)?).next().is_some() {
            places.push(place);
        }
    }
    Ok(places)
}

impl Search<'_> {
    async fn first_failing(&mut self, mut places: Vec<usize>) -> Result<usize> {
        let mut bad = places.len() - 1;
        let verdict = self.passes(places[bad], places.len()).await?;
        ensure!(verdict == Some(false), "the command does not fail on the session's last files");
        // The command may rest on something that the session made, such as the test itself.
        let mut samples = (1..bad).rev().step_by(bad.div_ceil(SAMPLES));
        let (output, mut good) = (self.output.clone(), None);
        if self.passes(places[0], bad).await? == Some(true) {
            good = Some(0);
        }
        self.output = output;
        while good.is_none()
            && let Some(place) = samples.next()
        {
            match self.passes(places[place], bad).await? {
                Some(true) => good = Some(place),
                Some(false) => bad = place,
                None => {}
            }
        }
        let Some(mut good) = good else {
            bail!(
                "the command fails on every snapshot tried, from the first on. It says:\n{}",
                self.output
            )
        };
        let mut untested = Vec::new();
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.passes(places[middle], bad - good).await? {
                Some(true) => good = middle,
                Some(false) => bad = middle,
                None => {
                    untested.push(places.remove(middle));
                    bad -= 1;
                }
            }
        }
        for place in untested.into_iter().filter(|it| (places[good]..places[bad]).contains(it)) {
            warn(&format!(
                "it may instead be {}, where the command could not tell",
                self.name(place)
            ));
        }
        Ok(places[bad])
    }

    fn name(&self, place: usize) -> String {
        let moment = &self.timeline.moments[place];
        format!("event {}", moment.result.unwrap_or(moment.seq))
    }

    /// `None` if the command cannot tell. Each try gets a fresh folder, so none can affect the next.
    async fn passes(&mut self, place: usize, suspects: usize) -> Result<Option<bool>> {
        let mut progress = std::io::stderr();
        write!(progress, "{suspects:4} snapshots left; trying {} … ", self.name(place))?;
        let files = self.timeline.files_of(self.archive, place)?;
        let scratch = self.dependencies.scratch(self.archive, &files)?;
        let (folder, mut output) = (scratch.workspace.join(self.below), tempfile::tempfile()?);
        let status = self.run(&folder, &output).await.inspect_err(|_| drop(writeln!(progress)))?;
        let (verdict, word) = match status.code() {
            Some(0) => (Some(true), "passes"),
            Some(UNTESTABLE) => (None, "cannot tell"),
            _ => (Some(false), "fails"),
        };
        if verdict == Some(false) {
            let (length, mut end) = (output.stream_position()?, Vec::new());
            output.seek(std::io::SeekFrom::Start(length.saturating_sub(SHOWN_OUTPUT_BYTES)))?;
            output.read_to_end(&mut end)?;
            self.output = String::from_utf8_lossy(&end).trim_end().into();
        }
        writeln!(progress, "{word}")?;
        Ok(verdict)
    }

    async fn run(&mut self, folder: &Path, output: &File) -> Result<ExitStatus> {
        std::fs::create_dir_all(folder)?;
        // Through sh, a script that does not exist yet is a failure like any other.
        let mut command = Command::new("sh");
        match self.command {
            [script] => command.arg("-c").arg(script),
            words => command.args(["-c", "exec \"$@\"", "sh"]).args(words),
        };
        command.current_dir(folder).env("PWD", folder).kill_on_drop(true).stdin(Stdio::null());
        let status = command.stdout(output.try_clone()?).stderr(output.try_clone()?).status();
        tokio::select! {
            biased;
            _ = self.interrupts.recv() => bail!(Interrupted),
            status = status => {
                let status = status.context("cannot run sh")?;
                ensure!(status.signal() != Some(SignalKind::interrupt().as_raw_value()), Interrupted);
                Ok(status)
            }
        }
    }
}
