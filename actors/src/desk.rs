//! The session API that every front end drives.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use dsh_events::{CommandDone, Event, JobId, Message, ROOT, SessionId, SessionTitle};
use dsh_projections::{Owed, SessionState, glimpse};
use futures_util::StreamExt;

use crate::{
    Context, Plugin, Scope, Session, SessionOptions, Stopped,
    hooks::SessionClose,
    seams::{Agents, Commands, Delivery, FileKind, Fs, Jobs, Journal, Library, Policy},
};

const TITLE_CHARS: usize = 200;

/// Each method can be called twice with the same ids, so a front end may repeat what it was unsure of.
#[derive(Clone)]
pub struct Desk {
    pub journal: Journal,
    pub agents: Agents,
    scope: Scope,
    cwd: PathBuf,
}

impl Desk {
    /// Declares what [`Self::new`] needs. The plugin goes on while the loop is reloaded.
    pub fn needed_by(plugin: Plugin) -> Plugin {
        plugin.injects::<Journal>().uses::<Agents>()
    }

    pub fn new(cx: &Context) -> Result<Self> {
        let (scope, cwd) = (cx.scope.clone(), cx.launch.cwd.clone());
        Ok(Self { journal: cx.inject()?, agents: cx.inject()?, scope, cwd })
    }

    /// Starts a session in `options.cwd`, else where `dsh` or its worker was started. One with this id is opened.
    pub async fn create(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        let machine = self.scope.machine();
        let workspace = match (&options.cwd, &machine.remote) {
            (None, None) => self.cwd.clone(),
            (given, _) => {
                self.scope.find_workspace(given.as_deref().unwrap_or(".".as_ref())).await?
            }
        };
        let session = self.journal.create(id, workspace.clone()).await?;
        if session.next_seq() == 1 {
            let (cwd, machine) = (Some(workspace), Some(machine));
            SessionOptions { cwd, machine, ..SessionOptions::default() }.apply(&session)?;
        }
        self.configure(&session, options).await.map(|()| session)
    }

    /// Takes a stored session over, or gives the one that this process holds. It runs nothing.
    /// One that works on another machine is refused unless the options move it, and is left free.
    pub async fn open(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        let root = id.relative(ROOT);
        let was_held = self.held(&root).await?.is_some();
        let session = self.journal.open(id).await?;
        let fitted = async {
            if options.machine.is_none() {
                self.scope.settled_machine_of(&session).await?;
            }
            self.configure(&session, options).await
        };
        let Err(error) = fitted.await else { return Ok(session) };
        if !was_held && let Some(root) = self.held(&root).await? {
            self.journal.close(root).await?;
        }
        Err(error)
    }

    /// What is changed holds from the next step on.
    pub async fn configure(&self, session: &Session, options: &SessionOptions) -> Result<()> {
        let mut options = options.clone();
        let reached = self.scope.machine();
        // A resume runs the recorded command, so no client may record one of its own.
        ensure!(
            options.machine.as_ref().is_none_or(|it| *it == reached && options.cwd.is_some()),
            "a session can move only to a folder of the machine that this dsh works on"
        );
        if let Some(given) = &options.cwd {
            if options.machine.is_none() {
                self.scope.machine_of(session)?;
            }
            options.cwd = Some(self.scope.find_workspace(given).await?);
        }
        if options.model.is_none()
            && options.effort.is_some()
            && session.read(|state| state.settings.model.is_none())
        {
            options.model = Some(self.agents.default_model().await?.to_string());
        }
        options.apply(session)
    }

    /// Runs what a person typed as a slash command if it is one, and gives its outcome. Otherwise
    /// the agent gets it. Either is durable when this returns.
    pub async fn submit(
        &self,
        session: &Session,
        typed: Message,
        delivery: Delivery,
    ) -> Result<Option<CommandDone>> {
        self.require_workspace(session).await?;
        let done = self.command(session, &typed, delivery).await?;
        if done.is_none() {
            self.agents.send(session.clone(), typed, delivery).await?;
        }
        Ok(done)
    }

    async fn command(
        &self,
        session: &Session,
        typed: &Message,
        delivery: Delivery,
    ) -> Result<Option<CommandDone>> {
        if !typed.text().starts_with('/') {
            return Ok(None);
        }
        let mut missing = Ok(None);
        loop {
            self.scope.settled().await;
            let Some(commands) = self.scope.lookup::<Commands>() else { return missing };
            match commands.run(session.clone(), typed.clone(), delivery).await {
                // That row does not restart a front end, so it is asked again once it is back.
                Err(error) if error.is::<Stopped>() => missing = Err(anyhow!("{error}")),
                outcome => return outcome,
            }
        }
    }

    /// Sets the agent to whatever the session is owed, and does not wait for it.
    pub async fn resume(&self, session: &Session) -> Result<()> {
        if session.read(|state| has_work(state) || state.stopped_short()) {
            self.require_workspace(session).await?;
        }
        self.agents.resume(session.clone()).await
    }

