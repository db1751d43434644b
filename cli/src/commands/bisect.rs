//! `dsh bisect`.

use std::{
    ffi::OsString,
    io::{Write, stderr, stdout},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    CancellationToken, SessionOptions,
    seams::{BisectTry, BisectVerdict, Sandbox, Subprocess},
};
use dsh_debugger::{
    bisect::{Interrupted, Search, Services},
    replay::story,
};
use dsh_events::{Check, Permission, SandboxMode};
use dsh_headless::{Detail, Painter};
use dsh_projections::printable;
use dsh_snapshots::{Archive, changes};
use dsh_store::Reader;
use serde_json::json;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::Mutex,
};

use super::rollouts::RolloutFlags;
use crate::{
    args::{Misuse, permission_parser},
    shell::Shell,
    warn,
};

const SHOWN_FILES: usize = 10;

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
    /// What the command may change; with danger-full-access it runs outside the sandbox
    #[arg(long, value_name = "MODE", value_parser = permission_parser(), default_value = "workspace-write")]
    permission: SandboxMode,
    /// Let the command use the network
    #[arg(long)]
    allow_network: bool,
    /// Let the command reach this host; it can be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<dsh_actors::seams::Host>,
    /// It exits with 0 while all is well, and 125 if it cannot tell. A single word is run by sh
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    rollouts: RolloutFlags,
}

impl Bisect {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (tree, archive) = (shell.session(self.session.as_deref())?, shell.home()?.archive);
        let reader = tree.read()?;
        let workspace =
            dsh_debugger::local_workspace(dsh_journal::load(&tree, &reader)?.settings, "bisect")?;
        if self.rollouts.rollouts.is_some() {
            let options = self.options(shell, &workspace)?;
            return self.rollouts.run(shell, &reader, options, self.json);
        }
        let usage = "only --rollouts asks a model, so there is nothing else for a budget to limit";
        ensure!(self.rollouts.budget == Default::default(), Misuse(usage.into()));
        let search = self.search(shell, archive, &reader, &workspace)?;
        let search = Arc::new(Mutex::new((search, None::<Result<usize>>)));
        let running = search.clone();
        let needs =
            |errand: dsh_actors::Plugin| errand.injects::<Sandbox>().injects::<Subprocess>();
        let code = shell.errand_in(needs, move |cx| {
            let (mut interrupts, stop) =
                (signal(SignalKind::interrupt())?, CancellationToken::new());
            let (stopper, watch) = (stop.clone(), Box::new(show_progress));
            cx.spawn(async move {
                interrupts.recv().await;
                stopper.cancel();
            });
            let mut services =
                Services { sandbox: cx.inject()?, subprocess: cx.inject()?, stop, watch };
            let running = running.clone();
            Ok(async move {
                let mut locked = running.lock().await;
                let (search, found) = &mut *locked;
                *found = Some(search.first_failing(&mut services).await);
                Ok(())
            })
        })?;
        let mut locked = search.try_lock()?;
        let (search, found) = &mut *locked;
        match found.take() {
            None => Ok(code),
            Some(Err(error)) if error.is::<Interrupted>() => Ok(writeln!(stderr()).map(|()| 130)?),
            Some(place) => self.report(search, &reader, place?, &workspace).map(|()| 0),
        }
    }

    fn search(
        &self,
        shell: &Shell,
        archive: Archive,
        reader: &Reader,
        workspace: &Path,
    ) -> Result<Search> {
        let shared = self.link.iter().map(|path| within(workspace, &shell.launch.cwd.join(path)));
        let shared: Vec<_> = shared.collect::<Result<_>>()?;
        let mut search = Search::new(archive, reader, workspace, self.command.clone(), shared)?;
        search.notes.iter().for_each(|note| warn(note));
        let trials = &mut search.trials;
        trials.permission =
            Permission { mode: Some(self.permission), network: self.allow_network.then_some(true) };
        (trials.hosts, trials.below) = (self.allow_host.clone(), below(shell, workspace).into());
        Ok(search)
    }

    /// Returns the options of a rollout, whose check is the command.
    fn options(&self, shell: &Shell, workspace: &Path) -> Result<SessionOptions> {
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
        let mut command = match &words[..] {
            [whole] => whole.to_string(),
            words => shlex::try_join(words.iter().map(|word| &**word))?,
        };
        let folder = below(shell, workspace).to_string_lossy();
        if !folder.is_empty() {
            command = format!("cd ./{} || exit\n{command}", shlex::try_quote(&folder)?);
        }
        Ok(SessionOptions {
            check: Some(Check { command, files: Vec::new() }),
            permission: Some(self.permission),
            allow_network: self.allow_network.then_some(true),
            allow_hosts: self.allow_host.clone(),
            ..SessionOptions::default()
        })
    }

    fn report(
        &self,
        search: &Search,
        reader: &Reader,
        place: usize,
        workspace: &Path,
    ) -> Result<()> {
        let (Search { archive, output, .. }, (moment, files)) = (search, search.blame(place)?);
        let (snapshot, id) = (&moment.snapshot, reader.id().relative(moment.member));
        let before = moment.just_before;
        let seq = moment.result.unwrap_or(moment.seq);
        let folder = format!("{}-before-{seq}", workspace.display());
        let fork = format!("dsh fork {id} --at {before} --into {}", shlex::try_quote(&folder)?);
        if self.json {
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

/// The user's folder is this path below the workspace.
fn below<'a>(shell: &'a Shell, workspace: &Path) -> &'a Path {
    shell.launch.cwd.strip_prefix(workspace).unwrap_or(Path::new(""))
}

fn show_progress(BisectTry { seq, suspects, verdict }: BisectTry) {
    let text = match verdict {
        None => &format!("{suspects:4} snapshots left; trying event {seq} … "),
        Some(BisectVerdict::Passes) => "passes\n",
        Some(BisectVerdict::Fails) => "fails\n",
        Some(BisectVerdict::Unknown) => "cannot tell\n",
    };
    stderr().write_all(text.as_bytes()).ok();
}

/// Returns `path` as seen from the workspace. It may itself be a link that leads elsewhere.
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
