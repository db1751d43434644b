//! Lets a row work on its [`Home`] without stalling the thread that the actors share.

use anyhow::Result;
use dsh_actors::{BoxFuture, Launch, Scope, seams::Storage};
use dsh_snapshots::{Archive, Config};
use tokio::sync::oneshot;

use crate::Home;

/// Runs `work` on another thread, with the limits that the row `snapshots` has now.
pub fn at_home<T: Send + 'static>(
    scope: &Scope,
    launch: &Launch,
    storage: Storage,
    work: impl FnOnce(Home) -> Result<T> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    let (report, outcome) = oneshot::channel::<Result<T>>();
    let ran = run(scope, launch, storage, Box::new(move |home| drop(report.send(work(home)))));
    Box::pin(async move {
        ran.await?;
        outcome.await?
    })
}

/// The work is boxed, so that the runtime's code for a task is compiled once and not for each caller.
fn run(
    scope: &Scope,
    launch: &Launch,
    storage: Storage,
    work: Box<dyn FnOnce(Home) + Send>,
) -> BoxFuture<'static, Result<()>> {
    let limits = scope.registered::<Config>().first().map(|it| **it).unwrap_or_default();
    let (archive, launch) = (Archive::new(&launch.home, limits), launch.clone());
    Box::pin(async move {
        let ran = storage.with(move |store| {
            work(Home { launch, archive: archive.backed_by(&store), store });
            Ok(())
        });
        ran.await
    })
}
