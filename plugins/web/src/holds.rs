//! The sessions that the server writes. It holds each only while there is work, so that any other
//! process can take it the rest of the time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{
    BoxFuture, CancellationToken, Context, Desk, Kernel, Scope, Session, SessionOptions,
    seams::Until,
};
use dsh_events::{ROOT, SessionId};
use tokio::sync::{OnceCell, watch};

use crate::last_panels::LastPanels;

pub type Held = HashMap<SessionId, Arc<Hold>>;

pub struct Holds {
    desk: Desk,
    scope: Scope,
    kernel: Kernel,
    linger: Duration,
    /// Its watchers are also woken when a session's status may have changed.
    pub held: watch::Sender<Held>,
    pub last_panels: LastPanels,
}

#[derive(Default)]
pub struct Hold {
    session: OnceCell<Session>,
    usage: watch::Sender<Usage>,
    pub released: CancellationToken,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Usage {
    leases: usize,
    /// How many leases there have ever been.
    taken: u64,
    /// Whether something may have woken the session's agent.
    woken: bool,
    closing: bool,
}

/// The session is not released for idleness while this lives.
pub struct Lease {
    pub session: Session,
    claim: Claim,
}

struct Claim(Arc<Hold>, watch::Sender<Held>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.usage.send_modify(|usage| usage.leases -= 1);
        self.1.send_modify(|_| {});
    }
}

impl Lease {
    /// Call it before anything that may wake the agent.
    pub fn wake(&self) {
        self.claim.0.usage.send_modify(|usage| usage.woken = true);
    }
}

impl Hold {
    pub fn session(&self) -> Option<&Session> {
        self.session.get()
    }

    pub fn is_closing(&self) -> bool {
        self.usage.borrow().closing
    }
}

impl Holds {
    pub fn new(desk: Desk, linger: Duration, cx: &Context) -> Arc<Self> {
        let (scope, kernel) = (cx.scope.clone(), cx.kernel.clone());
        let (held, last_panels) = Default::default();
        Arc::new(Self { desk, scope, kernel, linger, held, last_panels })
    }

    /// The hold on a session's tree.
    pub fn on_tree(&self, id: &SessionId) -> Option<Arc<Hold>> {
        self.held.borrow().get(&id.relative(ROOT)).cloned()
    }

    /// A root that is open here.
    pub fn live(&self, id: &SessionId) -> Option<(Arc<Hold>, Session)> {
        let hold = self.held.borrow().get(id).cloned()?;
        hold.session().cloned().map(|session| (hold, session))
    }

    /// Opens a root. With options to `create` it with, it need not exist yet.
    pub async fn take(
        self: &Arc<Self>,
        id: &SessionId,
        create: Option<SessionOptions>,
    ) -> Result<Lease> {
        self.lease(id, async {
            let is_free = self.desk.held(id).await?.is_none();
            ensure!(is_free, "session {id} is open in an editor that is connected to this server");
            match create {
                Some(options) => self.desk.create(id.clone(), &options).await,
                None => self.desk.reach(id).await,
            }
        })
        .await
    }

    /// Joins the process that holds a root, if it can be reached.
    pub async fn attach(self: &Arc<Self>, id: &SessionId) -> Result<Lease> {
        self.lease(id, async { self.desk.attach(id).await?.context("it cannot be reached") }).await
    }

    async fn lease(
        self: &Arc<Self>,
        id: &SessionId,
        open: impl Future<Output = Result<Session>>,
    ) -> Result<Lease> {
        let (root, member) = id.split();
        ensure!(member == ROOT, "{id} is a subagent, and only its parent talks to it; use {root}");
        let hold = loop {
            match self.on_tree(id) {
                Some(hold) if hold.is_closing() => hold.released.cancelled().await,
                hold => break hold.unwrap_or_else(|| self.hold(id, Hold::default())),
            }
        };
        hold.usage.send_modify(|it| (it.leases, it.taken) = (it.leases + 1, it.taken + 1));
        let claim = Claim(hold.clone(), self.held.clone());
        let opened = || async move {
            let session = open.await?;
            self.desk.settle_lost_jobs(&session).await;
            anyhow::Ok(session)
        };
        let session = hold.session.get_or_try_init(opened).await?.clone();
        self.stir();
        Ok(Lease { session, claim })
    }

    pub fn adopt(self: &Arc<Self>, session: Session) {
        let id = session.id().clone();
        let usage = watch::Sender::new(Usage { woken: true, ..Usage::default() });
        if self.on_tree(&id).is_none() {
            self.hold(&id, Hold { session: session.into(), usage, ..Hold::default() });
        }
    }

