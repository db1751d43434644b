//! Which calls have been running in a workspace, of every session and process of the home.
//!
//! Each adds a line to one file as it starts, and another as it ends. The file is only a hint:
//! without it, another session's changes pass for a person's.

use std::{
    collections::VecDeque,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use dsh_events::{CallId, Millis, SessionId};
use dsh_projections::SessionState;
use dsh_store::{BlobStore, Stamp};
use rustix::fs::CWD;
use serde::{Deserialize, Serialize};

use crate::hint_name;

/// Past this size, the file is begun anew.
const LARGEST: u64 = 256 << 10;
const REMEMBERED: usize = 1024;
const MOST_WORDS: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub session: SessionId,
    pub id: CallId,
    pub started: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Millis>,
    /// The one file that it changes. Without it, it is a command, which may change any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The file names in a command. They are hashed, as it may hold secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<u32>,
}

pub fn word(name: &[u8]) -> u32 {
    blake3::hash(name).as_bytes().first_chunk().copied().map_or(0, u32::from_le_bytes)
}

pub fn words_of(command: &str) -> Vec<u32> {
    let paths = dsh_projections::words_in(command);
    let names = paths.filter_map(|path| path.split('/').rfind(|name| !name.is_empty()));
    names.take(MOST_WORDS).map(|name| word(name.as_bytes())).collect()
}

/// The name of a file that is renewed for as long as a session's call runs. After a crash, it
/// tells what the command changed from what was changed once the command was dead.
pub fn pulse_name(session: &SessionId) -> String {
    format!("{session}.pulse")
}

pub struct Ledger {
    blobs: BlobStore,
    name: String,
    /// The file's inode, and how much of it has been read.
    read: (u64, u64),
    calls: VecDeque<Call>,
}

impl Ledger {
    pub fn new(blobs: &BlobStore, state: &SessionState) -> Self {
        let name = hint_name(&state.settings.address(&state.settings.workspace), "calls");
        Self { blobs: blobs.clone(), name, read: (0, 0), calls: VecDeque::new() }
    }

    /// It takes one small write, and does not block.
    pub fn note(&self, call: &Call) {
        let Ok(mut line) = serde_json::to_vec(call) else { return };
        line.push(b'\n');
        match File::options().append(true).open(self.blobs.hint(&self.name)) {
            Ok(mut file) if file.metadata().is_ok_and(|it| it.len() < LARGEST) => {
                drop(file.write_all(&line))
            }
            _ => drop(self.blobs.write_hint(&self.name, &line)),
        }
    }

    pub fn catch_up(&mut self) {
        let Ok(mut file) = File::open(self.blobs.hint(&self.name)) else { return };
        let (inode, length) = file.metadata().map_or((0, 0), |it| (it.ino(), it.len()));
        let start = if inode == self.read.0 && length >= self.read.1 { self.read.1 } else { 0 };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).ok();
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
        self.read = (inode, start + bytes.len() as u64);
        for call in bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Call>) {
            let is_same = |it: &&mut Call| {
                (it.started, &it.session, &it.id) == (call.started, &call.session, &call.id)
            };
            match call.ended.and_then(|_| self.calls.iter_mut().rfind(is_same)) {
                Some(known) => known.ended = call.ended,
                None => self.calls.push_back(call),
            }
        }
        self.calls.drain(..self.calls.len().saturating_sub(REMEMBERED));
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls.iter()
    }

    /// When a call that has no end was last known to be running.
    pub fn last_seen(&self, call: &Call) -> Millis {
        let is_superseded = |it: &Call| it.session == call.session && it.started > call.started;
        let pulse = Stamp::of(CWD, &self.blobs.hint(&pulse_name(&call.session)));
        let pulse = pulse.filter(|_| !self.calls.iter().any(is_superseded));
        pulse.map_or(0, |pulse| pulse.modified / 1_000_000).max(call.started)
    }
}
