//! `dsh replay --file`: each change to one file, and what the model was thinking when it made it.

use std::{
    io::{Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_actors::seams::without_dots;
use dsh_debugger::replay::story;
use dsh_headless::{Detail, Painter};
use dsh_snapshots::{Difference, Timeline, changes};
use dsh_store::{Reader, Tree};

use crate::{shell::Shell, warn};

pub fn history(
    shell: &Shell,
    tree: &Tree,
    reader: &Reader,
    path: &Path,
    detail: Detail,
) -> Result<()> {
    let workspace = dsh_journal::load(tree, reader)?.settings.workspace;
    let wanted = within(&workspace, &shell.launch.cwd, path)?;
    let archive = shell.home_to_read().archive;
    let (timeline, mut found) = (Timeline::read(reader, &archive), false);
    let mut painter = Painter::new(&stdout(), detail);
    for place in 0..timeline.moments.len() {
        let is_wanted = |it: &&Difference| it.path.starts_with(&wanted);
        // A subagent's change shows again in its parent's next snapshot.
        if let Some(first) = changes(&timeline.differences(&archive, place)?).find(is_wanted) {
            found = true;
            let moment = &timeline.moments[timeline.maker(place, first)];
            let differences =
                archive.between(moment.snapshot.parent.as_ref(), moment.snapshot.tree.as_ref())?;
            for row in story(&archive, reader, moment, changes(&differences).filter(is_wanted))? {
                stdout().write_all(painter.paint(&row).as_bytes())?;
            }
        }
    }
    if !found {
        warn(&format!(
            "no snapshot of session {} shows a change to {}",
            reader.id(),
            path.display()
        ));
    }
    Ok(())
}

/// The file may be long gone. From outside the workspace, a relative path starts at its top.
fn within(workspace: &Path, cwd: &Path, path: &Path) -> Result<PathBuf> {
    let whole = without_dots(&if cwd.starts_with(workspace) { cwd } else { workspace }.join(path));
    let outside = || format!("{} is not in the workspace, {}", path.display(), workspace.display());
    Ok(whole.strip_prefix(workspace).with_context(outside)?.into())
}
