//! Sets aside what commands create at guarded paths that no mount could cover, because nothing
//! was there. Nothing is deleted, and a repository fresh from `git init` or `git clone` passes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dsh_actors::seams::PathRule;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::{doing, kernel};
use crate::{git_config, git_drafts};

const SUFFIX: &str = "blocked-by-dsh";
pub const LARGEST_CONFIG: u64 = 1 << 20;
/// The hooks that git runs in a working copy.
#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "applypatch-msg", "commit-msg", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-rewrite", "pre-applypatch", "pre-auto-gc",
    "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase", "prepare-commit-msg",
    "reference-transaction",
];

/// The guarded paths that commands could create, each with its first missing ancestor.
pub struct Vacancies(Vec<(PathBuf, PathBuf)>);

impl Vacancies {
    /// Unless `mounted`, a folder of hooks is writable, so each hook it lacks is a vacancy too.
    pub fn survey(rules: &[PathRule], mounted: bool) -> Self {
        let mut vacancies = Vec::new();
        for rule in rules.iter().filter(|it| it.access.is_guarded() && it.is_in_writable(rules)) {
            let open_hooks = !mounted && rule.path.ends_with("hooks") && rule.path.is_dir();
            let hooks = HOOKS.iter().filter(|_| open_hooks).map(|hook| rule.path.join(hook));
            for path in hooks.chain([rule.path.clone()]) {
                let missing = path.ancestors().take_while(|it| it.symlink_metadata().is_err());
                vacancies.extend(missing.last().map(|first| (path.clone(), first.to_owned())));
            }
        }
        Self(vacancies)
    }

    /// Adds those of `newer` that have fallen vacant since.
    pub fn extend(&mut self, newer: Self) {
        for vacancy in newer.0 {
            if self.0.iter().all(|(path, _)| *path != vacancy.0) {
                self.0.push(vacancy);
            }
        }
    }

    /// Returns a sentence for each thing set aside. What passes is a vacancy no more.
    pub fn clear_out(&mut self) -> io::Result<Vec<String>> {
        let (mut notices, mut left) = (Vec::new(), Vec::new());
        for (path, first) in &self.0 {
            let steps: Vec<_> = path.ancestors().take_while(|it| it.starts_with(first)).collect();
            // A link or file on the way would lead elsewhere.
            let is_folder = |step: &Path| step.symlink_metadata().is_ok_and(|it| it.is_dir());
            let found = steps.into_iter().rev().find(|step| !is_folder(step)).unwrap_or(path);
            if found.symlink_metadata().is_ok() {
                let what = format!("setting aside {}", found.display());
                let Some(notice) = judge(found).map_err(doing(what))? else { continue };
                notices.push(notice);
            }
            left.push((path.clone(), first.clone()));
        }
        self.0 = left;
        Ok(notices)
    }
}

/// Runs `act` on a name for `path` that no link can redirect: commands may still be running, and
/// the caller is not confined.
pub fn pinned<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::openat2(CWD, parent, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    act(&kernel::path_of(&folder).join(name))
}

/// Sets aside what has appeared at `path`, unless it is harmless, and says so.
pub fn judge(path: &Path) -> io::Result<Option<String>> {
    pinned(path, |found| judge_pinned(path, found))
}

fn judge_pinned(path: &Path, found: &Path) -> io::Result<Option<String>> {
    git_drafts::settle_copy(path, found)?;
    let kind = found.symlink_metadata()?;
    let is_config = (path.ends_with("config") || path.ends_with("config.worktree"))
        && found.with_file_name("HEAD").exists();
    let mut harmless_part = None;
    if kind.is_dir() && holds_nothing_live(found)? {
        return Ok(None);
    } else if (is_config || path.ends_with(".git/config"))
        && kind.is_file()
        && kind.len() < LARGEST_CONFIG
    {
        let text = String::from_utf8_lossy(&fs::read(found)?).into_owned();
        harmless_part = git_config::without_commands(&text);
        if harmless_part.is_none() {
            return Ok(None);
        }
    }
    let aside = set_aside(found)?;
    let shown = path.display();
    let Some(text) = harmless_part else {
        return Ok(Some(format!("commands may not create {shown}; it was renamed to {aside}")));
    };
    File::create_new(found)?.write_all(text.as_bytes())?;
    Ok(Some(format!("settings that could run programs were moved from {shown} to {aside}")))
}

/// Whether git would run nothing in the folder, as when it holds only the sample hooks.
fn holds_nothing_live(folder: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let name = PathBuf::from(entry?.file_name());
        if !is_inert(&name) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether this is the name of one of git's sample hooks, or of something that has been set aside.
pub fn is_inert(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    extension == "sample" || extension.starts_with(SUFFIX)
}

/// Returns the new name.
pub fn set_aside(path: &Path) -> io::Result<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut aside = format!("{name}.{SUFFIX}");
    for number in 2.. {
        if path.with_file_name(&aside).symlink_metadata().is_err() {
            break;
        }
        aside = format!("{name}.{SUFFIX}-{number}");
    }
    fs::rename(path, path.with_file_name(&aside))?;
    Ok(aside)
}