    /// Fails, with advice, if the session's workspace is gone.
    pub async fn require_workspace(&self, session: &Session) -> Result<()> {
        let (id, workspace) =
            (session.id(), session.read(|state| state.settings.workspace.clone()));
        ensure!(
            self.scope.has_workspace(session).await?,
            "the workspace of session {id}, {}, is gone; if it has moved, run \"dsh resume {id} --cwd DIR\"",
            workspace.display()
        );
        Ok(())
    }

    /// Cancels the open turn, and waits until the agent has stopped.
    pub fn stop(&self, session: &Session) -> impl Future<Output = Result<()>> + Send + use<> {
        let (agents, session) = (self.agents.clone(), session.clone());
        let cancel = agents.cancel(session.clone());
        async move { cancel.await.and(agents.idle(session).await) }
    }

    /// Waits until neither the agent nor its subagents and schedules have work. It fails if the agent could not go on.
    pub async fn quiet(&self, session: &Session) -> Result<()> {
        self.agents.quiet(&self.scope, session).await
    }

    /// Waits until the agent has nothing to do, and with `subagents` until none of those works
    /// either. Schedules do not count. No event is appended between that and its return.
    pub async fn at_rest(&self, session: &Session, subagents: bool) -> Result<()> {
        loop {
            let before = session.next_seq();
            match self.agents.idle(session.clone()).await {
                Err(error) if error.is::<Stopped>() => {
                    self.scope.settled().await;
                    ensure!(self.scope.lookup::<Agents>().is_some(), error);
                    continue;
                }
                idle => idle?,
            }
            if subagents && session.read(|state| state.family.is_busy() && !state.stopped_short()) {
                std::pin::pin!(session.follow(session.next_seq())).next().await.transpose()?;
            } else if session.next_seq() == before {
                return Ok(());
            }
        }
    }

    /// A folder that a client names, with its links resolved, on the machine that has the workspaces.
    pub async fn folder(&self, path: PathBuf) -> Result<PathBuf> {
        ensure!(path.is_absolute(), "{} is not an absolute path", path.display());
        self.scope.settled().await;
        let fs = self.scope.lookup::<Fs>().ok_or_else(|| anyhow!("no row provides the seam fs"))?;
        let found = fs.stat(Policy::unconfined(path.clone()).into(), path).await?;
        ensure!(found.kind == FileKind::Folder, "{} is not a folder", found.path.display());
        Ok(found.path)
    }

    pub async fn library(&self) -> Result<Library> {
        self.scope.settled().await;
        self.scope.lookup().ok_or_else(|| anyhow!("the row library is off"))
    }

    /// The root with this id, if this process holds it.
    pub async fn held(&self, id: &SessionId) -> Result<Option<Session>> {
        Ok(self.journal.held().await?.into_iter().find(|session| session.id() == id))
    }

    /// Whether releasing it would cut something short: a turn, a subagent, a schedule, a job or an open shell.
    pub fn is_in_use(&self, session: &Session) -> bool {
        session.read(|state| {
            has_work(state) && !state.stopped_short() || !running_jobs(state).is_empty()
        }) || !self.scope.outstanding(session).is_empty()
    }

    /// Lets go of a root, so that another process can take it or it can be rewound or removed. Its
    /// turn is cancelled and its jobs are killed. Its handles stop working; `open` gives a new one.
    pub async fn release(&self, session: &Session) -> Result<()> {
        if session.read(|state| state.family.is_busy()) || self.is_in_use(session) {
            // However the turn ends, the session is let go.
            self.stop(session).await.ok();
        }
        if let Some(jobs) = self.scope.lookup::<Jobs>() {
            for job in session.read(running_jobs) {
                jobs.kill(session.clone(), job.clone()).await.ok();
                if let Ok(ending) = jobs.ending(session.clone(), job).await {
                    ending.cancelled().await;
                }
            }
        }
        self.put_down(session).await
    }

    /// Lets go of a root at which nothing is at work. It records nothing, so a turn that was cut off stays open.
    pub async fn put_down(&self, session: &Session) -> Result<()> {
        self.agents.dismiss(session.clone()).await?;
        let told = self.scope.serial(SessionClose, session.clone()).await;
        self.journal.close(session.clone()).await.and(told)
    }

    /// Gives a root a title. It fails if another process holds it.
    pub async fn rename(&self, id: SessionId, title: &str) -> Result<()> {
        let title = glimpse(title, TITLE_CHARS);
        ensure!(!title.is_empty(), "a title cannot be empty");
        ensure!(id.is_root(), "{id} is a subagent, which has no title of its own");
        let was_held = self.held(&id).await?.is_some();
        let session = self.journal.open(id).await?;
        // Closing would write it too, but does not say whether it could.
        let written = match session.append(Event::Title(SessionTitle { title })) {
            Ok(_) => session.sync().await,
            Err(error) => Err(error),
        };
        if !was_held {
            self.journal.close(session).await?;
        }
        Ok(written?)
    }
}

fn has_work(state: &SessionState) -> bool {
    state.owed() != Owed::Nothing || state.family.is_busy() || state.scripts.owed.is_some()
}

fn running_jobs(state: &SessionState) -> Vec<JobId> {
    state.jobs.running.iter().map(|job| job.id.clone()).collect()
}
