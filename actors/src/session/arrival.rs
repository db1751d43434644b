//! Gives a run that is kept in a bucket its files, when it comes to this home.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use dsh_events::{Arrival, Author, Event, Message, Queue};
use dsh_projections::{Digest, SessionState, Settings, start_and_end};

use crate::{
    BoxFuture, Desk, Session, SessionOptions,
    seams::{Arrived, Exit, Sandbox, Snapshots, Spawn, Stdio, Subprocess},
};

const KEPT_OUTPUT: u64 = 1 << 20;
const SHOWN_OUTPUT: usize = 4000;

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().map_or(true, |mut entries| entries.next().is_none())
}

/// Identifies a folder. The result stays the same when the folder is renamed, and on every machine
/// that shares its disk.
fn identity(folder: &Path) -> String {
    let facts = folder.metadata().ok().map(|it| (it.ino(), it.created().ok()));
    format!("{:016x}", Digest::default().then(&facts).0)
}

const GIT_CAME: &str = "Your commits, branches, tags, stashes and index came along, but for any \
that are named here. Git's settings and reflog, nested repositories and the state of an unfinished \
merge or rebase did not.";

impl Session {
    /// Whether it is kept in a bucket and works on this machine, so that its files go there too.
    pub fn can_move(&self) -> bool {
        self.0.log.home().is_some() && self.read(|it| it.settings.machine.is_none())
    }

    /// Whether it last worked in another home, so that the folder which it names may hold anything.
    pub fn is_away(&self) -> bool {
        let (here, there) = (self.0.log.home(), self.read(|it| it.settings.arrival.clone()));
        here.zip(there).is_some_and(|(here, there)| Some(here) != there.home)
    }
}

