//! The keys and secrets that this process knows, and the files that they come from.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Result, bail};
use dsh_actors::{
    Launch,
    seams::{ConfiguredKey, Secrets},
    secret,
};

use super::file::{KeyFile, Kind};

/// Each secret is looked for in every event, so projects cannot be allowed to add any number.
const MOST_WORKSPACE_SECRETS: usize = 1000;

pub struct Keyring {
    /// The files are searched for a key in this order.
    files: [KeyFile; 3],
    /// The other `.env` files of workspaces. They supply no key.
    others: HashMap<PathBuf, KeyFile>,
    /// The secrets that those have added.
    pub learnt: Vec<String>,
    pub secrets: Secrets,
}

pub struct Key {
    pub value: String,
    pub is_projects: bool,
}

impl Keyring {
    pub fn new(launch: &Launch) -> Self {
        let files = [
            KeyFile::new(launch.home.join(".credentials.yaml"), Kind::Credentials),
            KeyFile::new(launch.cwd.join(".env"), Kind::ProjectEnv),
            KeyFile::new(launch.home.join(".env"), Kind::HomeEnv),
        ];
        let secrets = Secrets::default();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                secrets.extend(secret::in_variable(name, value));
            }
        }
        Self { files, others: HashMap::new(), learnt: Vec::new(), secrets }
    }

    pub fn credentials_file(&self) -> PathBuf {
        self.files[0].path.clone()
    }

    pub fn refresh(&mut self) {
        self.files.iter_mut().for_each(|file| self.secrets.extend(file.refresh()));
    }

    /// Makes a secret of every value that these keys have anywhere, in use or not.
    pub fn hide(&mut self, configured: impl IntoIterator<Item = ConfiguredKey>) {
        self.refresh();
        for key in configured {
            match key {
                ConfiguredKey::Value(value) => self.secrets.add(&value),
                ConfiguredKey::Named(name) => {
                    self.secrets.extend(launched(&name).filter(|key| secret::may_be_key(key)));
                    for file in &self.files {
                        self.secrets.extend(file.get(&name).filter(|key| file.hides(key)));
                    }
                }
            }
        }
    }

    /// Takes in the secrets of those of a workspace's `.env` files that are new or have changed.
    pub fn learn(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            let new = |path: &PathBuf| KeyFile::new(path.clone(), Kind::ProjectEnv);
            let values = self.others.entry(path).or_insert_with_key(new).refresh();
            self.learn_values(values);
        }
    }

    pub fn learn_values(&mut self, values: Vec<String>) {
        for value in values {
            if self.learnt.len() < MOST_WORKSPACE_SECRETS && !self.learnt.contains(&value) {
                self.secrets.add(&value);
                self.learnt.push(value);
            }
        }
    }

    pub fn find(&mut self, name: &str, with_projects: bool) -> Result<Option<Key>> {
        self.hide([ConfiguredKey::Named(name.into())]);
        if let Some(value) = launched(name) {
            return Ok(Some(Key { value, is_projects: false }));
        }
        for file in self.files.iter().filter(|it| with_projects || it.kind != Kind::ProjectEnv) {
            // Going on to the next file could silently use another account's key.
            if let Some(problem) = &file.problem {
                bail!("cannot look up {name}: {problem}");
            }
            if let Some(value) = file.get(name) {
                // In the dsh home itself, the folder's file is the user's own.
                let is_projects = file.kind == Kind::ProjectEnv && file.path != self.files[2].path;
                return Ok(Some(Key { value: value.into(), is_projects }));
            }
        }
        Ok(None)
    }
}

fn launched(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
