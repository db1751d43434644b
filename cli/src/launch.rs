//! The thread that works beside a launch, and tidies up after it.

use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::{self, JoinHandle},
    time::Duration,
};

use crate::memory;

/// A process that is still there by now has started, and is going to stay.
const LAUNCH: Duration = Duration::from_millis(50);

pub struct Companion {
    ended: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Companion {
    pub fn start() -> Self {
        let (ended, end) = channel();
        let work = move || {
            // Opening the journal is the longest part of a launch, and has to wait for the rows.
            dsh_store::warm_up();
            if end.recv_timeout(LAUNCH) == Err(RecvTimeoutError::Timeout) {
                memory::release_launch_pages();
            }
        };
        Self { ended, thread: thread::Builder::new().spawn(work).ok() }
    }
}

impl Drop for Companion {
    /// RocksDB's statics are destroyed at exit, so the thread must be done with them.
    fn drop(&mut self) {
        self.ended.send(()).ok();
        self.thread.take().map(JoinHandle::join);
    }
}
