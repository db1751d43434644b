//! A scope owns what one life of a plugin or actor added, and undoes it in reverse.

use std::{
    any::Any,
    collections::BTreeMap,
    future::poll_fn,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    task::Poll,
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Wiring, kernel::registry::Registry};

/// How long one step of unwinding may take before it is abandoned.
const UNWIND_DEADLINE: Duration = Duration::from_secs(5);

/// A plugin or actor panicked, or was unloaded, before it had answered.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the plugin {0} stopped before it had finished")]
pub struct Stopped(pub Arc<str>);

/// A callback that is given the message of a panic in a scope's work.
pub(crate) type OnFault = Arc<dyn Fn(String) + Send + Sync>;

/// Clones refer to the same scope.
#[derive(Clone)]
pub struct Scope(Arc<Inner>);

/// What all scopes of one row share.
pub(crate) struct Seat {
    name: Arc<str>,
    /// The place of the row, which orders its registrations among those of others.
    pub rank: AtomicUsize,
    wiring: Wiring,
}

impl Seat {
    pub fn new(name: &str, wiring: Wiring) -> Arc<Self> {
        Arc::new(Self { name: name.into(), rank: AtomicUsize::new(0), wiring })
    }
}

struct Inner {
    seat: Arc<Seat>,
    registry: Arc<Registry>,
    runtime: Handle,
    on_fault: OnFault,
    stopping: CancellationToken,
    /// Tracks the code of this scope that is running inside the tasks of others.
    guests: TaskTracker,
    stack: Mutex<Stack>,
    parent: Option<(Weak<Inner>, u64)>,
}

#[derive(Default)]
struct Stack {
    owned: BTreeMap<u64, Owned>,
    next_key: u64,
}

enum Owned {
    Task(JoinHandle<()>),
    Child(Scope),
    Disposer(BoxFuture<'static, ()>),
}

impl Scope {
    pub(crate) fn root(seat: Arc<Seat>, registry: Arc<Registry>, on_fault: OnFault) -> Self {
        Self(Arc::new(Inner {
            seat,
            registry,
            runtime: Handle::current(),
            on_fault,
            stopping: CancellationToken::new(),
            guests: TaskTracker::new(),
            stack: Mutex::default(),
            parent: None,
        }))
    }

    /// A scope that unwinds with this one, or earlier on its own. A panic in it is this one's panic.
    pub fn child(&self) -> Self {
        let parent = self.clone();
        self.child_with(Arc::new(move |panic| parent.fault(panic)))
    }

    pub(crate) fn child_with(&self, on_fault: OnFault) -> Self {
        let mut stack = self.0.stack.lock();
        let key = stack.key();
        let child = Self(Arc::new(Inner {
            seat: self.0.seat.clone(),
            registry: self.0.registry.clone(),
            runtime: self.0.runtime.clone(),
            on_fault,
            stopping: self.0.stopping.child_token(),
            guests: TaskTracker::new(),
            stack: Mutex::default(),
            parent: Some((Arc::downgrade(&self.0), key)),
        }));
        if !self.is_stopping() {
            stack.owned.insert(key, Owned::Child(child.clone()));
        }
        child
    }

    /// The id of the plugin's row.
    pub fn name(&self) -> &Arc<str> {
        &self.0.seat.name
    }

    pub(crate) fn rank(&self) -> usize {
        self.0.seat.rank.load(Ordering::Relaxed)
    }

    pub(crate) fn wiring(&self) -> &Wiring {
        &self.0.seat.wiring
    }

    /// Whether any of its code is running inside the tasks of others.
    pub(crate) fn is_busy(&self) -> bool {
        let has_guests = |owned: &Owned| matches!(owned, Owned::Child(child) if child.is_busy());
        !self.0.guests.is_empty() || self.0.stack.lock().owned.values().any(has_guests)
    }

    pub(crate) fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// Runs `task` until it ends or the scope unwinds. If it panics, the scope's owner restarts.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_boxed(task.boxed());
    }

    /// The task is boxed so that the runtime's code for it is compiled once, and not for each caller.
    fn spawn_boxed(&self, task: BoxFuture<'static, ()>) {
        self.own(|key| Owned::Task(self.0.runtime.spawn(self.clone().watch(key, task))));
    }

