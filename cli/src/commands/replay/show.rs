//! Prints a range of events, for people or as JSON, and follows a live session.

use std::{
    io::{BufWriter, Write, stdout},
    ops::Range,
    time::Duration,
};

use anyhow::Result;
use dsh_events::Seq;
use dsh_headless::{Detail, Painter};
use dsh_projections::{Projection, Row, Trajectory};
use dsh_store::{Holder, Reader, Tree};

use super::Replay;

const POLL: Duration = Duration::from_millis(50);

pub fn show(tree: &Tree, reader: &Reader, mut range: Range<Seq>, flags: &Replay) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stdout().lock());
    let mut painter =
        Painter::new(&stdout(), if flags.full { Detail::Full } else { Detail::Normal });
    let mut paint = |out: &mut dyn Write, rows: Vec<Row>| {
        rows.iter().try_for_each(|row| out.write_all(painter.paint(row).as_bytes()))
    };
    let mut trajectory = Trajectory::default();
    loop {
        // Asked before catching up, so that the writer's last events are not missed.
        let more_may_come = flags.follow && tree.holder() == Holder::Live;
        if flags.follow {
            reader.catch_up()?;
        }
        dsh_journal::scan(reader, range.clone(), |event, _| {
            range.start = event.seq + 1;
            if flags.json {
                serde_json::to_writer(&mut out, &event).map_err(std::io::Error::from)?;
                return Ok(out.write_all(b"\n")?);
            }
            trajectory.apply(&event);
            Ok(paint(&mut out, trajectory.take_rows())?)
        })?;
        if !more_may_come {
            paint(&mut out, trajectory.finish())?;
            return Ok(out.flush()?);
        }
        out.flush()?;
        std::thread::sleep(POLL);
    }
}
