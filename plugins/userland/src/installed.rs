//! The home's `plugins/`: a copy of each installed plugin, and the lock file that pins them.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_store::rewrite;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Manifest, Permissions, Source, check_name};

/// What the user approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(flatten)]
    pub origin: Origin,
    pub hash: String,
    pub typescript: bool,
    /// No tool may run while it cannot.
    pub guards: bool,
    pub description: String,
    pub permissions: Permissions,
}

/// Where an update comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// An absolute path or a git URL. A plugin that an agent wrote has none.
    pub source: Option<String>,
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Within the folder or the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// What a plugin that is not installed may have.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Allowance {
    pub permissions: Permissions,
    /// Of the one text that may have more than the sandbox gives. With none, any text may.
    pub only_hash: Option<String>,
    /// Of the text that the user last answered for, so that their answer reloads the row.
    pub approved_hash: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Installed(PathBuf);

pub fn row_id(name: &str) -> String {
    format!("plugin-{name}")
}

type Table<T> = BTreeMap<String, T>;

fn parse_table<T: DeserializeOwned>(path: &Path, text: &str) -> Result<Table<T>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    serde_json::from_str(if text.is_empty() { "{}" } else { text })
        .with_context(|| format!("{} is damaged; mend it, or delete it", path.display()))
}

fn read_table<T: DeserializeOwned>(path: &Path) -> Result<Table<T>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Table::new()),
        text => {
            parse_table(path, &text.with_context(|| format!("cannot read {}", path.display()))?)
        }
    }
}

fn edit_table<T: DeserializeOwned + Serialize>(
    path: &Path,
    edit: impl FnOnce(&mut Table<T>) -> Result<()>,
) -> Result<()> {
    rewrite(path, |old| {
        let mut table = parse_table(path, old)?;
        edit(&mut table)?;
        Ok(serde_json::to_string_pretty(&table)? + "\n")
    })
}

impl Installed {
    pub fn in_home(home: &Path) -> Self {
        Self(home.join("plugins"))
    }

    pub fn lock_file(&self) -> PathBuf {
        self.0.join("lock.json")
    }

    pub(crate) fn allowances_file(&self) -> PathBuf {
        self.0.join("allowed.json")
    }

    pub fn pins(&self) -> Result<Table<Pin>> {
        read_table(&self.lock_file())
    }

    fn file(&self, name: &str, pin: &Pin) -> PathBuf {
        self.0.join(name).join(if pin.typescript { "plugin.ts" } else { "plugin.js" })
    }

    /// Fails unless the file is the one that was approved.
    pub fn source(&self, name: &str, pin: &Pin) -> Result<Source> {
        let source = Source::read(&self.file(name, pin))?;
        ensure!(
            source.hash() == pin.hash,
            "{} has changed since it was installed; put it back with \"dsh plugin update {name}\"",
            source.file
        );
        Ok(source)
    }

    /// In place of any plugin of that name.
    pub fn add(&self, source: &Source, manifest: &Manifest, origin: Origin) -> Result<()> {
        let Manifest { name, description, permissions } = manifest.clone();
        let (typescript, guards) = (source.is_typescript(), source.may_guard());
        let pin = Pin { origin, hash: source.hash(), typescript, guards, description, permissions };
        edit_table(&self.lock_file(), |pins| {
            rewrite(&self.file(&name, &pin), |_| anyhow::Ok(source.text.clone()))?;
            pins.insert(name, pin);
            Ok(())
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        check_name(name)?;
        edit_table::<Pin>(&self.lock_file(), |pins| {
            pins.remove(name).map(drop).with_context(|| not_installed(name))
        })?;
        match std::fs::remove_dir_all(self.0.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// What the file at this path may have, if a row has named it before.
    pub(crate) fn allowance(&self, path: &Path) -> Result<Option<Allowance>> {
        Ok(read_table(&self.allowances_file())?.remove(&key(path)))
    }

    /// Records what a file has when it is first seen, which with no text that loads is nothing.
    pub(crate) fn note_first_use(
        &self,
        path: &Path,
        found: Option<(&Source, &Permissions)>,
    ) -> Result<()> {
        if self.allowance(path)?.is_some() {
            return Ok(());
        }
        let first = Allowance {
            permissions: found.map(|it| it.1.clone()).unwrap_or_default(),
            only_hash: found.map(|it| it.0.hash()),
            approved_hash: None,
        };
        edit_table(&self.allowances_file(), |allowed| {
            allowed.entry(key(path)).or_insert(first);
            Ok(())
        })
    }

    /// With `edits`, later texts of the file have these permissions too.
    pub fn allow(
        &self,
        path: &Path,
        source: &Source,
        permissions: &Permissions,
        edits: bool,
    ) -> Result<()> {
        let allowance = Allowance {
            permissions: permissions.clone(),
            only_hash: (!edits).then(|| source.hash()),
            approved_hash: Some(source.hash()),
        };
        edit_table(&self.allowances_file(), |allowed| {
            allowed.insert(key(path), allowance);
            Ok(())
        })
    }
}

/// Links are left as they are: whoever can change the file could point one at a path with no record.
fn key(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != std::path::Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    plain.display().to_string()
}

pub fn not_installed(name: &str) -> String {
    format!("no plugin {name:?} is installed; \"dsh plugin list\" shows those that are")
}