    /// As [`Self::spawn`], for a task that is not `Send`. Call it only from `start` or a handler.
    pub fn spawn_local(&self, task: impl Future<Output = ()> + 'static) {
        self.spawn_local_boxed(task.boxed_local());
    }

    fn spawn_local_boxed(&self, task: LocalBoxFuture<'static, ()>) {
        self.own(|key| Owned::Task(tokio::task::spawn_local(self.clone().watch(key, task))));
    }

    async fn watch(self, key: u64, task: impl Future<Output = ()>) {
        if let Err(panic) = AssertUnwindSafe(task).catch_unwind().await {
            self.fault(describe(&*panic));
        }
        self.0.forget(key);
    }

    /// Runs `disposer` when the scope unwinds: after all that was added later, before all added earlier.
    pub fn defer(&self, disposer: impl Future<Output = ()> + Send + 'static) {
        self.defer_boxed(disposer.boxed());
    }

    fn defer_boxed(&self, disposer: BoxFuture<'static, ()>) {
        let mut disposer = Some(disposer);
        self.own(|_| Owned::Disposer(disposer.take().unwrap_or_else(|| async {}.boxed())));
        if let Some(too_late) = disposer {
            self.0.runtime.spawn(too_late);
        }
    }

    /// A stopping scope takes on nothing new.
    fn own(&self, make: impl FnOnce(u64) -> Owned) {
        let mut stack = self.0.stack.lock();
        if !self.is_stopping() {
            let key = stack.key();
            stack.owned.insert(key, make(key));
        }
    }

    /// Runs this scope's code in the caller's task. It is dropped if the scope stops, and a panic
    /// in it restarts this scope's owner, not the caller.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        let _guest = self.0.guests.token();
        let (mut work, mut stopping) = (pin!(work), pin!(self.0.stopping.cancelled()));
        poll_fn(|cx| match self.call(|| work.as_mut().poll(cx))? {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            // Most hooks never wait, and so need not listen for the scope's end.
            Poll::Pending => stopping.as_mut().poll(cx).map(|()| Err(Stopped(self.name().clone()))),
        })
        .await
    }

    /// As [`Self::run`], for code that does not wait.
    pub fn call<T>(&self, work: impl FnOnce() -> T) -> Result<T, Stopped> {
        if !self.is_stopping() {
            match std::panic::catch_unwind(AssertUnwindSafe(work)) {
                Ok(value) => return Ok(value),
                Err(panic) => self.fault(describe(&*panic)),
            }
        }
        Err(Stopped(self.0.seat.name.clone()))
    }

    /// Has the scope's owner restarted, as a panic would. Only the first fault of a life counts.
    pub fn fault(&self, reason: String) {
        if !self.is_stopping() {
            tracing::error!(plugin = &*self.0.seat.name, reason, "fault");
            (self.0.on_fault)(reason);
            self.0.stopping.cancel();
        }
    }

    /// Stops the scope and undoes all that it owns, newest first.
    pub fn unwind(&self) -> BoxFuture<'_, ()> {
        async move {
            self.0.stopping.cancel();
            self.0.guests.close();
            self.within_deadline(self.0.guests.wait()).await;
            while let Some(owned) = self.0.pop() {
                match owned {
                    Owned::Child(child) => child.unwind().await,
                    Owned::Disposer(disposer) => self.within_deadline(disposer).await,
                    Owned::Task(task) => {
                        task.abort();
                        self.within_deadline(task).await;
                    }
                }
            }
            if let Some((parent, key)) = &self.0.parent
                && let Some(parent) = parent.upgrade()
            {
                parent.forget(*key);
            }
        }
        .boxed()
    }

    async fn within_deadline(&self, step: impl Future) {
        let step = tokio::time::timeout(UNWIND_DEADLINE, AssertUnwindSafe(step).catch_unwind());
        if !matches!(step.await, Ok(Ok(_))) {
            tracing::error!(
                plugin = &*self.0.seat.name,
                "a step of unwinding panicked or ran out of time"
            );
        }
    }
}

impl Inner {
    fn pop(&self) -> Option<Owned> {
        self.stack.lock().owned.pop_last().map(|(_, owned)| owned)
    }

    fn forget(&self, key: u64) {
        let _dropped_unlocked = self.stack.lock().owned.remove(&key);
    }
}

impl Stack {
    fn key(&mut self) -> u64 {
        self.next_key += 1;
        self.next_key
    }
}

pub(crate) fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("no message"))
}
