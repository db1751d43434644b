//! The files of a folder that can make dsh run something, and how two versions of them differ.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use anyhow::{Context, Result};
use dsh_userland::PROJECT_FOLDER;
use rustix::fs::OFlags;
use serde_json::{Map, Value};
use similar::TextDiff;

use super::PROJECT_PATCH;

const FILES: [&str; 4] = [PROJECT_PATCH, ".dsh/hooks.json", ".codex/hooks.json", ".mcp.json"];
/// Another program rewrites these all the time, so only their hooks and rules are compared.
const SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
/// Of these only the scripts count, as hooks keep logs and state there too.
const FOLDERS: [&str; 3] = [".dsh", ".claude/hooks", ".codex/hooks"];
/// The agent runs the scripts of a skill, in the sandbox.
const SKIPPED: [&str; 3] = ["skills", "node_modules", ".venv"];
const SCRIPTS: [&str; 12] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php"];
const MOST_ENTRIES: usize = 2000;
/// One byte past what a configuration file may have, so that the copy is refused as the file is.
const LARGEST: u64 = (1 << 20) + 1;

/// The bytes of each such file, by its path relative to the folder.
#[derive(Clone, Default, PartialEq)]
pub struct Content(BTreeMap<String, Vec<u8>>);

/// Whether it is a script that a hook may run from the folder itself, and not from the copy.
pub fn is_for_hooks(path: &str) -> bool {
    !FILES.contains(&path)
        && !SETTINGS.contains(&path)
        && !Path::new(path).starts_with(PROJECT_FOLDER)
}

impl Content {
    /// `home` is left out: in the user's home folder, `.dsh/` is their own. A copy is read without one.
    pub fn read(folder: &Path, home: Option<&Path>) -> Self {
        let is_own = |path: &str| home.is_some_and(|home| folder.join(path).starts_with(home));
        let mut paths: Vec<String> = FILES.into_iter().chain(SETTINGS).map(Into::into).collect();
        let mut queue =
            VecDeque::from_iter(FOLDERS.map(String::from).into_iter().filter(|it| !is_own(it)));
        let mut room = MOST_ENTRIES;
        while let Some(below) = queue.pop_front() {
            for entry in
                fs::read_dir(folder.join(&below)).into_iter().flatten().flatten().take(room)
            {
                room -= 1;
                let name = entry.file_name().to_string_lossy().into_owned();
                let Ok(found) = entry.path().metadata() else { continue };
                let is_script = match name.rsplit_once('.') {
                    Some((_, extension)) => SCRIPTS.contains(&extension),
                    None => found.mode() & 0o111 != 0,
                };
                if found.is_dir() {
                    queue.extend((!SKIPPED.contains(&&*name)).then(|| format!("{below}/{name}")));
                } else if is_script || home.is_none() {
                    paths.push(format!("{below}/{name}"));
                }
            }
        }
        paths.retain(|path| !is_own(path));
        let with_bytes =
            |path: String| Some((path.clone(), bytes(&folder.join(path), home.is_none())?));
        Self(paths.into_iter().filter_map(with_bytes).collect())
    }

    pub fn changed_from(&self, approved: &Self) -> Vec<String> {
        let differs = |path: &&String| {
            let (old, new) = (approved.0.get(*path), self.0.get(*path));
            old != new && (!SETTINGS.contains(&path.as_str()) || settings_differ(old, new))
        };
        let paths: BTreeSet<_> = self.0.keys().chain(approved.0.keys()).collect();
        paths.into_iter().filter(differs).cloned().collect()
    }

    pub fn diff_from(&self, approved: &Self) -> String {
        let of_file = |path: String| {
            let [old, new] =
                [approved, self].map(|it| it.0.get(&path).map_or(&[][..], Vec::as_slice));
            match (str::from_utf8(old), str::from_utf8(new)) {
                (Ok(old), Ok(new)) => {
                    let mut config = TextDiff::configure();
                    let diff =
                        config.timeout(std::time::Duration::from_millis(200)).diff_lines(old, new);
                    diff.unified_diff().missing_newline_hint(false).header(&path, &path).to_string()
                }
                _ => format!("{path} has changed, and is not text\n"),
            }
        };
        self.changed_from(approved).into_iter().map(of_file).collect()
    }

    /// Makes a copy among `copies`, and gives its name, which is a hash of all that is in it.
    pub fn store(&self, copies: &Path) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        for (path, bytes) in &self.0 {
            hasher.update(path.as_bytes()).update(&[0]).update(blake3::hash(bytes).as_bytes());
        }
        let name = hasher.finalize().to_string();
        let write = || {
            fs::create_dir_all(copies)?;
            let draft = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(copies)?;
            for (path, bytes) in &self.0 {
                let path = draft.path().join(path);
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                let mut file = File::create_new(path)?;
                file.write_all(bytes).and_then(|()| file.sync_all())?;
            }
            fs::rename(draft.path(), copies.join(&name))
        };
        if !copies.join(&name).is_dir() {
            write().with_context(|| format!("cannot write to {}", copies.display()))?;
        }
        Ok(name)
    }
}

/// `None` for all but a readable file. A larger one than is read is told apart by its time of change.
fn bytes(path: &Path, is_copy: bool) -> Option<Vec<u8>> {
    // Opening a pipe would never return.
    let file =
        File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path).ok()?;
    let (found, mut bytes) = (file.metadata().ok().filter(|it| it.is_file())?, Vec::new());
    file.take(if is_copy { u64::MAX } else { LARGEST }).read_to_end(&mut bytes).ok()?;
    if !is_copy && found.len() > LARGEST {
        bytes.extend(format!("\n{}.{}\n", found.ctime(), found.ctime_nsec()).as_bytes());
    }
    Some(bytes)
}

/// Whether their hooks differ, or a rule has gone. A new rule holds without being approved.
fn settings_differ(old: Option<&Vec<u8>>, new: Option<&Vec<u8>>) -> bool {
    let parse = |bytes: Option<&Vec<u8>>| {
        let text = String::from_utf8_lossy(bytes.map_or(&[], Vec::as_slice));
        serde_json::from_str::<Map<String, Value>>(&dsh_store::plain_json(&text)).ok()
    };
    let (Some(mut old), Some(mut new)) = (parse(old), parse(new)) else { return true };
    let rules = |settings: &Map<String, Value>, list: &str| {
        settings.get("permissions").and_then(|it| it[list].as_array()).cloned().unwrap_or_default()
    };
    let has_lost = |list: &str| rules(&old, list).iter().any(|it| !rules(&new, list).contains(it));
    let has_lost_a_rule = has_lost("deny") || has_lost("ask");
    for settings in [&mut old, &mut new] {
        settings.retain(|key, value| {
            key == "hooks" || key == "disableAllHooks" || value.to_string().contains("\"hooks\":")
        });
    }
    has_lost_a_rule || old != new
}
