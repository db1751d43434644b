//! Git's ignore rules, read without git: those in the workspace, and those around it.

use std::{
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use dsh_events::{GitHead, Millis};
use dsh_store::Stamp;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use rustix::fs::CWD;

use super::tracked::Tracked;
use crate::{beneath::read_settings, git::Repository};

pub const IGNORE_FILE: &str = ".gitignore";

/// The rules in force in a folder. Later ones win.
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    pub fn then(mut self, file: &IgnoreFile) -> Self {
        self.0.extend(file.matcher.clone());
        self
    }

    /// `path` is absolute. The folders above it are not considered.
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

#[derive(Default)]
pub struct IgnoreFile {
    stamp: Option<Stamp>,
    racy: bool,
    text: String,
    matcher: Option<Arc<Gitignore>>,
}

impl IgnoreFile {
    pub fn is_current(&self, folder: impl AsFd, path: &Path) -> bool {
        !self.racy && Stamp::of(folder, path) == self.stamp
    }

    /// Returns whether the rules have changed. Their patterns start from `base`.
    pub fn refresh(&mut self, folder: impl AsFd, path: &Path, base: &Path, now: Millis) -> bool {
        if self.is_current(&folder, path) {
            return false;
        }
        self.stamp = Stamp::of(&folder, path);
        self.racy = self.stamp.is_some_and(|stamp| !stamp.is_settled(now));
        let text = read_settings(folder, path);
        if text == self.text {
            return false;
        }
        let mut builder = GitignoreBuilder::new(base);
        for line in text.lines() {
            // Git, too, passes over a line that is no pattern.
            builder.add_line(None, line).ok();
        }
        self.matcher = builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new);
        self.text = text;
        true
    }
}

/// The repository that a workspace lies in, and the ignore files that it brings.
#[derive(Default)]
pub struct Surroundings {
    repository: Option<Repository>,
    /// Each with its path and the folder that its patterns start from.
    files: Vec<(IgnoreFile, PathBuf, PathBuf)>,
    /// False if the repository ignores the workspace, which is then a plain folder.
    is_member: bool,
    pub tracked: Tracked,
}

impl Surroundings {
    /// Returns whether the rules have changed.
    pub fn refresh(&mut self, workspace: &Path, now: Millis) -> bool {
        let repository = Repository::around(workspace);
        let mut changed = repository != self.repository;
        if changed {
            self.files = repository.iter().flat_map(|it| ignore_files(it, workspace)).collect();
            self.repository = repository;
        }
        for (file, path, base) in &mut self.files {
            changed |= file.refresh(CWD, path, base, now);
        }
        if changed {
            self.is_member = self.repository.as_ref().is_some_and(|repository| {
                let mut steps = workspace.ancestors().take_while(|step| *step != repository.root);
                !steps.any(|step| self.rules_above(step).ignore(step, true))
            });
        }
        changed
    }

    pub fn refresh_tracked(&mut self, workspace: &Path, changed: Option<impl FnMut(&Path)>) {
        self.tracked.refresh(self.repository.as_ref(), workspace, changed);
    }

    /// The folder that holds the branches, and the one in it that holds `HEAD`.
    pub fn repository(&self) -> Option<(PathBuf, PathBuf)> {
        self.repository.as_ref().filter(|_| self.is_member)?.folders()
    }

    fn rules_above(&self, path: &Path) -> Rules {
        let above = self.files.iter().filter(|(_, _, base)| !base.starts_with(path));
        above.fold(Rules::default(), |rules, (file, ..)| rules.then(file))
    }

    pub fn rules(&self) -> Rules {
        let files = self.files.iter().filter(|_| self.is_member);
        files.fold(Rules::default(), |rules, (file, ..)| rules.then(file))
    }

    pub fn head(&self) -> Option<GitHead> {
        self.repository.as_ref().filter(|_| self.is_member).map(Repository::head)
    }
}

fn ignore_files(repository: &Repository, workspace: &Path) -> Vec<(IgnoreFile, PathBuf, PathBuf)> {
    static USERS: OnceLock<Option<PathBuf>> = OnceLock::new();
    let root = repository.root.as_path();
    let above = workspace.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
    let mut files: Vec<_> = above.map(|folder| (folder.join(IGNORE_FILE), folder)).collect();
    files.push((repository.common.join("info/exclude"), root));
    files.extend(USERS.get_or_init(gitconfig_excludes_path).clone().map(|path| (path, root)));
    files.into_iter().rev().map(|(path, base)| (IgnoreFile::default(), path, base.into())).collect()
}
