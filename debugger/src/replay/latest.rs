//! The latest activity of a whole tree, for a root that may only be waiting for its subagents.

use anyhow::Result;
use dsh_events::{Member, ROOT, Record, Seq, SessionEvent};
use dsh_projections::{Projection, Trajectory, TrajectoryRow};
use dsh_store::Reader;

/// The rows of the last `count` events that are not mere bookkeeping, in the order of their appends.
pub fn rows(root: &Reader, count: usize) -> Result<Vec<TrajectoryRow>> {
    let mut latest: Vec<(Member, SessionEvent)> = Vec::new();
    'runs: for (member, run) in root.runs()?.into_iter().rev() {
        let reader = root.relative(member)?;
        for seq in Seq::each(run.start..run.end.min(reader.end()?)).rev() {
            if latest.len() == count {
                break 'runs;
            }
            let Some(record) = reader.get(seq)? else { continue };
            let record = Record::decode(&record)?;
            if record.kind != "budget/charge" {
                latest.push((member, record.parse()?));
            }
        }
    }
    let (mut trajectories, mut rows) =
        (std::collections::BTreeMap::<_, Trajectory>::new(), Vec::new());
    let marked = |member, row: TrajectoryRow| match member {
        ROOT => row,
        _ => TrajectoryRow { label: format!("[{member}] {}", row.label), ..row },
    };
    for (member, event) in latest.into_iter().rev() {
        let trajectory = trajectories.entry(member).or_default();
        trajectory.apply(&event);
        rows.extend(trajectory.take_rows().into_iter().map(|row| marked(member, row)));
    }
    for (member, trajectory) in trajectories {
        rows.extend(trajectory.finish().into_iter().map(|row| marked(member, row)));
    }
    Ok(rows)
}

/// Whether one of the root's last `count` events has a subagent's after it.
pub fn is_among_subagents(root: &Reader, count: u64) -> Result<bool> {
    let (runs, from) = (root.runs()?, root.end()?.saturating_sub(count));
    let mut after_root = runs.iter().zip(&runs[1..]).filter(|((member, _), _)| *member == ROOT);
    Ok(root.member() == ROOT && after_root.any(|((_, run), _)| run.end > from))
}