impl Desk {
    /// Applies the options, after it has seen to the files. Each part can be done again after a crash.
    ///
    /// The future is boxed, or it would be compiled again in each crate that opens a session.
    pub(super) fn move_in<'a>(
        &'a self,
        session: &'a Session,
        options: &'a SessionOptions,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.arrive(session, options))
    }

    async fn arrive(&self, session: &Session, options: &SessionOptions) -> Result<()> {
        let (settings, is_new) = session.read(|it| (it.settings.clone(), it.place().0.turn == 0));
        let is_remote = settings.machine.is_some() || self.scope.machine().remote.is_some();
        let Some(home) = session.0.log.home().filter(|_| !is_remote) else {
            return self.configure(session, options).await;
        };
        let is_away = session.is_away();
        let (mut folders, is_own) = self.folders_for(&settings, options, is_away);
        if session.read(|it| !it.family.descriptor.originals.is_empty()) {
            ensure!(
                !is_away,
                "session {} is a try that last worked on another machine; resume its run, which gives it a copy of the workspace here",
                session.id()
            );
            folders.clear();
        }
        let snapshots = self.scope.wanted::<Snapshots>().await.ok();
        // If a crash left the run's own folder half filled, it would otherwise pass for one in
        // which a command was cut off.
        if let Some(Arrival { folder, .. }) = settings.arrival.clone()
            && folders.first().is_some_and(|it| is_empty(it) && identity(it) == folder)
        {
            session.append(Event::Arrival(Arrival { folder, home: None }))?;
            session.secure().await?;
        }
        let arrived = match &snapshots {
            Some(snapshots) if !folders.is_empty() => {
                snapshots.bring(session.clone(), folders, is_own).await?
            }
            _ => None,
        };
        let arrived =
            arrived.filter(|it| is_away || it.has_written || it.workspace != settings.workspace);
        let cwd = arrived.as_ref().map(|it| it.workspace.clone()).or(options.cwd.clone());
        let is_gone = is_away && !settings.workspace.is_dir();
        let cwd = cwd.or(is_gone.then(|| self.launch.cwd.clone()));
        self.configure(session, &SessionOptions { cwd, ..options.clone() }).await?;

        let workspace = session.read(|it| it.settings.workspace.clone());
        let (folder, has_moved) = (identity(&workspace), arrived.is_some() || is_away && !is_new);
        if !has_moved
            && !session.is_away()
            && settings.arrival.as_ref().is_some_and(|it| it.folder == folder)
        {
            return Ok(());
        }
        let setup = self.setup.as_deref().filter(|_| has_moved || is_new);
        let git_work = arrived.as_ref().and_then(|it| it.git_work.clone());
        let git = snapshots.as_ref().zip(git_work);
        let mut git_lacks = Vec::new();
        if let Some((snapshots, work)) = &git {
            git_lacks = snapshots.bring_git(workspace.clone(), work.clone()).await?;
        }
        if let Some(command) = setup {
            // The next machine may start from a fresh checkout, as this one has.
            if let Some(snapshots) = snapshots.as_ref().filter(|_| is_new) {
                snapshots.take(session.clone(), Author::Others).await.ok();
            }
            session.append(Event::Arrival(Arrival { folder: folder.clone(), home: None }))?;
            session.secure().await?;
            self.set_up(session, command).await?;
            // It may have fetched the history that the run's commits stand on.
            if let Some((snapshots, work)) = git.as_ref().filter(|_| !git_lacks.is_empty()) {
                git_lacks = snapshots.bring_git(workspace.clone(), work.clone()).await?;
            }
        }
        if git.is_some() && workspace.join(".git").exists() {
            git_lacks.insert(0, GIT_CAME.into());
        }
        // A run that has changed nothing needs its files on the next machine all the same. If
        // they cannot be recorded, the snapshot's event tells the user.
        if let Some(snapshots) = &snapshots {
            snapshots.take(session.clone(), Author::Others).await.ok();
        }
        if has_moved {
            let text = telling(&settings.workspace, &workspace, arrived, git_lacks, setup);
            session.notify(&text)?;
            self.tell_all(session, &text).await?;
        }
        Ok(session.append(Event::Arrival(Arrival { folder, home: Some(home) })).map(drop)?)
    }

    /// Where the files may have to be brought, the best first, and whether that is the very folder that the run last worked in.
    fn folders_for(
        &self,
        old: &Settings,
        options: &SessionOptions,
        is_away: bool,
    ) -> (Vec<PathBuf>, bool) {
        let (here, recorded) = (self.launch.cwd.clone(), old.workspace.clone());
        let given = options.cwd.as_ref().map(|given| here.join(given));
        let first = given.clone().unwrap_or(recorded.clone());
        let is_own =
            first.is_dir() && old.arrival.as_ref().is_some_and(|it| it.folder == identity(&first));
        let is_in_place =
            is_own || old.arrival.is_none() || first.canonicalize().is_ok_and(|it| it == recorded);
        let folders = if !is_away && is_in_place && !is_empty(&first) {
            Vec::new()
        } else if given.is_some() || is_own && !is_empty(&here) || !is_away && recorded.is_dir() {
            vec![first]
        } else if is_own || !recorded.is_dir() {
            vec![here]
        } else {
            vec![here, recorded]
        };
        (folders, is_own)
    }

    /// Tells the root, and each subagent that is at work in its folder. One with a copy is told when it gets that back.
    async fn tell_all(&self, root: &Session, text: &str) -> Result<()> {
        let mut due = vec![root.clone()];
        while let Some(session) = due.pop() {
            let (has_turns, below) =
                session.read(|it| (it.place().0.turn > 0, it.family.running.clone()));
            if has_turns {
                session.enqueue(Queue::NextStep, Message::plugin("sessions", text))?;
            }
            for member in below {
                let child = self.journal.open(root.id().relative(member)).await.ok();
                let is_at_work =
                    |it: &SessionState| it.family.descriptor.copy_of.is_none() && it.has_work();
                due.extend(child.filter(|child| child.read(is_at_work)));
            }
        }
        Ok(())
    }

    /// The set-up command runs in the agent's sandbox, since it runs on files that the agent has written.
    async fn set_up(&self, session: &Session, command: &str) -> Result<()> {
        let policy = self.scope.wanted::<Sandbox>().await?.policy(session.clone(), None).await?;
        let argv = ["sh", "-c", "exec 2>&1; eval \"$1\"", "sh", command].map(String::from).into();
        let (cwd, stdio) = (policy.workspace.clone(), Stdio::OutputOnly);
        let spawn = Spawn { argv, cwd, env: Vec::new(), stdio, policy };
        let mut process = self.scope.wanted::<Subprocess>().await?.spawn(spawn).await?;
        let (exit, [output, _]) = process.run_to_end("", KEPT_OUTPUT).await;
        let Exit::Code(code) = exit else { bail!("the set-up command was killed") };
        let output = session.secrets().redact(output);
        ensure!(
            code == 0,
            "the set-up command exited with {code}, so the run has not gone on:\n{}",
            start_and_end(output.trim_end(), SHOWN_OUTPUT, "\n…\n")
        );
        process.control.release();
        Ok(())
    }
}

fn telling(
    old: &Path,
    new: &Path,
    arrived: Option<Arrived>,
    git: Vec<String>,
    setup: Option<&str>,
) -> String {
    let mut lines = vec![
        "This run has moved. Running processes, and whatever was installed or written outside the \
         workspace, did not come along."
            .to_owned(),
    ];
    if old != new {
        lines.push(format!("The workspace is now {}, not {}.", new.display(), old.display()));
    }
    lines.extend(arrived.map_or(vec!["No files came along.".into()], |it| it.notes));
    lines.extend(git);
    lines.extend(setup.map(|command| format!("Then this set-up command was run: {command}")));
    lines.join("\n")
}
