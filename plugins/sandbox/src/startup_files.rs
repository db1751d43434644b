//! Tells the user when a call has changed a project file that another program runs unasked.
//!
//! They are ordinary files, so git can switch them. dsh loads its own only as they were approved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dsh_actors::Scope;
use dsh_actors::hooks::Execute;
use dsh_actors::tool::Invocation;
use dsh_events::Effects;
use dsh_store::Stamp;
use rustix::fs::{FileType, Mode, OFlags, open};

/// The files are grouped by folder, so that a missing folder costs a single look.
const WATCHED: &[(&str, &[&str])] = &[
    ("", &[".mcp.json", ".envrc", ".pre-commit-config.yaml", "lefthook.yml"]),
    (".claude", &["settings.json", "settings.local.json", "hooks"]),
    (".codex", &["config.toml", "hooks.json", "hooks"]),
    (".cursor", &["mcp.json", "hooks.json"]),
    (".gemini", &["settings.json"]),
    (".vscode", &["tasks.json", "settings.json", "mcp.json"]),
];
const MOST_IN_FOLDER: usize = 200;

pub fn hook(scope: &Scope) {
    scope.around(Execute, |call: Invocation, next| async move {
        let session = call.session.clone();
        let workspace = session.read(|state| {
            state.settings.machine.is_none().then(|| state.settings.workspace.clone())
        });
        let Some(workspace) = workspace.filter(|_| call.effects != Effects::ReadOnly) else {
            return next.run(call).await;
        };
        let (before, outcome) = (stamps(&workspace), next.run(call).await);
        let changed = stamps(&workspace).into_iter().filter(|it| before.get(&it.0) != Some(&it.1));
        let changed: Vec<_> = changed.map(|(path, _)| path.display().to_string()).collect();
        if !changed.is_empty() {
            session.notify(format!(
                "{} changed during this call. Other programs run what is written there, so look at it before you open this folder in them.",
                changed.join(", ")
            ))?;
        }
        outcome
    });
}

/// The paths in the map are relative to the workspace.
fn stamps(workspace: &Path) -> BTreeMap<PathBuf, Stamp> {
    let Ok(top) = open(workspace, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else {
        return BTreeMap::new();
    };
    let stamp = |path: &Path, kind| Stamp::of(&top, path).filter(|it| it.kind() == kind);
    let present = WATCHED.iter().filter(|(folder, _)| {
        folder.is_empty() || stamp(folder.as_ref(), FileType::Directory).is_some()
    });
    let paths =
        present.flat_map(|(folder, names)| names.iter().map(move |it| Path::new(folder).join(it)));
    let files = paths.flat_map(|path| match path.ends_with("hooks") {
        true => {
            let entries = workspace.join(&path).read_dir().into_iter().flatten().flatten();
            entries.take(MOST_IN_FOLDER).map(|entry| path.join(entry.file_name())).collect()
        }
        false => vec![path],
    });
    files.filter_map(|path| stamp(&path, FileType::RegularFile).map(|it| (path, it))).collect()
}
