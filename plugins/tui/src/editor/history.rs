//! What was sent before from this folder, in this process or an earlier one.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A file that has grown past this size keeps only its newer half.
const FILE_BYTES: u64 = 1 << 20;
/// A longer message is remembered only by this process.
const ENTRY_BYTES: usize = 16_000;

#[derive(Serialize, Deserialize)]
struct Entry {
    folder: PathBuf,
    text: String,
}

#[derive(Clone)]
pub struct HistoryFile {
    path: PathBuf,
    folder: PathBuf,
}

impl HistoryFile {
    pub fn new(home: &Path, folder: &Path) -> Self {
        Self { path: home.join("terminal-history.jsonl"), folder: folder.into() }
    }

    /// The oldest is first.
    pub fn read(&self) -> Vec<String> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let entries = bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Entry>);
        entries.filter(|entry| entry.folder == self.folder).map(|entry| entry.text).collect()
    }

    pub fn append(&self, text: String) -> io::Result<()> {
        if text.len() > ENTRY_BYTES {
            return Ok(());
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.path.parent().unwrap_or(&self.path))?;
        let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(&self.path)?;
        file.lock()?;
        if file.metadata()?.len() > FILE_BYTES {
            let old = fs::read(&self.path)?;
            let newer = old[old.len() / 2..].splitn(2, |byte| *byte == b'\n').nth(1);
            file.set_len(0)?;
            file.write_all(newer.unwrap_or_default())?;
        }
        let entry = serde_json::to_string(&Entry { folder: self.folder.clone(), text })?;
        file.write_all(format!("{entry}\n").as_bytes())
    }
}

#[derive(Default)]
pub struct History {
    /// The oldest is first.
    pub entries: Vec<String>,
    /// While an entry is shown: which, and the draft that it hides.
    shown: Option<(usize, String)>,
}

impl History {
    pub fn push(&mut self, text: &str) {
        self.shown = None;
        self.entries.retain(|entry| entry != text);
        self.entries.push(text.into());
    }

    pub fn older(&mut self, draft: String) -> Option<String> {
        let place =
            self.shown.as_ref().map_or(self.entries.len(), |shown| shown.0).checked_sub(1)?;
        self.shown.get_or_insert((place, draft)).0 = place;
        self.entries.get(place).cloned()
    }

    pub fn newer(&mut self) -> Option<String> {
        let shown = self.shown.as_mut()?;
        shown.0 += 1;
        self.entries.get(shown.0).cloned().or_else(|| self.shown.take().map(|shown| shown.1))
    }
}
