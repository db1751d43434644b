//! Works out the rules about paths for one workspace.

mod git;
mod home;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dsh_actors::seams::{PathAccess, PathRule};
use dsh_actors::{Launch, expand_home};
use dsh_events::SandboxMode;

use crate::policy::Config;

/// All that commands may read in the dsh home, beside their own folders.
const SHARED_IN_HOME: &[&str] =
    &["skills", "agents", "commands", "AGENTS.md", dsh_actors::seams::PACKS_FOLDER];

/// `own` are the workspace's folders in the dsh home.
pub fn for_workspace(
    workspace: &Path,
    mode: SandboxMode,
    own: &[(&Path, PathAccess)],
    launch: &Launch,
    config: &Config,
) -> Vec<PathRule> {
    let user_home = launch.user_home.as_deref().map(resolve);
    let mut draft = Draft {
        workspace,
        user_home: user_home.clone(),
        rules: BTreeMap::new(),
        resolved: HashMap::new(),
    };
    home::hide_secrets(&mut draft);
    home::show_ssh_settings(&mut draft, &config.hidden);
    draft.add(launch.home.clone(), PathAccess::Hide);
    for name in SHARED_IN_HOME {
        // The path is not resolved, because a link here has to show through the mask.
        draft.insert(resolve(&launch.home).join(name), PathAccess::Read);
    }
    for (path, access) in own {
        draft.add(path.to_path_buf(), *access);
    }
    // The workspace needs a rule of its own, since it may lie in a hidden folder.
    draft.add(workspace.to_owned(), PathAccess::Read);
    draft.add_all(&config.hidden, PathAccess::Hide);
    if mode == SandboxMode::WorkspaceWrite {
        draft.add(workspace.to_owned(), PathAccess::Write);
        draft.add_all(&config.writable, PathAccess::Write);
        draft.add_all(&config.protected, PathAccess::Protect);
        draft.add("/tmp".into(), PathAccess::Write);
        let temp = resolve(&std::env::temp_dir());
        if temp.is_absolute() && !user_home.as_ref().is_some_and(|home| home.starts_with(&temp)) {
            draft.add(temp, PathAccess::Write);
        }
        git::add_rules(&mut draft, workspace);
        if let Some(home) = &user_home {
            // The home needs a rule of its own, since it may lie in a temporary folder or in the
            // workspace.
            draft.add(home.clone(), PathAccess::Read);
            home::protect_startup(&mut draft, home);
            if draft.rules.get(home) == Some(&PathAccess::Write) {
                home::protect_settings(&mut draft, home);
            }
        }
    }
    // The user's word beats every built-in rule for the same path.
    for path in &config.readable {
        let path = resolve(&draft.locate(workspace, path));
        if draft.rules.get(&path).is_none_or(|access| *access == PathAccess::Hide) {
            draft.rules.insert(path, PathAccess::Read);
        }
    }
    draft.finish()
}

struct Draft<'a> {
    workspace: &'a Path,
    user_home: Option<PathBuf>,
    rules: BTreeMap<PathBuf, PathAccess>,
    resolved: HashMap<OsString, PathBuf>,
}

impl Draft<'_> {
    /// Adds the rule where `path` leads. If a guarded path is a link, that is protected as well.
    fn add(&mut self, path: PathBuf, access: PathAccess) {
        let target = self.resolve(&path);
        if access.is_guarded() && target != path {
            for link in path.ancestors().filter(|step| step.is_symlink()) {
                if let (Some(parent), Some(name)) = (link.parent(), link.file_name()) {
                    self.insert(resolve(parent).join(name), PathAccess::Protect);
                }
            }
        }
        // People point histories and settings at `/dev/null`.
        if !(access.is_guarded() && target.starts_with("/dev") && !target.starts_with("/dev/shm")) {
            self.insert(target, access);
        }
    }

    /// Does what [`resolve`] does, but looks only once at the folders that many rules share.
    fn resolve(&mut self, path: &Path) -> PathBuf {
        if let Some(known) = self.resolved.get(path.as_os_str()) {
            return known.clone();
        }
        let resolved = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !path.is_symlink() => self.resolve(parent).join(name),
            _ => resolve(path),
        };
        self.resolved.insert(path.into(), resolved.clone());
        resolved
    }

    fn add_all(&mut self, paths: &[String], access: PathAccess) {
        for path in paths {
            self.add(self.locate(self.workspace, path), access);
        }
    }

    fn insert(&mut self, path: PathBuf, access: PathAccess) {
        let held = self.rules.entry(path).or_insert(access);
        *held = access.max(*held);
    }

    /// A path as people write one: absolute, under `~`, or relative to `base`.
    fn locate(&self, base: &Path, path: &str) -> PathBuf {
        base.join(expand_home(path, self.user_home.as_deref()))
    }

    /// Leaves out the rules that change nothing, since each costs a mount and a check per command.
    fn finish(self) -> Vec<PathRule> {
        let mut rules: Vec<PathRule> = Vec::new();
        for (path, access) in self.rules {
            let above = PathRule::governing(&rules, &path).map_or(PathAccess::Read, |it| it.access);
            let needed = match access {
                PathAccess::Protect => above == PathAccess::Write,
                PathAccess::Read => matches!(above, PathAccess::Write | PathAccess::Hide),
                PathAccess::Write | PathAccess::Hide => above != access,
            };
            if needed {
                rules.push(PathRule { path, access });
            }
        }
        rules
    }
}

/// `path` with the links resolved in as much of it as exists.
pub fn resolve(path: &Path) -> PathBuf {
    let existing = path.ancestors().filter(|step| step.exists()).find_map(|step| {
        let mut resolved = step.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(step).ok()?);
        Some(resolved)
    });
    existing.unwrap_or_else(|| path.to_owned())
}
