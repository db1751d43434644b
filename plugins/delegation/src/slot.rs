//! A child's claim to be one of those that run at once.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Slot {
    /// The whole tree shares these slots, which are given out in the order of asking.
    slots: Arc<Semaphore>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    queued: AtomicBool,
}

impl Slot {
    pub fn among(slots: Arc<Semaphore>) -> Self {
        Self { slots, held: Mutex::default(), queued: AtomicBool::new(false) }
    }

    pub async fn take(&self) {
        if self.held.lock().is_none() {
            self.queued.store(true, Ordering::Relaxed);
            let permit = self.slots.clone().acquire_owned().await.ok();
            self.queued.store(false, Ordering::Relaxed);
            *self.held.lock() = permit;
        }
    }

    pub fn release(&self) {
        self.held.lock().take();
    }

    pub fn is_queued(&self) -> bool {
        self.queued.load(Ordering::Relaxed)
    }
}
