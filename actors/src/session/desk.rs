//! The session API that every front end drives. It opens sessions, and takes orders to their owners.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use dsh_events::{CommandDone, JobId, Message, ModelSelection, Phase, ROOT, Seq, SessionId, Step};
use dsh_projections::{SessionState, TurnOutcome};
use dsh_records::StoreError;
use futures_util::{FutureExt, TryFutureExt};

use super::{Keeper, mirror::Mirror, neighbours::Neighbours, owner};
use crate::{
    BoxFuture, Context, Launch, Plugin, Scope, Session, SessionOptions, Stopped,
    hooks::SessionClose, seams::*,
};

/// How long a holder that has hung up may take to close its tree.
const CLOSING: Duration = Duration::from_secs(10);

/// Each method can be called twice with the same ids, so a front end may repeat what it was unsure of.
#[derive(Clone)]
pub struct Desk {
    pub(super) journal: Journal,
    agents: Agents,
    sessions: Sessions,
    pub(super) scope: Scope,
    pub(super) launch: Arc<Launch>,
    /// A command to run whenever a run that is kept in a bucket comes to a new folder.
    pub setup: Option<String>,
    neighbours: Neighbours,
}

impl Desk {
    /// Declares what [`Self::new`] needs. The plugin goes on while the loop is reloaded.
    pub fn needed_by(plugin: Plugin) -> Plugin {
        plugin.injects::<Journal>().uses::<Agents>().uses::<Sessions>()
    }

    pub fn new(cx: &Context) -> Result<Self> {
        let (scope, launch) = (cx.scope.clone(), cx.launch.clone());
        Ok(Self {
            journal: cx.inject()?,
            agents: cx.inject()?,
            sessions: cx.inject()?,
            scope,
            launch,
            setup: None,
            neighbours: Neighbours::default(),
        })
    }

    /// Starts a session in `options.cwd`, else where `dsh` or its worker was started. One with this id is opened.
    pub async fn create(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        let session = self.begin(id, options).await?;
        self.move_in(&session, options).await.map(|()| session)
    }

    /// As [`Self::create`], but of the options only the folder counts. [`Self::open`] must follow.
    pub async fn begin(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        let machine = self.scope.machine();
        let workspace = match (&options.cwd, &machine.remote) {
            (None, None) => self.launch.cwd.clone(),
            (given, _) => {
                self.scope.find_workspace(given.as_deref().unwrap_or(".".as_ref())).await?
            }
        };
        let session = self.journal.create(id, workspace.clone()).await?;
        if session.next_seq() == Seq::new(1) {
            let (cwd, machine) = (Some(workspace), Some(machine));
            SessionOptions { cwd, machine, ..SessionOptions::default() }.apply(&session)?;
        }
        Ok(session)
    }

    /// Takes a stored root over, or gives the one that this process holds. It runs nothing.
    /// One that works on another machine is refused unless the options move it, and is left free.
    pub async fn open(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        let was_held = self.held(&id.relative(ROOT)).await?.is_some();
        let session = self.journal.open(id).await?;
        let fitted = async {
            if options.machine.is_none() {
                self.scope.settled_machine_of(&session).await?;
            }
            self.move_in(&session, options).await
        };
        let Err(error) = fitted.await else { return Ok(session) };
        if !was_held {
            self.put_down(&self.scope.root_of(&session).await?).await?;
        }
        Err(error)
    }

    /// The root as another process holds it, if one does. Every method here works on it.
    pub fn attach<'a>(&'a self, id: &'a SessionId) -> BoxFuture<'a, Result<Option<Session>>> {
        Box::pin(async move {
            match self.held(id).await? {
                Some(_) => Ok(None),
                None => Mirror::attach(&self.scope, &self.launch.home, id).await,
            }
        })
    }

    /// As [`Self::attach`], and else takes the root over, wherever it works.
    pub async fn reach(&self, id: &SessionId) -> Result<Session> {
        if let Some(session) = self.attach(id).await? {
            return Ok(session);
        }
        self.take(id.clone()).await
    }

    /// Takes a root over as it is, to read it or to change its record. Its files may be on another machine.
    pub async fn take(&self, id: SessionId) -> Result<Session> {
        let session = self.journal.open(id).await?;
        self.order(&session, Order::Own).await.map(|_| session)
    }

    /// Reaches a session again, after [`Session::left_by_holder`].
    pub async fn reach_again(&self, left: &Session) -> Result<Session> {
        self.put_down(left).await?;
        let began = std::time::Instant::now();
        loop {
            match self.reach(left.id()).await {
                // Each try waits a little for the lock.
                Err(error)
                    if matches!(error.downcast_ref(), Some(StoreError::Held { .. }))
                        && began.elapsed() < CLOSING => {}
                reached => return reached,
            }
        }
    }

    /// Records as lost the jobs that a fork or a crash has left only in the journal. A front end
    /// that shows jobs calls this, because otherwise they seem to run until the next step.
    pub async fn settle_lost_jobs(&self, session: &Session) {
        if let Some(jobs) = self.scope.lookup::<Jobs>().filter(|_| !session.is_elsewhere()) {
            jobs.list(session.clone()).await.ok();
        }
    }