    pub async fn resume(self: &Arc<Self>, id: &SessionId) -> Result<()> {
        let lease = self.take(id, None).await?;
        lease.wake();
        self.desk.resume(&lease.session).await?;
        Ok(lease.session.sync().await?)
    }

    /// Cancels whatever the session is doing here, and lets go of it.
    pub async fn release(&self, id: &SessionId) -> Result<()> {
        let Some((hold, session)) = self.live(id) else { return Ok(()) };
        if !self.begin_closing(&hold) {
            hold.released.cancelled().await;
            return Ok(());
        }
        let outcome = self.desk.release(&session).await;
        self.forget(id, &hold);
        outcome
    }

    /// Has the list of sessions read again soon.
    pub fn stir(&self) {
        self.held.send_modify(|_| {});
    }

    fn hold(self: &Arc<Self>, id: &SessionId, hold: Hold) -> Arc<Hold> {
        let hold = Arc::new(hold);
        self.held.send_modify(|held| drop(held.insert(id.clone(), hold.clone())));
        self.scope.spawn(self.clone().keep(id.clone(), hold.clone()));
        hold
    }

    /// The future is boxed because it is recursive: taking a session over makes another hold.
    fn keep(self: Arc<Self>, id: SessionId, hold: Arc<Hold>) -> BoxFuture<'static, ()> {
        Box::pin(self.keep_while_needed(id, hold))
    }

    async fn keep_while_needed(self: Arc<Self>, id: SessionId, hold: Arc<Hold>) {
        let left = async {
            self.held.subscribe().wait_for(|_| hold.session().is_some()).await.ok()?;
            Some(hold.session()?.left_by_holder().await)
        };
        let goes_on = tokio::select! {
            biased;
            () = hold.released.cancelled() => false,
            Some(goes_on) = left => goes_on,
            () = self.until_idle(&hold) => false,
        };
        if self.begin_closing(&hold) {
            if let Some(session) = hold.session().filter(|_| hold.usage.borrow().woken) {
                self.last_panels.keep(&self.scope, session).await;
            }
            if let Some(session) = hold.session()
                && let Err(error) = self.desk.put_down(session).await
            {
                self.kernel.warn(format!("session {id} was not closed in good order: {error:#}"));
            }
            self.forget(&id, &hold);
        }
        if let Some(left) = hold.session().filter(|_| goes_on)
            && let Err(error) = self.take_over(left).await
        {
            self.kernel.warn(format!("session {id} cannot go on here: {error:#}"));
        }
    }

    async fn take_over(self: &Arc<Self>, left: &Session) -> Result<()> {
        let lease = self.lease(left.id(), self.desk.reach_again(left)).await?;
        if lease.session.read(|state| !state.stopped_short()) {
            lease.wake();
            self.desk.resume(&lease.session).await?;
        }
        Ok(())
    }

    /// As the server ends, it hands each session to a terminal that is attached to it.
    pub async fn hand_over(&self) {
        for session in self.desk.owned().await.unwrap_or_default() {
            if self.desk.hand_over(&session).await {
                self.desk.put_down(&session).await.ok();
            }
        }
    }

    async fn until_idle(&self, hold: &Hold) {
        let (mut usage, mut told) = (hold.usage.subscribe(), String::new());
        loop {
            let unused = usage.wait_for(|usage| usage.leases == 0).await;
            let before = unused.map(|usage| *usage).unwrap_or_default();
            let Some(session) = hold.session().filter(|_| before.woken) else { return };
            let quiet = self.desk.wait(session, Until::Quiet, None).await;
            self.stir();
            let (now, seen) = (*usage.borrow(), session.next_seq());
            match quiet {
                _ if now.closing => return,
                Err(error) if told != error.to_string() && !session.is_elsewhere() => {
                    told = error.to_string();
                    self.kernel.warn(format!("session {} cannot go on: {error:#}", session.id()));
                }
                _ => {}
            }
            tokio::time::sleep(self.linger.max(Duration::from_millis(10))).await;
            let has_jobs = session.read(|state| !state.jobs.running.is_empty());
            let is_needed = has_jobs || !self.scope.outstanding(session).is_empty();
            if !is_needed && session.next_seq() == seen && *usage.borrow() == before {
                return;
            }
        }
    }

    /// Returns false if another task has begun to close the hold.
    fn begin_closing(&self, hold: &Hold) -> bool {
        hold.usage.send_if_modified(|usage| !std::mem::replace(&mut usage.closing, true))
    }

    fn forget(&self, id: &SessionId, hold: &Hold) {
        self.held.send_modify(|held| drop(held.remove(id)));
        hold.released.cancel();
    }
}
