//! The `credentials` row: finds keys, and makes each of them a secret before anything is recorded.

mod file;
mod formats;
mod shape;
mod store;

use anyhow::{Result, bail};
use dsh_actors::{
    Context, Launch, NoConfig, Plugin, Reply, Stopped,
    seams::{Credentials, CredentialsProvider, Secrets},
};

use file::{KeyFile, Kind};

pub fn plugin() -> Plugin {
    Plugin::new("credentials", |_: NoConfig, context: &Context| {
        context.provide::<Credentials>(Box::new(Keyring::new(context.launch))).map(drop)
    })
    .provides::<Credentials>()
}

/// The secrets that a run would hold, for commands that run no agent.
pub fn secrets(launch: &Launch) -> Secrets {
    let mut keyring = Keyring::new(launch);
    keyring.refresh();
    keyring.secrets
}

struct Keyring {
    /// In the order in which they are searched.
    files: [KeyFile; 3],
    secrets: Secrets,
}

impl Keyring {
    fn new(launch: &Launch) -> Self {
        let files = [
            KeyFile::new(launch.home.join(".credentials.yaml"), Kind::Credentials),
            KeyFile::new(launch.cwd.join(".env"), Kind::ProjectEnv),
            KeyFile::new(launch.home.join(".env"), Kind::HomeEnv),
        ];
        let secrets = Secrets::default();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && shape::is_secret(name, value.trim())
            {
                secrets.add(value.trim());
            }
        }
        Self { files, secrets }
    }

    fn refresh(&mut self) {
        self.files.iter_mut().for_each(|file| file.refresh(&self.secrets));
    }

    fn find(&mut self, name: &str) -> Result<Option<String>> {
        let launched = std::env::var(name).unwrap_or_default();
        let launched = launched.trim();
        if !launched.is_empty() {
            if shape::may_be_key(launched) {
                self.secrets.add(launched);
            }
            return Ok(Some(launched.into()));
        }
        self.refresh();
        for file in &self.files {
            // Going on to the next file could silently use another account's key.
            if let Some(problem) = &file.problem {
                bail!("cannot look up {name}: {problem}");
            }
            if let Some(key) = file.get(name) {
                if file.hides(key) {
                    self.secrets.add(key);
                }
                return Ok(Some(key.into()));
            }
        }
        Ok(None)
    }
}

impl CredentialsProvider for Keyring {
    fn key(&mut self, name: String) -> Reply<Result<Option<String>>> {
        Reply::Now(self.find(&name))
    }

    fn store(&mut self, name: String, key: Option<String>) -> Reply<Result<()>> {
        if let Some(key) = key.as_deref().map(str::trim).filter(|key| shape::may_be_key(key)) {
            self.secrets.add(key);
        }
        let path = self.files[0].path.clone();
        Reply::blocking(move || store::store(&path, &name, key.as_deref()))
    }

    fn secrets(&mut self) -> Reply<Result<Secrets, Stopped>> {
        self.refresh();
        Reply::Now(Ok(self.secrets.clone()))
    }
}
