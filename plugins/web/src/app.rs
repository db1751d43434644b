//! What one life of the server shares among its requests and sockets.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use dsh_actors::{
    Context, Cue, Desk, Kernel, Launch, Scope, Seam,
    seams::{Configuration, Library, StoredSession},
};
use dsh_events::SessionId;
use tokio::sync::{broadcast, oneshot};

use crate::{
    asks::Asks,
    calls::{Bisections, RecentFiles},
    holds::Holds,
    roster::Roster,
    server::Config,
    view::{Chart, LaneFold, Surveys},
};

pub struct App {
    pub config: Config,
    pub scope: Scope,
    pub kernel: Kernel,
    pub launch: Arc<Launch>,
    pub desk: Desk,
    pub library: Library,
    pub configuration: Configuration,
    pub holds: Arc<Holds>,
    pub asks: Asks,
    pub roster: Roster,
    pub warnings: broadcast::Sender<String>,
    pub cues: broadcast::Sender<(SessionId, Cue)>,
    pub timelines: Arc<Surveys<LaneFold>>,
    pub charts: Arc<Surveys<Chart>>,
    pub files: RecentFiles,
    pub bisections: Bisections,
}

impl App {
    pub fn new(config: Config, cx: &Context) -> Result<Arc<Self>> {
        let (desk, linger) = (Desk::new(cx)?, Duration::from_millis(config.release_after_ms));
        Ok(Arc::new(Self {
            config,
            scope: cx.scope.clone(),
            kernel: cx.kernel.clone(),
            launch: cx.launch.clone(),
            holds: Holds::new(desk.clone(), linger, cx),
            desk,
            library: cx.inject()?,
            configuration: cx.inject()?,
            asks: Asks::default(),
            roster: Roster::default(),
            warnings: broadcast::Sender::new(32),
            cues: broadcast::Sender::new(32),
            timelines: Arc::default(),
            charts: Arc::default(),
            files: RecentFiles::default(),
            bisections: Bisections::default(),
        }))
    }

    /// Looks up a seam whose row the user may have turned off, or that is still starting.
    pub async fn seam<S: Seam>(&self) -> Result<S> {
        if self.scope.lookup::<S>().is_none() {
            self.scope.settled().await;
        }
        self.scope.lookup().with_context(|| {
            format!("no running plugin provides {}; turn its row on under Plugins", S::NAME)
        })
    }

    /// Runs `work` to its end even if the browser hangs up, so that no change is left half made.
    /// Returns `None` if the row stopped first.
    pub async fn see_through<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Option<Result<T>> {
        let (done, outcome) = oneshot::channel();
        self.scope.spawn(async move { drop(done.send(work.await)) });
        outcome.await.ok()
    }

    /// Reads a stored session off the actors' thread.
    pub async fn read<T: Send + 'static>(
        &self,
        id: SessionId,
        read: impl FnOnce(&dyn StoredSession) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.library.read(id).await?.with(read).await
    }

    /// The app names a workspace by its address, as listings do. A person types a plain path.
    fn unaddressed(&self, typed: &str) -> PathBuf {
        self.scope.folder_at(typed.as_ref()).unwrap_or_else(|| typed.into())
    }

    /// Resolves a path as a person types it: absolute, under `~`, or from the server's own folder.
    pub fn path(&self, typed: &str) -> PathBuf {
        let (typed, launch) = (self.unaddressed(typed), self.scope.launch_there(&self.launch));
        match (typed.strip_prefix("~"), &launch.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => launch.cwd.join(typed),
        }
    }

    /// An existing folder on the machine that sessions work on, with links resolved.
    pub async fn folder(&self, typed: &str) -> Result<PathBuf> {
        self.scope.find_workspace(&self.unaddressed(typed)).await
    }
}
