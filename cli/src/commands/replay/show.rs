//! Prints a range of events, for people or as JSON, and follows a live session.

use std::{
    io::{BufWriter, Write, stdout},
    ops::Range,
    time::Duration,
};

use anyhow::Result;
use dsh_debugger::replay::{family, latest, patches::Patches};
use dsh_events::Seq;
use dsh_headless::Painter;
use dsh_projections::{Projection, Trajectory, TrajectoryRow};
use dsh_store::{Holder, Reader, Tree};

use super::Replay;
use crate::shell::Shell;

const POLL: Duration = Duration::from_millis(50);

pub fn show(
    shell: &Shell,
    tree: &Tree,
    reader: &Reader,
    mut range: Range<Seq>,
    flags: &Replay,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stdout().lock());
    let mut painter = Painter::new(&stdout(), flags.detail());
    let mut paint = |out: &mut dyn Write, rows: Vec<TrajectoryRow>| {
        rows.iter().try_for_each(|row| out.write_all(painter.paint(row).as_bytes()))
    };
    let (mut trajectory, mut patches) =
        (Trajectory::default(), Patches::new(shell.home_to_read().archive, flags.full));
    if let Some(last) = flags.last.filter(|_| !flags.json && flags.to.is_none())
        && latest::is_among_subagents(reader, last.get())?
    {
        paint(&mut out, latest::rows(reader, last.get() as usize)?)?;
        range.start = reader.end()?;
    }
    let mut standing = family::Standing::of(reader)?;
    loop {
        // The holder is looked at before catching up, so that the writer's last events are not
        // missed.
        let mut more_may_come = flags.follow && tree.holder() == Holder::Live;
        if flags.follow {
            reader.catch_up()?;
            more_may_come &= !standing.as_mut().map_or(Ok(false), |it| it.has_settled())?;
        }
        dsh_journal::scan(reader, range.clone(), |event, _| {
            range.start = event.seq + 1;
            if flags.json {
                return Ok(writeln!(out, "{}", serde_json::to_string(&event)?)?);
            }
            trajectory.apply(&event);
            Ok(paint(&mut out, patches.add_to(trajectory.take_rows(), &event))?)
        })?;
        if !more_may_come {
            paint(&mut out, [trajectory.finish(), patches.finish()].concat())?;
            if !flags.json && flags.to.is_none() && flags.last.is_none() {
                paint(&mut out, family::rows(tree, reader)?)?;
            }
            return Ok(out.flush()?);
        }
        out.flush()?;
        std::thread::sleep(POLL);
    }
}
