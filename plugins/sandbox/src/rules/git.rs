//! The parts of git repositories that commands need, and the parts that git would later run.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use dsh_actors::seams::PathAccess;

use super::Draft;
use crate::git_config;

/// A folder with more entries than this is not a collection of repositories.
const MOST_ENTRIES: usize = 512;
const DEEPEST_SUBMODULE: usize = 8;
/// This is far above any config or pointer file. A command can leave a sparse file of any size.
const MOST_BYTES: u64 = 16 << 20;

/// Adds the repository that `workspace` lies in or may become, and those directly inside it.
pub fn add_rules(draft: &mut Draft, workspace: &Path) {
    let root = workspace.ancestors().find(|folder| is_checkout(folder));
    if let Some(root) = root {
        add_checkout(draft, root, true);
    }
    if root != Some(workspace) {
        add_store(draft, &workspace.join(".git"), workspace, 0);
    }
    // With `.git` spoilt, git would take a folder that has a `HEAD` for a repository.
    draft.add(workspace.join("HEAD"), PathAccess::Protect);
    for child in folders(workspace).filter(|child| is_checkout(child)) {
        add_checkout(draft, &child, false);
    }
}

fn is_checkout(folder: &Path) -> bool {
    let link = folder.join(".git");
    link.is_file() || link.join("HEAD").exists()
}

/// If `grant`, the repository becomes writable even where it lies outside the workspace.
fn add_checkout(draft: &mut Draft, root: &Path, grant: bool) {
    let link = root.join(".git");
    let (store, belongs) = if link.is_file() {
        draft.add(link.clone(), PathAccess::Protect);
        let Some(own) = pointer(&link, "gitdir:") else { return };
        // A command may have written the pointer, so it counts only if its target points back.
        match pointer(&own.join("commondir"), "") {
            Some(common) => {
                let listed = own.parent() == Some(&common.join("worktrees"));
                (common, listed && pointer(&own.join("gitdir"), "").as_ref() == Some(&link))
            }
            None => (own.clone(), work_tree(&own).as_deref() == Some(root)),
        }
    } else {
        let Ok(store) = link.canonicalize() else { return };
        if store != link {
            draft.add(link.clone(), PathAccess::Protect);
        }
        (store.clone(), store == link)
    };
    if grant && belongs {
        draft.add(store.clone(), PathAccess::Write);
    }
    add_store(draft, &store, root, 0);
}

/// `store` is what is usually called `.git`.
fn add_store(draft: &mut Draft, store: &Path, root: &Path, depth: usize) {
    draft.add(store.join("hooks"), PathAccess::Protect);
    for hook in entries(&store.join("hooks")).filter(|(_, kind)| kind.is_symlink()) {
        draft.add(hook.0, PathAccess::Protect);
    }
    draft.add(store.join("config"), PathAccess::Protect);
    for folder in folders(&store.join("worktrees")).chain([store.to_owned()]) {
        draft.add(folder.join("commondir"), PathAccess::Protect);
        draft.add(folder.join("config.worktree"), PathAccess::Protect);
    }
    let config = read(&store.join("config"));
    for hooks in git_config::values(&config, "core", "hookspath").filter(|it| !it.is_empty()) {
        let hooks = draft.locate(root, hooks);
        // Husky's hooks in `_` only call the scripts beside that folder.
        let hooks = hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(&hooks).to_owned();
        if hooks != root {
            draft.add(hooks, PathAccess::Protect);
        }
    }
    for section in ["include", "includeif"] {
        for included in git_config::values(&config, section, "path") {
            draft.add(draft.locate(store, included), PathAccess::Protect);
        }
    }
    add_submodules(draft, &store.join("modules"), depth + 1);
}

fn add_submodules(draft: &mut Draft, folder: &Path, depth: usize) {
    for store in folders(folder).filter(|_| depth <= DEEPEST_SUBMODULE) {
        // A submodule's name may have slashes in it.
        if !store.join("HEAD").exists() {
            add_submodules(draft, &store, depth + 1);
        } else if let Some(root) = work_tree(&store) {
            draft.add(root.join(".git"), PathAccess::Protect);
            add_store(draft, &store, &root, depth);
        } else {
            add_store(draft, &store, &store, depth);
        }
    }
}

fn work_tree(store: &Path) -> Option<PathBuf> {
    let config = read(&store.join("config"));
    store.join(git_config::values(&config, "core", "worktree").last()?).canonicalize().ok()
}

/// The path that `file` names after `prefix`.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.parent()?
        .join(read(file).strip_prefix(prefix).map(str::trim).filter(|it| !it.is_empty())?)
        .canonicalize()
        .ok()
}

/// Returns nothing for anything but a readable file, because opening a pipe would never return.
fn read(file: &Path) -> String {
    let mut bytes = Vec::new();
    if file.is_file() {
        fs::File::open(file).and_then(|it| it.take(MOST_BYTES).read_to_end(&mut bytes)).ok();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn folders(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(parent).filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path)
}

fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, fs::FileType)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_ENTRIES);
    entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)))
}
