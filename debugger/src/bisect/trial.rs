//! Runs the command on one snapshot: in the sandbox, on a copy that passes for the workspace.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail};
use dsh_actors::{
    CancellationToken, Session,
    seams::{
        BisectWatcher, Exit, PathAccess, PathRule, Policy, Process, Sandbox, Spawn, Stdio,
        Subprocess,
    },
};
use dsh_events::{Event, Permission, SubagentDescriptor};
use dsh_snapshots::{Archive, Dependencies, Files, Scratch};
use dsh_store::remove;
use tokio::io::AsyncReadExt;

use crate::warn;

const SHOWN_OUTPUT_BYTES: usize = 2000;
/// How long output is awaited after the exit, from something that the command left running.
const LINGER: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Trials {
    command: Vec<OsString>,
    pub permission: Permission,
    pub hosts: Vec<dsh_actors::seams::Host>,
    workspace: PathBuf,
    /// The user's folder is this path below the workspace.
    pub below: PathBuf,
    dependencies: Dependencies,
    /// Large ignored folders, to which each try's changes are its own.
    lent: Vec<PathBuf>,
    /// Ignored paths of which each try gets the real one.
    shared: Vec<PathBuf>,
    scratch: Scratch,
    tries: usize,
    /// The sandbox's folder for the copy.
    own_folder: Option<PathBuf>,
}

pub struct Services {
    pub sandbox: Sandbox,
    pub subprocess: Subprocess,
    pub stop: CancellationToken,
    pub watch: BisectWatcher,
}

pub fn left_out(path: &Path) -> String {
    format!(
        "{} is too large to copy, or unreadable, and is left out; --link uses the real one",
        path.display()
    )
}

impl Trials {
    /// Also returns the ignored files that are too large for a copy to have.
    pub fn new(
        command: Vec<OsString>,
        workspace: &Path,
        mut dependencies: Dependencies,
        shared: Vec<PathBuf>,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let (lent, unfit) = dependencies.isolate(&shared);
        let (permission, hosts, below, tries, own_folder) = Default::default();
        let (workspace, scratch) = (workspace.into(), Scratch::new()?);
        let trials = Self {
            command,
            permission,
            hosts,
            workspace,
            below,
            dependencies,
            lent,
            shared,
            scratch,
            tries,
            own_folder,
        };
        Ok((trials, unfit))
    }

    /// Makes the copy hold these files, and returns it. No try can affect the next.
    pub fn show(&mut self, archive: &Archive, files: &Files) -> Result<PathBuf> {
        self.scratch.show(archive, files, &self.dependencies)
    }

    /// Returns how the command ended, and the end of what it printed.
    pub async fn run_in(
        &mut self,
        services: &mut Services,
        copy: PathBuf,
    ) -> Result<(Exit, String)> {
        let (policy, cwd) =
            (self.policy(&services.sandbox, copy.clone()).await?, copy.join(&self.below));
        std::fs::create_dir_all(&cwd)?;
        let mut process = start(&services.subprocess, &self.command, cwd, policy.clone()).await?;
        // Where nothing can be mounted, the sandbox has copied those that fit.
        let is_lacking = |path: &mut PathBuf| {
            !copy.join(&*path).exists() && copy.join(&*path).parent().is_some_and(Path::is_dir)
        };
        for path in self.lent.extract_if(.., |path| self.tries == 1 && is_lacking(path)) {
            warn(&left_out(&self.workspace.join(path)));
        }
        let ended = tokio::select! {
            biased;
            () = services.stop.cancelled() => None,
            ended = to_end(&mut process) => Some(ended),
        };
        process.control.kill().await;
        policy.view.iter().try_for_each(|view| remove(&view.layers).map(drop))?;
        let Some(ended) = ended else { bail!(Interrupted) };
        Ok(ended)
    }

    /// A trial has the policy that an isolated subagent of a session in the workspace would have.
    async fn policy(&mut self, sandbox: &Sandbox, copy: PathBuf) -> Result<Arc<Policy>> {
        let session = Session::draft(copy)?;
        let (originals, lent) =
            (self.dependencies.originals(), [&self.lent[..], &self.shared].concat());
        session.append(Event::SubagentDescriptor(
            SubagentDescriptor { originals, lent, ..Default::default() }.into(),
        ))?;
        session.append(Event::Permission(self.permission))?;
        let mut policy = Policy::clone(&*sandbox.policy(session, None).await?);
        self.own_folder = policy.scratch.parent().map(Into::into);
        policy.hosts.extend(self.hosts.iter().cloned());
        self.tries += 1;
        if let Some(view) = &mut policy.view {
            view.layers = self.scratch.folder().join(format!(".layers-{}", self.tries));
            for loan in view.loans.iter_mut().filter(|loan| self.shared.contains(&loan.path)) {
                loan.is_shared = true;
                policy
                    .rules
                    .push(PathRule { path: loan.source.clone(), access: PathAccess::Write });
            }
            // The rule for the temporary folder does not reach the copy by the original's path.
            let checkout = view
                .copy
                .ancestors()
                .find(|it| it.starts_with(self.scratch.folder()) && it.join(".git").is_dir());
            for path in checkout.map(|it| it.join(".git")).into_iter().chain([view.copy.clone()]) {
                let access = PathRule::governing(&policy.rules, &path).map(|rule| rule.access);
                policy.rules.extend(access.map(|access| PathRule { path, access }));
            }
            policy.rules.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(policy.into())
    }
}

impl Drop for Trials {
    fn drop(&mut self) {
        self.own_folder.iter().for_each(|folder| drop(remove(folder)));
    }
}

/// A single word is run by sh. Both of its streams come as one.
pub async fn start(
    subprocess: &Subprocess,
    command: &[OsString],
    cwd: PathBuf,
    policy: Arc<Policy>,
) -> Result<Process> {
    // Through sh, a script that does not exist yet is a failure like any other.
    let script = if command.len() == 1 { "exec 2>&1; eval \"$1\"" } else { "exec \"$@\" 2>&1" };
    let words = command.iter().map(|word| word.to_string_lossy().into_owned());
    let argv = ["sh", "-c", script, "sh"].map(String::from).into_iter().chain(words).collect();
    let env =
        [("NO_COLOR", "1"), ("TERM", "dumb")].map(|(name, value)| (name.into(), value.into()));
    Ok(subprocess
        .spawn(Spawn { argv, cwd, env: env.into(), stdio: Stdio::OutputOnly, policy })
        .await?)
}

pub async fn to_end(process: &mut Process) -> (Exit, String) {
    let (mut end, exit) = (Vec::new(), process.control.wait());
    let read = async {
        while process.stdout.read_buf(&mut end).await.is_ok_and(|read| read > 0) {
            end.drain(..end.len().saturating_sub(SHOWN_OUTPUT_BYTES));
            end.reserve(64 << 10);
        }
    };
    tokio::select! {
        () = read => {}
        () = async { (exit.await, tokio::time::sleep(LINGER).await).1 } => {}
    }
    let plain = anstream::adapter::strip_str(&String::from_utf8_lossy(&end)).to_string();
    (process.control.wait().await, plain.trim_end().into())
}
