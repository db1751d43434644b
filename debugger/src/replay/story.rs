//! What the model was thinking when it made a change.

use anyhow::Result;
use dsh_events::{Author, Event, Occasion};
use dsh_projections::{Projection, Tone, Trajectory, TrajectoryRow};
use dsh_snapshots::{Archive, Difference, Moment};
use dsh_store::Reader;

use super::patches;

/// The rows that tell how these changes came about.
pub fn story<'a>(
    archive: &Archive,
    reader: &Reader,
    moment: &Moment,
    differences: impl Iterator<Item = &'a Difference>,
) -> Result<Vec<TrajectoryRow>> {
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
    let heading =
        TrajectoryRow { seq, depth: 0, tone: Tone::Turn, label, detail, body: String::new() };
    let said = trajectory.finish().into_iter().filter(|row| row.tone != Tone::Quiet);
    let patches = differences.map(|it| patches::row(archive, snapshot, it, seq, 1));
    Ok([heading]
        .into_iter()
        .chain(said.map(|row| TrajectoryRow { seq, depth: 1, ..row }))
        .chain(patches)
        .collect())
}
