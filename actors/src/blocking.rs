//! Runs work that would stall the thread that all actors share.

use tokio::{
    sync::oneshot,
    task::{JoinError, JoinHandle},
};

use crate::BoxFuture;

/// As [`tokio::task::spawn_blocking`], whose code would be compiled again for each closure.
pub(crate) fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> BoxFuture<'static, Result<T, JoinError>> {
    let (answer, answered) = oneshot::channel();
    outcome(spawn(Box::new(move || drop(answer.send(work())))), answered)
}

fn spawn(work: Box<dyn FnOnce() + Send>) -> JoinHandle<()> {
    tokio::task::spawn_blocking(work)
}

fn outcome<T: Send + 'static>(
    task: JoinHandle<()>,
    answered: oneshot::Receiver<T>,
) -> BoxFuture<'static, Result<T, JoinError>> {
    Box::pin(async move {
        match (task.await, answered.await) {
            (_, Ok(value)) => Ok(value),
            (Err(error), _) => Err(error),
            (Ok(()), Err(_)) => unreachable!("a task that has run to its end has sent its answer"),
        }
    })
}
