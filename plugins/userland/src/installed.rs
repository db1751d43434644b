//! The home's `plugins/`: a copy of each installed plugin, and the lock file that pins them.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::PACKS_FOLDER;
use dsh_store::rewrite;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Manifest, Offered, Permissions, Source,
    fetch::Content,
    manifest::check_shape,
    pack::{self, PackPin},
};

/// What the user approved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(flatten)]
    pub origin: Origin,
    pub hash: String,
    pub typescript: bool,
    /// It may be a guard, so no tool runs while its files are not those that were approved.
    pub guards: bool,
    pub description: String,
    pub permissions: Permissions,
    /// The integrity of each `NAME@VERSION` that it was bundled with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, String>,
    /// Only a Claude Code plugin has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<PackPin>,
}

impl Pin {
    pub(crate) fn of(source: &Source, manifest: &Manifest, origin: Origin) -> Self {
        let Manifest { description, permissions, .. } = manifest.clone();
        let (hash, typescript) = (source.hash(), source.is_typescript());
        let guards = manifest.guards().unwrap_or(true);
        Self { origin, hash, typescript, guards, description, permissions, ..Self::default() }
    }

    /// Gives one line for each right, to complete "it may".
    pub fn may(&self) -> Vec<String> {
        self.pack.as_ref().map_or_else(|| self.permissions.lines(), |pack| pack.may.clone())
    }
}

/// Where an update comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// An absolute path, a git URL or `npm:NAME`. A plugin that an agent wrote has none.
    pub source: Option<String>,
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The plugin's file, within the folder or the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Which of a marketplace's plugins it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// The commit, or the version of a package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// What a plugin that is not installed may have.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Allowance {
    pub permissions: Permissions,
    /// The hash of the one text that may have more than the sandbox gives. With none, any text may.
    pub only_hash: Option<String>,
    /// The hash of the text that the user last answered for, so that their answer reloads the row.
    pub approved_hash: Option<String>,
    /// Whether it was a guard when it last ran, which holds while it is missing or does not compile.
    /// It is `None` for a plugin that has never run.
    pub guards: Option<bool>,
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

pub(crate) fn read_table<T: DeserializeOwned>(path: &Path) -> Result<Table<T>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Table::new()),
        text => {
            parse_table(path, &text.with_context(|| format!("cannot read {}", path.display()))?)
        }
    }
}

pub(crate) fn edit_table<T: DeserializeOwned + Serialize>(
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

    fn imports_file(&self, name: &str) -> PathBuf {
        self.0.join(name).join("imports.json")
    }

    pub(crate) fn pack_folder(&self, name: &str) -> PathBuf {
        self.0.with_file_name(PACKS_FOLDER).join(name)
    }

    pub(crate) fn store_file(&self, name: &str) -> PathBuf {
        self.0.join(".stores").join(format!("{name}.json"))
    }

    /// Whether what is installed is still what was approved.
    pub fn is_intact(&self, name: &str, pin: &Pin) -> bool {
        match pin.pack {
            Some(_) => pack::check(name, &self.pack_folder(name), pin).is_ok(),
            None => self.source(name, pin).is_ok(),
        }
    }

    /// Fails unless the file is the one that was approved.
    pub fn source(&self, name: &str, pin: &Pin) -> Result<Source> {
        let mut source = Source::read_alone(&self.file(name, pin))?;
        let imports = std::fs::read(self.imports_file(name)).unwrap_or_default();
        source.imports = serde_json::from_slice(&imports).unwrap_or_default();
        ensure!(
            source.hash() == pin.hash,
            "{} has changed since it was installed; put it back with \"dsh plugin update {name}\"",
            source.file
        );
        Ok(source)
    }

    /// It takes the place of any plugin of that name.
    pub fn add(&self, source: &Source, manifest: &Manifest, origin: Origin) -> Result<()> {
        let (name, pin) = (manifest.name.clone(), Pin::of(source, manifest, origin));
        self.install(&Offered { name, pin, content: Content::Script(source.clone(), Table::new()) })
    }

    /// It takes the place of any plugin of that name.
    pub fn install(&self, Offered { name, pin, content }: &Offered) -> Result<()> {
        edit_table(&self.lock_file(), |pins| {
            match content {
                Content::Pack(packed) => packed.write(&self.pack_folder(name))?,
                Content::Script(source, _) => {
                    rewrite(&self.imports_file(name), |_| {
                        anyhow::Ok(serde_json::to_string(&source.imports)?)
                    })?;
                    rewrite(&self.file(name, pin), |_| anyhow::Ok(source.text.clone()))?;
                }
            }
            pins.insert(name.clone(), pin.clone());
            Ok(())
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        check_shape(name)?;
        edit_table::<Pin>(&self.lock_file(), |pins| {
            pins.remove(name).map(drop).with_context(|| not_installed(name))
        })?;
        let folders = [self.0.join(name), self.pack_folder(name)].map(std::fs::remove_dir_all);
        let removed = folders.into_iter().chain([std::fs::remove_file(self.store_file(name))]);
        let mut failures =
            removed.filter_map(Result::err).filter(|it| it.kind() != ErrorKind::NotFound);
        failures.next().map_or(Ok(()), |error| Err(error.into()))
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
            ..Allowance::default()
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
        self.change_allowance(path, |allowance| {
            allowance.permissions = permissions.clone();
            allowance.only_hash = (!edits).then(|| source.hash());
            allowance.approved_hash = Some(source.hash());
        })
    }

    pub(crate) fn note_guard(&self, path: &Path, guards: bool) -> Result<()> {
        match self.allowance(path)? {
            Some(known) if known.guards != Some(guards) => {
                self.change_allowance(path, |it| it.guards = Some(guards))
            }
            _ => Ok(()),
        }
    }

    fn change_allowance(&self, path: &Path, change: impl FnOnce(&mut Allowance)) -> Result<()> {
        edit_table(&self.allowances_file(), |allowed| {
            change(allowed.entry(key(path)).or_default());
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
