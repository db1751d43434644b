//! The way to one machine: it connects at first use, and again at the first use after a drop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use bytes::Bytes;
use dsh_actors::{
    CancellationToken, Launch,
    remote::{Answering, Remote, RemoteLink},
    tool::ToolError,
};
use dsh_events::ToolCode;
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::watch};
use tokio_util::{sync::DropGuard, task::TaskTracker};

use crate::{
    carrier::{self, Carrier},
    connection::Connection,
    wire::Hello,
};

/// A failure to connect stands for this long, so that one step does not try many times over.
pub const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long a worker has to end its commands before its carrier is killed.
const FAREWELL: Duration = Duration::from_secs(3);

static EPOCHS: AtomicU64 = AtomicU64::new(0);

pub struct Link {
    machine: String,
    words: Vec<String>,
    hello: Hello,
    runtime: Handle,
    status: watch::Sender<Status>,
    epoch: AtomicU64,
    launch: Mutex<Option<Arc<Launch>>>,
    /// Why it dropped, until the user has been told.
    pub untold_loss: Mutex<Option<String>>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

enum Status {
    Down,
    Connecting,
    Up(Arc<Connection>),
    Failed(ToolError, Instant),
}

impl Link {
    pub fn new(command: &str, patience: Duration, runtime: Handle) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            machine: command.into(),
            words: carrier::words(command)?,
            hello: Hello { patience },
            runtime,
            status: watch::Sender::new(Status::Down),
            epoch: EPOCHS.fetch_add(1, Ordering::Relaxed).into(),
            launch: Mutex::default(),
            untold_loss: Mutex::default(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }))
    }

    /// The link stops when the last clone of this is dropped.
    pub fn handle(self: &Arc<Self>) -> Remote {
        Remote(Arc::new(Held { link: self.clone(), _stop: self.stopping.clone().drop_guard() }))
    }

    pub fn has_been_up(&self) -> bool {
        self.launch.lock().is_some()
    }

    pub fn current(&self) -> Option<Arc<Connection>> {
        match &*self.status.borrow() {
            Status::Up(connection) => Some(connection.clone()),
            _ => None,
        }
    }

    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, ToolError> {
        let is_due = self.status.send_if_modified(|status| {
            let is_due = match status {
                Status::Down => true,
                Status::Failed(_, at) => at.elapsed() >= RETRY_PAUSE,
                Status::Connecting | Status::Up(_) => false,
            };
            if is_due {
                *status = Status::Connecting;
            }
            is_due
        });
        if is_due {
            // The caller's task will not do, since it may be cancelled, or be on a thread that soon
            // ends.
            self.tasks.spawn_on(self.clone().connect(), &self.runtime);
        }
        let mut status = self.status.subscribe();
        match status.wait_for(|it| !matches!(it, Status::Connecting)).await.as_deref() {
            Ok(Status::Up(connection)) => Ok(connection.clone()),
            Ok(Status::Failed(error, _)) => Err(error.clone()),
            _ => Err(ToolError::new(
                ToolCode::REMOTE_UNAVAILABLE,
                "the link to the machine has closed",
            )),
        }
    }

    async fn connect(self: Arc<Self>) {
        let connecting = Carrier::connect(&self.words, &self.hello);
        let (mut carrier, ends, launch) = match self.stopping.run_until_cancelled(connecting).await
        {
            Some(Ok(connected)) => connected,
            Some(Err(error)) => {
                return drop(self.status.send_replace(Status::Failed(error, Instant::now())));
            }
            None => return drop(self.status.send_replace(Status::Down)),
        };
        *self.launch.lock() = Some(launch.into());
        let (connection, queued) = Connection::new();
        self.status.send_replace(Status::Up(connection.clone()));
        let carrying = connection.carry(queued, ends, |_, _, _| {});
        let failure = self.stopping.run_until_cancelled(carrying).await;
        self.epoch.store(EPOCHS.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        self.status.send_replace(Status::Down);
        let why = match failure {
            Some(error) => carrier.explain(error).await,
            None => "its row was stopped".into(),
        };
        *self.untold_loss.lock() = Some(why.clone());
        connection.close(why);
        carrier.end(FAREWELL).await;
    }

    pub fn stop(&self) {
        self.stopping.cancel();
    }

    /// Resolves when it has been stopped, and its worker has ended.
    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
        self.tasks.close();
        self.tasks.wait().await;
    }
}

struct Held {
    link: Arc<Link>,
    _stop: DropGuard,
}

impl RemoteLink for Held {
    fn machine(&self) -> &str {
        &self.link.machine
    }

    fn launch(&self) -> Option<Arc<Launch>> {
        self.link.launch.lock().clone()
    }

    fn epoch(&self) -> u64 {
        self.link.epoch.load(Ordering::Relaxed)
    }

    fn call(self: Arc<Self>, service: &'static str, repeatable: bool, request: Bytes) -> Answering {
        Box::pin(async move {
            match self.link.connection().await?.call(service, request.clone()).await {
                Err(error) if repeatable && error.code == ToolCode::TOOL_OUTCOME_UNKNOWN => {
                    self.link.connection().await?.call(service, request).await
                }
                answer => answer,
            }
        })
    }

    fn runtime(&self) -> &Handle {
        &self.link.runtime
    }
}
