//! `dsh replay --file`: each change to one file, and what the model was thinking when it made it.

use std::{
    io::{Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_actors::seams::without_dots;
use dsh_events::{Author, Event, Occasion};
use dsh_headless::{Detail, Painter};
use dsh_projections::{Projection, Row, Tone, Trajectory};
use dsh_snapshots::{Archive, Difference, Moment, Timeline, changes};
use dsh_store::{Reader, Tree};

use super::patches;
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
    let archive = Archive::new(&shell.launch.home, Default::default());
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

/// The rows that tell how these changes came about.
pub fn story<'a>(
    archive: &Archive,
    reader: &Reader,
    moment: &Moment,
    differences: impl Iterator<Item = &'a Difference>,
) -> Result<Vec<Row>> {
    let (snapshot, reader) = (&moment.snapshot, reader.relative(moment.member)?);
    let (seq, mut trajectory) = (moment.result.unwrap_or(moment.seq), Trajectory::default());
    let (mut label, mut detail) = (format!("changed {}", snapshot.by), String::new());
    if let Occasion::AfterCall { call_id } | Occasion::AfterCutOff { call_id } = &snapshot.occasion
    {
        dsh_journal::scan(&reader, moment.step_start..seq, |event, _| {
            match &event.event {
                Event::StepStart(at) => label = format!("turn {}, step {}", at.turn, at.step),
                Event::AssistantMessage(_) => trajectory.apply(&event),
                Event::ToolStart(start) if start.call_id == *call_id => trajectory.apply(&event),
                _ => {}
            }
            Ok(())
        })?;
        if snapshot.by != Author::Agent {
            detail = "someone else may have had a part in this ".into();
        }
    }
    if moment.member != dsh_events::ROOT {
        detail += &format!("in subagent {}", reader.id());
    }
    let heading = Row { seq, depth: 0, tone: Tone::Turn, label, detail, body: String::new() };
    let said = trajectory.finish().into_iter().filter(|row| row.tone != Tone::Quiet);
    let patches = differences.map(|it| patches::row(archive, snapshot, it, seq, 1));
    Ok([heading]
        .into_iter()
        .chain(said.map(|row| Row { seq, depth: 1, ..row }))
        .chain(patches)
        .collect())
}
