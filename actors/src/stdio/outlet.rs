//! Writes to stdout and stderr, each from a thread of its own.

use std::{
    io::{self, ErrorKind, Write},
    sync::LazyLock,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

pub static STDOUT: LazyLock<Outlet> = LazyLock::new(|| Outlet::new(|| Box::new(io::stdout())));
pub static STDERR: LazyLock<Outlet> = LazyLock::new(|| Outlet::new(|| Box::new(io::stderr())));

/// With more than this unwritten, [`Outlet::room`] waits.
const BACKLOG_BYTES: usize = 1 << 20;
/// How long a reader that has stalled may hold up the exit.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Outlet {
    open: fn() -> Box<dyn Write>,
    state: Mutex<State>,
    changed: Condvar,
    written: Notify,
}

#[derive(Default)]
struct State {
    queued: Vec<u8>,
    /// How many bytes are queued or being written.
    unwritten: usize,
    has_thread: bool,
    /// The reader did not take the rest in time, so nobody waits for it until it has.
    is_stalled: bool,
    failure: Option<ErrorKind>,
}

impl Outlet {
    fn new(open: fn() -> Box<dyn Write>) -> Self {
        let (state, changed, written) = Default::default();
        Self { open, state, changed, written }
    }

    /// Queues the text. It fails once an earlier write has failed.
    pub fn write(&'static self, text: &str) -> io::Result<()> {
        let mut state = self.state.lock();
        if let Some(failure) = state.failure {
            return Err(failure.into());
        } else if text.is_empty() {
            return Ok(());
        } else if !state.has_thread {
            std::thread::Builder::new().spawn(|| self.drain())?;
            state.has_thread = true;
        }
        state.queued.extend(text.as_bytes());
        state.unwritten += text.len();
        self.changed.notify_all();
        Ok(())
    }

    /// Waits until the reader is not far behind.
    pub async fn room(&self) -> io::Result<()> {
        self.down_to(BACKLOG_BYTES).await
    }

    pub async fn flush(&self) -> io::Result<()> {
        self.down_to(0).await
    }

    /// As [`Self::flush`], but it blocks, and gives up on a reader that has stalled.
    pub fn flush_briefly(&self) {
        let mut state = self.state.lock();
        let is_behind = |state: &mut State| state.unwritten > 0 && !state.is_stalled;
        if is_behind(&mut state) {
            state.is_stalled =
                self.changed.wait_while_for(&mut state, is_behind, LAST_WORDS).timed_out();
        }
    }

    async fn down_to(&self, bytes: usize) -> io::Result<()> {
        loop {
            let written = self.written.notified();
            match &*self.state.lock() {
                State { failure: Some(failure), .. } => return Err((*failure).into()),
                State { unwritten, .. } if *unwritten <= bytes => return Ok(()),
                _ => {}
            }
            written.await;
        }
    }

    fn drain(&self) {
        let (mut stream, mut state) = ((self.open)(), self.state.lock());
        while state.failure.is_none() {
            self.changed.wait_while(&mut state, |state| state.queued.is_empty());
            let bytes = std::mem::take(&mut state.queued);
            drop(state);
            let written = stream.write_all(&bytes).and_then(|()| stream.flush());
            state = self.state.lock();
            (state.failure, state.is_stalled) = (written.err().map(|error| error.kind()), false);
            state.unwritten = if state.failure.is_none() { state.queued.len() } else { 0 };
            self.changed.notify_all();
            self.written.notify_waiters();
        }
    }
}

/// Call it before the process ends, or writes to either stream by itself.
pub fn finish() {
    STDERR.flush_briefly();
    STDOUT.flush_briefly();
}
