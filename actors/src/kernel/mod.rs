//! The root supervisor: its handle, and the runtime that it runs on.

mod actor;
mod change;
mod extension;
mod holds;
mod loader;
mod plugin;
mod registry;
mod restarts;
mod scope;
mod seam;
mod supervisor;
#[cfg(test)]
mod tests;

use std::{io, sync::Arc};

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::{
    actor::{Address, Reply},
    extension::{Next, Serial, Waterfall},
    holds::{Aside, Hold},
    loader::{FoundRow, Loader, Wanted},
    plugin::{Context, Launch, NoConfig, Plugin, Timeout, Wiring, expand_home, intern},
    registry::Registered,
    scope::{Scope, Stopped},
    seam::Seam,
};
use self::{change::check_rows, registry::Registry, supervisor::Supervisor};

/// One enabled row of the configuration.
#[derive(Clone)]
pub struct Row {
    pub id: String,
    pub plugin: Plugin,
    pub config: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum PluginState {
    /// It is waiting for a seam that it needs.
    Waiting,
    Running,
    /// It would not start, or it panicked too often.
    Failed {
        error: String,
    },
    Unloaded,
}

#[derive(Clone, Debug, Serialize)]
pub struct PluginStatus {
    pub id: String,
    #[serde(flatten)]
    pub state: PluginState,
    pub restarts: u32,
    /// The types of all that it has registered.
    pub registered: Vec<&'static str>,
    /// Why it last restarted or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// What a waiting row is waiting for, down to the root cause.
    #[serde(skip)]
    pub waits_for: Option<String>,
}

/// An extension point: a front end that shows warnings itself. While there is one, none goes to stderr.
pub struct Warnings(pub Box<dyn Fn(&str) + Send + Sync>);

type Answer = oneshot::Sender<Result<()>>;

enum Command {
    Fault { life: u64, reason: String },
    Fail { scope: Scope, error: String },
    SetLoaded { id: String, loaded: bool },
    Recompose { rows: Vec<Row>, answer: Answer },
    Exit(Result<u8>),
}

/// Steers the tree of plugins. Commands are carried out in order; [`crate::Scope::settled`] waits for them.
#[derive(Clone)]
pub struct Kernel {
    commands: mpsc::UnboundedSender<Command>,
    registry: Arc<Registry>,
    status: watch::Sender<Vec<PluginStatus>>,
    warn: Arc<dyn Fn(String) + Send + Sync>,
}

impl Kernel {
    /// Mounts the rows, and supervises them until a plugin calls [`Self::exit`] or an essential one
    /// cannot run. Then it unwinds them all. `warn` hears of each plugin that fails.
    pub async fn run(
        rows: Vec<Row>,
        launch: Launch,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<u8> {
        let (commands, inbox) = mpsc::unbounded_channel();
        let (registry, status) = Default::default();
        let kernel = Self { commands, registry, status, warn: Arc::new(warn) };
        check_rows(&rows)?;
        Supervisor::new(launch, kernel).supervise(rows, inbox).await
    }

    /// Tells whoever started the process of a problem, even while it is ending.
    pub fn warn(&self, problem: String) {
        let listeners = self.registry.entries::<Warnings>();
        let heard = listeners.iter().filter(|it| it.scope.call(|| (it.0)(&problem)).is_ok());
        if heard.count() == 0 {
            (self.warn)(problem);
        }
    }

    /// Ends the process with this exit code, or this error.
    pub fn exit(&self, outcome: Result<u8>) {
        self.send(Command::Exit(outcome));
    }

    /// Fails this scope's row with no restart, as an error from its `start` would.
    pub fn fail(&self, scope: &Scope, error: String) {
        self.send(Command::Fail { scope: scope.clone(), error });
    }

    /// Stops a row. Its dependants wait until it is loaded again.
    pub fn unload(&self, id: &str) {
        self.send(Command::SetLoaded { id: id.into(), loaded: false });
    }

    /// Starts a row that was unloaded or has failed.
    pub fn load(&self, id: &str) {
        self.send(Command::SetLoaded { id: id.into(), loaded: true });
    }

    /// Unloads a row and loads it again, and so its dependants too.
    pub fn restart(&self, id: &str) {
        self.unload(id);
        self.load(id);
    }

    /// Makes these the configuration's rows, once no [`Hold`] is in the way. Only those that differ stop, with their
    /// dependants. If a new row fails or a front end could not run, the old rows come back.
    /// The change is queued by this call, whether or not the answer is awaited.
    pub fn recompose(&self, rows: Vec<Row>) -> impl Future<Output = Result<()>> + Send + use<> {
        let (answer, answered) = oneshot::channel();
        self.send(Command::Recompose { rows, answer });
        async { answered.await.context("dsh is ending")? }
    }

    /// A receiver that is marked as changed after each finished command.
    pub fn changes(&self) -> watch::Receiver<Vec<PluginStatus>> {
        self.status.subscribe()
    }

    /// Every row, as of the last finished command.
    pub fn status(&self) -> Vec<PluginStatus> {
        let rows = self.status.borrow().clone();
        rows.into_iter()
            .map(|row| PluginStatus { registered: self.registry.owned_by(&row.id), ..row })
            .collect()
    }

    fn send(&self, command: Command) {
        // The change is counted here, so that whoever saw its cause cannot find the tree settled
        // before it is made.
        self.registry.unsettled.send_modify(|changes| *changes += 1);
        self.commands.send(command).ok();
    }
}

impl Scope {
    /// How many times a row has been started. It differs after any restart or reload.
    pub fn starts(&self) -> u64 {
        self.registry().starts.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Why a row that is a guard is not running, if one has failed or is waiting.
    pub fn missing_guard(&self) -> Option<String> {
        self.registry().missing_guard.lock().clone()
    }
}

/// Runs `main` on the one thread that all actors share. Work that blocks has threads of its own.
pub fn block_on<T>(main: impl Future<Output = T>) -> io::Result<T> {
    let runtime = Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let system = actix::System::with_tokio_rt(|| runtime.clone());
    let outcome = system.block_on(main);
    drop(system);
    // A blocked read, of stdin say, must not hold up the exit.
    if let Some(runtime) = Arc::into_inner(runtime) {
        runtime.shutdown_background();
    }
    Ok(outcome)
}