    /// The order is on its way when this returns, so orders arrive in the order of these calls.
    pub fn order(&self, session: &Session, order: Order) -> BoxFuture<'static, Result<Receipt>> {
        let (own, session) = (self.clone(), session.clone());
        match (&session.0.keeper, order) {
            (Keeper::Elsewhere(mirror), order) => mirror.order(&session, order).boxed(),
            // Neither a draft nor a subagent has an owner.
            (keeper, Order::Change(change)) if matches!(keeper, Keeper::Draft) || !session.id().is_root() => {
                async move { owner::make(change, &own.scope, &session).await.map(|()| Receipt::Done) }.boxed()
            }
            (_, order) => {
                let receipt = self.sessions.order(session.clone(), order.clone());
                let again = async move |error: anyhow::Error| {
                    if !error.is::<Stopped>() || session.may_be_owned().is_err() {
                        return Err(error);
                    }
                    own.scope.settled().await;
                    ensure!(own.scope.lookup::<Sessions>().is_some(), error);
                    own.order(&session, order).await
                };
                receipt.or_else(again).boxed()
            }
        }
    }

    pub async fn change(&self, session: &Session, change: Change) -> Result<()> {
        self.order(session, Order::Change(change)).await.map(drop)
    }

    /// What is changed holds from the next step on.
    pub async fn configure(&self, session: &Session, options: &SessionOptions) -> Result<()> {
        ensure!(
            !options.worktree || self.launch.store().is_none(),
            "a worktree stays on this machine, so its run cannot be kept in a store; leave out one of the two"
        );
        self.change(session, Change::Options(options.clone().into())).await
    }

    /// Runs what a person typed as a slash command if it is one, and gives its outcome. Otherwise
    /// the agent gets it. Either is durable when this returns.
    pub async fn submit(
        &self,
        session: &Session,
        typed: Message,
        delivery: Delivery,
    ) -> Result<Option<CommandDone>> {
        match self.order(session, Order::Submit(typed, delivery)).await? {
            Receipt::Command(done) => Ok(Some(done)),
            _ => {
                self.neighbours.announce(&self.scope, &self.journal, session);
                Ok(None)
            }
        }
    }

    /// Sets the agent to whatever the session is owed, and does not wait for it.
    pub async fn resume(&self, session: &Session) -> Result<()> {
        self.order(session, Order::Resume).await.map(drop)
    }

    /// Ends the open turn, and waits until the agent has stopped.
    pub fn stop(&self, session: &Session) -> impl Future<Output = Result<()>> + Send + use<> {
        self.order(session, Order::Stop).map_ok(drop)
    }

    /// How the latest turn has ended, if the session has moved on from [`SessionState::place`] `since`.
    /// It fails if the agent could not go on.
    pub async fn wait(
        &self,
        session: &Session,
        until: Until,
        since: Option<(Step, Phase)>,
    ) -> Result<Option<TurnOutcome>> {
        match self.order(session, Order::Wait { until, since }).await? {
            Receipt::Ended(outcome) => Ok(outcome),
            _ => bail!("the owner of session {} gave no outcome", session.id()),
        }
    }

    /// A process calls this as it ends. If another's front end is attached, that one is to go on
    /// with the work.
    pub async fn hand_over(&self, session: &Session) -> bool {
        !session.is_elsewhere()
            && matches!(self.order(session, Order::HandOver).await, Ok(Receipt::HandedOver(true)))
    }

    /// The model of a session that has not chosen one.
    pub async fn default_model(&self) -> Result<ModelSelection> {
        self.agents.default_model().await
    }

    /// See [`JournalProvider::pick_up`].
    pub async fn pick_up(&self) -> Result<Vec<PickedUp>> {
        self.journal.pick_up().await
    }

    /// The roots that front ends of this process have open, those from before a restart too.
    pub async fn owned(&self) -> Result<Vec<Session>> {
        Ok(self.sessions.owned().await?)
    }

    /// A folder that a client names, with its links resolved, on the machine that has the workspaces.
    pub async fn folder(&self, path: PathBuf) -> Result<PathBuf> {
        ensure!(path.is_absolute(), "{} is not an absolute path", path.display());
        let fs = self.scope.wanted::<Fs>().await?;
        let found = fs.stat(Policy::unconfined(path.clone()).into(), path).await?;
        ensure!(found.kind == FileKind::Folder, "{} is not a folder", found.path.display());
        Ok(found.path)
    }

    pub async fn library(&self) -> Result<Library> {
        self.scope.wanted().await
    }

    /// The root with this id, if this process holds it.
    pub async fn held(&self, id: &SessionId) -> Result<Option<Session>> {
        Ok(self.journal.held().await?.into_iter().find(|session| session.id() == id))
    }

    /// Whether releasing it would cut something short: a turn, a subagent, a schedule, a job or an open shell.
    pub fn is_in_use(&self, session: &Session) -> bool {
        session.read(|state| {
            state.has_work() && !state.stopped_short()
                || state.due_check().is_some()
                || !running_jobs(state).is_empty()
        }) || !self.scope.outstanding(session).is_empty()
    }

    /// Lets go of a root, so that another process can take it or it can be rewound or removed. Its
    /// turn is cancelled and its jobs are killed. Its handles stop working; `open` gives a new one.
    /// One that another process holds goes on there.
    pub async fn release(&self, session: &Session) -> Result<()> {
        if session.is_elsewhere() {
            return self.put_down(session).await;
        }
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
    pub fn put_down<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Keeper::Elsewhere(mirror) = &session.0.keeper {
                mirror.detach().await;
                return Ok(());
            }
            self.agents.dismiss(session.clone()).await?;
            session.0.leaving.set(()).ok();
            let told = self.scope.serial(SessionClose, session.clone()).await;
            self.journal.close(session.clone()).await.and(told)
        })
    }
}

fn running_jobs(state: &SessionState) -> Vec<JobId> {
    state.jobs.running.iter().map(|job| job.id.clone()).collect()
}
