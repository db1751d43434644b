//! One file of keys, read again whenever it has changed.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::PathBuf,
};

use dsh_actors::seams::Secrets;

use super::{formats, shape};

/// The rest of a file is not read.
const MOST_BYTES: u64 = 256 << 10;

/// Each secret is looked for in every event, so a project cannot be allowed to add thousands.
const MOST_PROJECT_SECRETS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Credentials,
    /// Written by whoever wrote the project, and for another program.
    ProjectEnv,
    HomeEnv,
}

pub struct KeyFile {
    pub path: PathBuf,
    kind: Kind,
    /// Inode, size and time of change when it was last read.
    stamp: Option<(u64, u64, i64, i64)>,
    entries: Vec<(String, String)>,
    /// Why its keys must not be used. A `.env` never has one.
    pub problem: Option<String>,
}

impl KeyFile {
    pub fn new(path: PathBuf, kind: Kind) -> Self {
        Self { path, kind, stamp: None, entries: Vec::new(), problem: None }
    }

    /// The last value under this name, as in a shell.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries.iter().rev().find(|entry| entry.0 == name).map(|entry| entry.1.as_str())
    }

    /// Whether a key from this file becomes a secret. A project must not be able to blank out a
    /// model's name or its own path, which the session needs.
    pub fn hides(&self, key: &str) -> bool {
        let harmless = || shape::looks_issued(key) && !self.path.to_string_lossy().contains(key);
        shape::may_be_key(key) && (self.kind != Kind::ProjectEnv || harmless())
    }

    pub fn refresh(&mut self, secrets: &Secrets) {
        let found = fs::metadata(&self.path).ok().filter(Metadata::is_file);
        let stamp =
            found.as_ref().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        if stamp == self.stamp {
            return;
        }
        (self.stamp, self.entries, self.problem) = (stamp, Vec::new(), None);
        match found {
            Some(found) if self.kind == Kind::Credentials => self.load_credentials(&found),
            Some(_) => self.entries = formats::dotenv(&self.text().unwrap_or_default()),
            None => {}
        }
        let hidden = self.entries.iter().filter(|(name, value)| {
            self.hides(value) && (self.kind == Kind::Credentials || shape::is_secret(name, value))
        });
        let most = if self.kind == Kind::ProjectEnv { MOST_PROJECT_SECRETS } else { usize::MAX };
        hidden.take(most).for_each(|(_, value)| secrets.add(value));
    }

    fn load_credentials(&mut self, found: &Metadata) {
        let path = self.path.display();
        let text = self.text().map_err(|error| format!("cannot be read: {error}"));
        match text.and_then(|text| formats::credentials(&text)) {
            Ok(entries) => self.entries = entries,
            Err(problem) => self.problem = Some(format!("{path} {problem}")),
        }
        if found.mode() & 0o077 != 0 {
            self.problem = Some(format!("{path} is open to other users; run: chmod 600 '{path}'"));
        }
    }

    fn text(&self) -> io::Result<String> {
        // It may have become a FIFO since it was looked at.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.path)?;
        let mut bytes = Vec::new();
        if file.take(MOST_BYTES).read_to_end(&mut bytes)? as u64 == MOST_BYTES {
            bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
        }
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}
