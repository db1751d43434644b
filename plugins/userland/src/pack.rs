//! A Claude Code plugin as it is installed: a folder in the home, and the row that offers its parts.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_actors::{NoConfig, Plugin, intern, seams::Pack};
use serde::{Deserialize, Serialize};

use crate::{Pin, fetch::write_file};

pub const MOST_PACK_BYTES: u64 = 64 << 20;
/// This folder of a pack holds what dsh has made of it.
pub const OWN_FOLDER: &str = ".dsh";
/// The files that the pin's hash covers. Hooks may leave others beside them.
const LISTING: &str = ".dsh/files.json";

/// Maps each file's path to its content, and to whether it can be run.
pub type Files = BTreeMap<String, (Vec<u8>, bool)>;

pub struct Packed {
    pub name: String,
    pub description: String,
    pub may: Vec<String>,
    /// A warning for each part that dsh cannot run.
    pub left_out: Vec<String>,
    /// Its paths are relative.
    pub pack: Pack,
    pub files: Files,
}

/// What the lock file says of a pack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackPin {
    pub may: Vec<String>,
    pub parts: Pack,
}

fn hash_of<'a>(files: impl Iterator<Item = (&'a String, blake3::Hash)>) -> String {
    let mut hasher = blake3::Hasher::new();
    for (path, content) in files {
        hasher.update(path.as_bytes()).update(&[0]).update(content.as_bytes());
    }
    format!("blake3:{}", hasher.finalize())
}

impl Packed {
    pub fn hash(&self) -> String {
        hash_of(self.files.iter().map(|(path, (bytes, _))| (path, blake3::hash(bytes))))
    }

    pub fn guards(&self) -> bool {
        let hooks = self.pack.hooks.as_ref().and_then(|path| self.files.get(path.to_str()?));
        let hooks =
            hooks.and_then(|(bytes, _)| serde_json::from_slice::<serde_json::Value>(bytes).ok());
        hooks.is_some_and(|it| it["hooks"].get("PreToolUse").is_some())
    }

    /// A line for each file that differs from the copy in `root`.
    pub fn changes(&self, root: &Path) -> String {
        let listing = fs::read(root.join(LISTING)).unwrap_or_default();
        let old: Vec<String> = serde_json::from_slice(&listing).unwrap_or_default();
        let gone = old.iter().filter(|path| !self.files.contains_key(*path));
        let mut lines: Vec<_> = gone.map(|path| format!("removed {path:?}")).collect();
        for (path, (bytes, _)) in &self.files {
            match fs::read(root.join(path)) {
                Ok(found) if found == *bytes => {}
                Ok(_) => lines.push(format!("changed {path:?}")),
                Err(_) => lines.push(format!("added {path:?}")),
            }
        }
        lines.join("\n")
    }

    /// Writes its files in the place of whatever is there.
    pub fn write(&self, root: &Path) -> Result<()> {
        let parent = root.parent().context("a pack needs a folder")?;
        fs::create_dir_all(parent)?;
        let draft = tempfile::tempdir_in(parent)?;
        for (path, (bytes, runs)) in &self.files {
            write_file(&draft.path().join(path), &bytes[..], *runs)?;
        }
        let listing = serde_json::to_vec(&self.files.keys().collect::<Vec<_>>())?;
        write_file(&draft.path().join(LISTING), &listing[..], false)?;
        if root.exists() {
            fs::remove_dir_all(root)?;
        }
        Ok(fs::rename(draft.path(), root)?)
    }
}

/// Fails unless the files are those that were approved.
pub fn check(name: &str, root: &Path, pin: &Pin) -> Result<()> {
    let found = || {
        let paths: Vec<String> =
            serde_json::from_slice(&fs::read(root.join(LISTING)).ok()?).ok()?;
        let contents =
            paths.iter().map(|path| fs::read(root.join(path)).map(|it| blake3::hash(&it)));
        Some(hash_of(paths.iter().zip(contents.collect::<Result<Vec<_>, _>>().ok()?)))
    };
    ensure!(
        found().is_some_and(|hash| hash == pin.hash),
        "{} has changed since it was installed; put it back with \"dsh plugin update {name}\"",
        root.display()
    );
    Ok(())
}

pub fn plugin(row_name: &str, name: &str, root: PathBuf, pin: &Pin, parts: &Pack) -> Plugin {
    let checked = check(name, &root, pin).map_err(|error| error.to_string());
    let all = |paths: &[PathBuf]| paths.iter().map(|path| root.join(path)).collect();
    let one = |path: &Option<PathBuf>| path.as_ref().map(|path| root.join(path));
    let Pack { skills, commands, agents, hooks, servers, .. } = parts;
    let (skills, commands, agents) = (all(skills), all(commands), all(agents));
    let pack = Pack { skills, commands, agents, hooks: one(hooks), servers: one(servers), root };
    let revision = format!("{} {}", pin.hash, checked.is_ok());
    let mut plugin = Plugin::new(intern(row_name), move |_: NoConfig, cx| {
        checked.clone().map_err(|error| anyhow!(error))?;
        cx.register(pack.clone());
        Ok(())
    });
    (plugin.revision, plugin.guard) = (revision, pin.guards);
    plugin
}
