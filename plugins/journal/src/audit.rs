//! Looks for damage where opening a session does not: behind a checkpoint, and in subagents.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use dsh_actors::{Kernel, Scope};
use dsh_events::{Member, Seq};
use dsh_projections::SessionState;
use dsh_records::{Reader, StoreError};
use tokio::{sync::oneshot, task::spawn_blocking, time::timeout};

use crate::{fold, log::Outbox};

/// The check waits this long, so that it does not delay the first request.
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a check that is not done may hold up the end of the process.
const PATIENCE: Duration = Duration::from_secs(2);

/// Validates every event of every session in the tree.
pub fn audit(root: &Reader) -> Result<()> {
    let check =
        |reader: &Reader| fold(reader, &mut SessionState::default(), Seq::MAX, |_, _, _| Ok(()));
    check(root)?;
    for member in Member::subagents_through(root.last_member()?) {
        match root.relative(member) {
            // A fork leaves out the subagents that it could not copy.
            Err(StoreError::NoSession(_)) => {}
            reader => check(&reader?)?,
        }
    }
    Ok(())
}

/// Reads the records before `end`, which a checkpoint stood in for, while the session goes on.
pub fn behind_checkpoint(
    found: Reader,
    end: Seq,
    outbox: Arc<Outbox>,
    scope: &Scope,
    kernel: Kernel,
) {
    let ((hurry, hurried), wanted) = (oneshot::channel::<()>(), Arc::new(()));
    let still_wanted = Arc::downgrade(&wanted);
    let read = move || {
        found.scan(Seq::FIRST..end, |_, _| {
            ensure!(still_wanted.strong_count() > 0);
            Ok(())
        })
    };
    let check = tokio::spawn(async move {
        timeout(HEAD_START, hurried).await.ok();
        if let Ok(Err(error)) = spawn_blocking(read).await
            && let Some(damage @ StoreError::Damaged { .. }) = error.downcast_ref()
        {
            let id = &outbox.id;
            kernel.warn(format!(
                "{damage}. The run goes on from a checkpoint that is later than that; \"dsh replay {id}\" shows what can still be read"
            ));
            outbox.queue.lock().damage = Some(damage.to_string());
        }
    });
    scope.defer(async move {
        drop(hurry);
        timeout(PATIENCE, check).await.ok();
        drop(wanted);
    });
}
