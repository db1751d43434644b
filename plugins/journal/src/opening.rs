//! Starts a tree's writer thread. It claims the tree itself, and so can go straight on to create a new journal.

use std::{sync::Arc, thread};

use anyhow::Result;
use dsh_records::{Claim, Tree, Writer, replica::Replica};
use tokio::sync::oneshot;

use crate::{
    log::Outbox,
    take_over::Stored,
    writer::{self, died},
};

/// A claim on a tree and, unless that is new, its open journal and what was found in it.
pub type Claimed = (Claim, Option<(Writer, Stored)>);

pub struct Opened {
    pub tree: Tree,
    pub replica: Option<Arc<dyn Replica>>,
    pub stored: Option<Stored>,
    pub thread: WriterThread,
}

/// Dropping it closes the tree, so that no claim outlasts an opening that was given up.
pub struct WriterThread {
    pub outbox: Arc<Outbox>,
    ended: oneshot::Receiver<()>,
}

pub async fn open(claim: impl FnOnce() -> Result<Claimed> + Send + 'static) -> Result<Opened> {
    let (tell, told) = oneshot::channel();
    thread::Builder::new().name("journal".into()).spawn(move || {
        let (claim, stored) = match claim() {
            Ok(claimed) => claimed,
            Err(error) => return drop(tell.send(Err(error))),
        };
        let (outbox, (_running, ended)) = (Outbox::new(claim.id().clone()), oneshot::channel());
        let ((writer, stored), thread) =
            (stored.unzip(), WriterThread { outbox: outbox.clone(), ended });
        let (tree, replica) = (Tree::clone(&claim), claim.replica());
        drop(tell.send(Ok(Opened { tree, replica, stored, thread })));
        writer::run(&outbox, claim, writer);
    })?;
    told.await.map_err(|_| died())?
}

impl WriterThread {
    pub async fn join(mut self) {
        (&mut self.ended).await.ok();
    }
}

impl Drop for WriterThread {
    fn drop(&mut self) {
        self.outbox.queue.lock().work.close = true;
        self.outbox.wake.notify_one();
    }
}
