//! The front end of a rerun: it starts and cancels the turns as the user did.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, Plugin, Scope, Session,
    seams::{Agents, Journal, ModelProvider, Snapshots},
};
use dsh_events::{Author, Phase, ROOT, Step, TurnEndReason};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    model::Recorded,
    script::{Order, Point},
    stage::{Rerun, step_of, until},
};

pub const SESSION: &str = "rerun";

/// How long nothing may happen while no work is open, and the least while some is.
const IDLE_PATIENCE: Duration = Duration::from_secs(3);
const BUSY_PATIENCE: Duration = Duration::from_secs(30);

struct Driver {
    rerun: Arc<Rerun>,
    scope: Scope,
    journal: Journal,
    agents: Agents,
    workspace: PathBuf,
}

pub fn plugin(rerun: Arc<Rerun>) -> Plugin {
    let start = move |_: NoConfig, cx: &Context| {
        // The last row wins a name, so no real provider can be reached.
        for name in rerun.script.lock().providers.clone() {
            cx.register(ModelProvider { name, adapter: Arc::new(Recorded(rerun.clone())) });
        }
        let (journal, agents, kernel) = (cx.inject()?, cx.inject()?, cx.kernel.clone());
        let (scope, workspace) = (cx.scope.clone(), cx.launch.cwd.clone());
        let driver = Driver { rerun: rerun.clone(), scope, journal, agents, workspace };
        cx.spawn_local(async move { kernel.exit(driver.run().await) });
        Ok(())
    };
    Plugin::new("rerun", start).injects::<Journal>().injects::<Agents>().essential()
}

impl Driver {
    async fn run(&self) -> Result<u8> {
        let mut interrupts = signal(SignalKind::interrupt())?;
        let root = self.journal.create(SESSION.into(), self.workspace.clone()).await?;
        self.scope.settled().await;
        self.rerun.enter(&root, Step::default());
        tokio::select! {
            _ = interrupts.recv() => return Ok(130),
            done = self.play(&root) => done?,
            () = self.stall(&root) => {}
        }
        root.sync().await?;
        Ok(0)
    }

    async fn play(&self, root: &Session) -> Result<()> {
        let rerun = &self.rerun;
        let turns: Vec<_> = rerun
            .part(root, |part| part.turns.iter().map(|it| (it.start, it.end.clone())).collect());
        for (turn, (start, end)) in (1..).zip(turns) {
            rerun.reach(start).await;
            if step_of(root).turn < turn {
                rerun.cue(&self.scope, root, start).await?;
                // A turn that a subagent's result began starts by itself.
                self.agents.resume(root.clone()).await?;
            }
            if let Some((end, TurnEndReason::Aborted)) = end {
                rerun.reach(end).await;
                until(|| step_of(root).turn >= turn).await;
                self.agents.cancel(root.clone()).await?;
                self.agents.idle(root.clone()).await?;
            }
        }
        rerun.reach(Order::MAX).await;
        rerun.cue(&self.scope, root, Order::MAX).await?;
        if let Some(snapshots) = self.scope.lookup::<Snapshots>() {
            // A workspace that is too large has none, and then neither had the recording.
            snapshots.take(root.clone(), Author::Others).await.ok();
        }
        Ok(())
    }

    /// Resolves when the rerun has left the recording, or has long stopped short of it.
    async fn stall(&self, root: &Session) {
        let slowest =
            Duration::from_millis(self.rerun.script.lock().slowest.clamp(0, 3_600_000) as u64);
        let (mut seen, mut since) = (0, Instant::now());
        until(|| {
            let events: u64 =
                self.rerun.sessions.lock().values().map(|it| it.0.next_seq().get()).sum();
            if std::mem::replace(&mut seen, events) != events {
                since = Instant::now();
            }
            let is_idle = root.read(|it| {
                it.position.phase() == Phase::Idle
                    && !it.family.is_busy()
                    && it.jobs.running.is_empty()
            });
            if since.elapsed() > if is_idle { IDLE_PATIENCE } else { BUSY_PATIENCE + 3 * slowest } {
                let (_, member, Point(turn, step, _)) = self.rerun.awaited().unwrap_or_default();
                let who = if member == ROOT { "it".into() } else { format!("subagent {member}") };
                let why = format!("{who} does not get through turn {turn}, step {step}");
                self.rerun.astray.lock().get_or_insert(why);
            }
            self.rerun.astray.lock().is_some()
        })
        .await
    }
}
