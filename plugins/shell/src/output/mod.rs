//! Captures a stream of any size and kind in flat memory.
//!
//! Bytes are cleaned, then secrets are replaced, and only then is anything cut or saved. So no
//! colour code, read or cut can split a secret and let it through.

mod clean;
mod excerpt;
#[cfg(test)]
mod tests;

use std::{mem, sync::Arc};

use dsh_actors::seams::Secrets;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};

use self::{
    clean::Cleaner,
    excerpt::{Excerpt, Tail},
};
pub use excerpt::{Limits, end};

/// Text that may be the start of a secret is held back. This few bytes give nothing away, so a
/// reader gets them all the same.
const HARMLESS_START: usize = 4;

/// How much of the newest raw output is kept once the rest is being skipped.
const BACKLOG: usize = 1 << 20;

const WATCHED_BYTES: usize = 4096;

/// Clones refer to the same capture.
#[derive(Clone)]
pub struct Capture(Arc<Mutex<State>>);

struct State {
    secrets: Secrets,
    cleaner: Cleaner,
    /// The end of the text, which is held back because it may be the start of a secret.
    held: String,
    /// How much of `held` has been passed on all the same.
    passed: usize,
    /// Once the spill is full only the end matters, so raw bytes wait here and most are never cleaned.
    backlog: Vec<u8>,
    skipped: bool,
    finished: bool,
    unread: Excerpt,
    scrollback: Tail,
}

impl Capture {
    pub fn new(secrets: Secrets, limits: Limits, scrollback_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            secrets,
            cleaner: Cleaner::default(),
            held: String::new(),
            passed: 0,
            backlog: Vec::new(),
            skipped: false,
            finished: false,
            unread: Excerpt::new(limits),
            scrollback: Tail::new(scrollback_bytes),
        })))
    }

    /// Reads to the end, showing `watch` each read once it has been captured.
    pub async fn fill(self, mut from: impl AsyncRead + Unpin, mut watch: impl FnMut(&[u8])) {
        let mut bytes = Vec::with_capacity(64 << 10);
        // A terminal ends with an error.
        while let Ok(1..) = from.read_buf(&mut bytes).await {
            self.push(&bytes);
            watch(&bytes);
            bytes.clear();
            // All actors share this thread, and a flood must not hold up a cancel.
            tokio::task::yield_now().await;
        }
    }

    fn push(&self, bytes: &[u8]) {
        let mut state = self.0.lock();
        if state.finished {
            return;
        }
        if !state.unread.is_full() {
            let text = state.cleaner.clean(bytes, false);
            return state.accept(&text);
        }
        state.backlog.extend_from_slice(bytes);
        if state.backlog.len() > 2 * BACKLOG {
            state.backlog.drain(..BACKLOG);
            state.skipped = true;
        }
    }

    /// Takes what has come since the last call.
    pub fn take(&self) -> String {
        let mut state = self.0.lock();
        state.catch_up();
        state.unread.take()
    }

    /// The end of what [`Self::take`] would give, for people to watch.
    pub fn latest(&self) -> String {
        let mut state = self.0.lock();
        state.catch_up();
        state.unread.latest(WATCHED_BYTES).to_owned()
    }

    /// Takes all that is left, and holds nothing back. Whatever comes later is dropped.
    pub fn finish(&self) -> String {
        let mut state = self.0.lock();
        state.catch_up();
        if !mem::replace(&mut state.finished, true) {
            let text = state.cleaner.clean(&[], true);
            state.accept(&text);
            state.pass_held();
        }
        state.unread.take()
    }

    pub fn scrollback<T>(&self, look: impl FnOnce(&str) -> T) -> T {
        let mut state = self.0.lock();
        state.catch_up();
        look(state.scrollback.get())
    }
}

impl State {
    fn accept(&mut self, text: &str) {
        let held = mem::take(&mut self.held);
        let mut text = self.secrets.redact(format!("{held}{text}"));
        let passed = if text.starts_with(&held[..self.passed]) { self.passed } else { 0 };
        self.held = text.split_off(text.len() - self.secrets.unfinished(&text));
        self.passed = passed.saturating_sub(text.len());
        self.pass(text.get(passed..).unwrap_or_default());
    }

    fn pass(&mut self, text: &str) {
        self.unread.push(text);
        self.scrollback.push(text);
    }

    fn pass_held(&mut self) {
        let passed = mem::replace(&mut self.passed, self.held.len());
        self.pass(&self.held.clone()[passed..]);
    }

    fn catch_up(&mut self) {
        let backlog = mem::take(&mut self.backlog);
        if mem::take(&mut self.skipped) {
            (self.cleaner, self.held, self.passed) = Default::default();
            // The backlog may begin in the middle of a secret.
            let text = self.secrets.redact(self.cleaner.clean(&backlog, false));
            self.accept(end(&text, text.len().saturating_sub(self.secrets.longest())));
        } else if !backlog.is_empty() {
            let text = self.cleaner.clean(&backlog, false);
            self.accept(&text);
        }
        if self.held.len() <= HARMLESS_START {
            self.pass_held();
        }
    }
}

/// Puts the output and each note on lines of their own. Silence is named, so that it is not taken
/// for a fault.
pub fn render(output: &str, notes: impl IntoIterator<Item = String>) -> String {
    let mut text = if output.is_empty() { "(no output)".to_owned() } else { output.to_owned() };
    for note in notes {
        text.push_str(if text.ends_with('\n') { "[" } else { "\n[" });
        text.push_str(&note);
        text.push(']');
    }
    text
}
