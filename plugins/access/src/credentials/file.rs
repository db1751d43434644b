//! One file of keys, read again whenever it has changed.

use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::PathBuf,
};

use dsh_actors::{seams::Secrets, secret};

use super::formats;

/// The rest of a file is not read.
const MOST_BYTES: u64 = 256 << 10;

/// Each secret is looked for in every event, so a project cannot be allowed to add thousands.
const MOST_PROJECT_SECRETS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Credentials,
    /// This file was written by whoever wrote the project, and for another program.
    ProjectEnv,
    HomeEnv,
}

pub struct KeyFile {
    pub path: PathBuf,
    pub kind: Kind,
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
        let harmless = || secret::looks_issued(key) && !self.path.to_string_lossy().contains(key);
        secret::may_be_key(key) && (self.kind != Kind::ProjectEnv || harmless())
    }

    /// Returns its secrets, if it has changed.
    pub fn refresh(&mut self) -> Vec<String> {
        let found = fs::metadata(&self.path).ok().filter(Metadata::is_file);
        let stamp =
            found.as_ref().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        if stamp == self.stamp {
            return Vec::new();
        }
        (self.stamp, self.entries, self.problem) = (stamp, Vec::new(), None);
        let Some(found) = found else { return Vec::new() };
        if self.kind == Kind::Credentials {
            self.load_credentials(&found);
            let keys = self.entries.iter().map(|(_, key)| key.clone());
            return keys.filter(|key| self.hides(key)).collect();
        }
        let text = self.text().unwrap_or_default();
        self.entries = formats::dotenv(&text);
        if self.kind == Kind::HomeEnv {
            return self.entries.iter().flat_map(|it| secret::in_variable(&it.0, &it.1)).collect();
        }
        let mut secrets = secrets_in_env_file(&text);
        secrets.retain(|it| !self.path.to_string_lossy().contains(it));
        secrets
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

/// Finds the secrets in a project's file. A name alone is no evidence there, or a project could
/// blank out any word.
pub fn secrets_in_env_file(text: &str) -> Vec<String> {
    let (mut found, mut printed) = (secret::in_text(text), Vec::new());
    // A line that is commented out often holds the key of another stage.
    for line in
        text.split(['\n', '\r']).map(|line| line.trim_start_matches(['#', ' ', '\t']).trim_end())
    {
        // A value with spaces is no key of a provider, and may still be a password.
        let loosely = || {
            let (name, value) = line.split_once('=')?;
            let is_name = !name.trim().trim_start_matches("export ").contains(' ');
            is_name.then(|| (name.trim().into(), value.trim().trim_matches(['"', '\'']).into()))
        };
        if let Some((name, value)) = formats::dotenv(line).pop().or_else(loosely) {
            let is_chosen = secret::looks_chosen(&name, &value);
            let is_convincing = is_chosen || secret::looks_issued(&value);
            let secrets = secret::in_variable(&name, &value).into_iter();
            found.extend(secrets.filter(|it| is_convincing || *it != value));
            // A password that could be part of any text is looked for together with its name.
            if is_chosen && value.len() < Secrets::SHORTEST
                || secret::is_password(&name, &value) && !found.contains(&value)
            {
                found.push(line.into());
                printed.extend(as_printed(&name, &value));
            }
        }
    }
    let mut seen = HashSet::new();
    let all = found.into_iter().chain(printed);
    all.filter(|it| seen.insert(it.clone())).take(MOST_PROJECT_SECRETS).collect()
}

/// A variable as `env`, Python, JSON, Node and YAML show it.
fn as_printed(name: &str, value: &str) -> [String; 6] {
    [
        format!("{name}={value}"),
        format!("{name}': '{value}"),
        format!("{name}\": \"{value}"),
        format!("{name}\":\"{value}"),
        format!("{name}: '{value}"),
        format!("{name}: {value}"),
    ]
}
