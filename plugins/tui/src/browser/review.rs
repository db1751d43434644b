//! The agent's changes in a turn or a whole session, where a file or a hunk can be reverted.

use anyhow::Result;
use crossterm::event::KeyCode;
use dsh_actors::seams::{Stored, WorkDiff};
use ratatui::text::Line;

use super::{FullScreen, full_screen::bar};
use crate::{
    driver::Driver,
    terminal::{self, backs_out},
    text::{Lines, count, diff, diff_counts, line, marked, span, theme::*},
};

/// A place where the cursor can stand: a hunk, or a file that has none.
struct Stop {
    /// The row of its first line. A file's first hunk starts at the file's heading.
    row: usize,
    file: usize,
    hunk: Option<usize>,
}

#[derive(Default)]
struct Layout {
    width: usize,
    lines: Lines,
    stops: Vec<Stop>,
}

impl Layout {
    fn of(work: &WorkDiff, width: usize) -> Self {
        let (mut lines, mut stops, room) = (Lines::new(), Vec::new(), width.saturating_sub(1));
        lines.extend(work.notes.iter().flat_map(|it| marked(span("! ", CAUTION), it, PLAIN, room)));
        for (place, file) in work.files.iter().enumerate() {
            lines.extend((!lines.is_empty()).then(Line::default));
            stops.push(Stop { row: lines.len(), file: place, hunk: file.hunks.first().map(|_| 0) });
            let counts = file.hunks.iter().map(|it| diff_counts(&it.text));
            let (added, removed) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            lines.push(Line::from(vec![
                span(&file.path, CHOSEN),
                span(format!("  {}", file.kind), DIM),
                span(format!("  +{added}"), GOOD),
                span(format!(" -{removed}"), BAD),
                span(if file.reverted { "  reverted" } else { "" }, BOLD),
            ]));
            lines.extend(diff(&file.remarks, room));
            for (number, hunk) in file.hunks.iter().enumerate() {
                if number > 0 {
                    lines.push(line("     ⋮", DIM));
                    stops.push(Stop { row: lines.len(), file: place, hunk: Some(number) });
                }
                lines.extend(
                    (hunk.reverted && !file.reverted).then(|| line("       reverted", BOLD)),
                );
                let mut own = diff(&hunk.text, room);
                for span in own.iter_mut().flat_map(|it| &mut it.spans).filter(|_| hunk.reverted) {
                    span.style = DIM;
                }
                lines.append(&mut own);
            }
        }
        Self { width, lines, stops }
    }

    fn stop_at(&self, row: usize) -> usize {
        self.stops.partition_point(|stop| stop.row <= row).saturating_sub(1)
    }
}

/// Without a `driver`, nothing can be reverted.
pub async fn review(
    screen: &mut FullScreen,
    stored: &Stored,
    turn: Option<u32>,
    driver: Option<&Driver>,
) -> Result<()> {
    let read = |turn| stored.with(move |stored| stored.changes(turn));
    screen.show(vec![line("Reading the changes…", DIM)]);
    let (mut work, mut layout) = (read(turn).await?, Layout::default());
    let (mut top, mut cursor, mut message) = (0, 0, None::<String>);
    loop {
        let (width, height) = terminal::size();
        if layout.width != width {
            layout = Layout::of(&work, width);
        }
        let room = height.saturating_sub(2).max(1);
        top = top.min(layout.lines.len().saturating_sub(room));
        // Keys never act on a hunk that has scrolled out of sight.
        cursor = cursor.clamp(layout.stop_at(top), layout.stop_at(top + room - 1));
        screen.show(page(&work, &layout, (top, room), cursor, message.take(), driver.is_some()));
        let Some(key) = screen.key().await else { continue };
        let (stops, mut wanted) = (&layout.stops, None);
        let file_of = |cursor: usize| stops.get(cursor).map_or(0, |stop| stop.file);
        let mut go_to = |place: Option<usize>| {
            if let Some((place, stop)) = place.and_then(|place| Some((place, stops.get(place)?))) {
                wanted = Some((place, stop.row));
            }
        };
        match key.code {
            _ if backs_out(&key) => return Ok(()),
            KeyCode::Char('q') | KeyCode::Backspace => return Ok(()),
            KeyCode::Up | KeyCode::Char('k') => top = top.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => top += 1,
            KeyCode::PageUp | KeyCode::Char('b') => top = top.saturating_sub(room),
            KeyCode::PageDown | KeyCode::Char(' ') => top += room,
            KeyCode::Home | KeyCode::Char('g') => (top, cursor) = (0, 0),
            KeyCode::End | KeyCode::Char('G') => (top, cursor) = (usize::MAX, usize::MAX),
            KeyCode::Tab | KeyCode::Char('n') => go_to(Some(cursor + 1)),
            KeyCode::BackTab | KeyCode::Char('p') => go_to(cursor.checked_sub(1)),
            KeyCode::Char(']') => go_to(stops.iter().position(|it| it.file > file_of(cursor))),
            KeyCode::Char('[') => go_to(stops.iter().position(|it| it.file + 1 >= file_of(cursor))),
            KeyCode::Left | KeyCode::Right => {
                // The whole session comes after the last turn.
                let now = work.turn.unwrap_or(work.turns + 1);
                let next =
                    if key.code == KeyCode::Left { now.saturating_sub(1).max(1) } else { now + 1 };
                work = read(Some(next).filter(|turn| *turn <= work.turns)).await?;
                (layout, top, cursor) = Default::default();
            }
            KeyCode::Char(key @ ('r' | 'R')) => {
                let Some((driver, stop)) = driver.zip(stops.get(cursor)) else { continue };
                let file = &work.files[stop.file];
                let command = match stop.hunk.filter(|_| key == 'r' && file.hunks.len() > 1) {
                    Some(hunk) => file.hunks[hunk].command.as_ref(),
                    None => Some(&file.command),
                };
                message = Some(match command {
                    Some(command) => driver.order(command).await?,
                    None => "This file has too many hunks to part; R reverts all of it".into(),
                });
                (work, layout) = (read(work.turn).await?, Layout::default());
            }
            _ => {}
        }
        if let Some((place, row)) = wanted {
            (cursor, top) = (place, row.saturating_sub(2));
        }
    }
}

fn page(
    work: &WorkDiff,
    Layout { width, lines, stops }: &Layout,
    (top, room): (usize, usize),
    cursor: usize,
    message: Option<String>,
    can_revert: bool,
) -> Lines {
    let title = match work.turn {
        Some(turn) => format!("Changes in turn {turn} of {}", work.turns),
        None => "Changes in the whole session".into(),
    };
    let place = match stops.get(cursor) {
        Some(stop) => format!("file {} of {}", stop.file + 1, work.files.len()),
        None => count(0, "file"),
    };
    let row_of = |place: usize| stops.get(place).map_or(lines.len(), |stop| stop.row);
    let chosen = row_of(cursor)..row_of(cursor + 1) - usize::from(cursor + 1 < stops.len());
    let mut shown = vec![bar(&title, &place, *width)];
    shown.extend(lines.iter().enumerate().skip(top).take(room).map(|(row, line)| {
        let gutter = span(if chosen.contains(&row) { "▌" } else { " " }, ACCENT);
        [gutter].into_iter().chain(line.spans.iter().cloned()).collect::<Line>()
    }));
    shown.resize(room + 1, Line::default());
    let revert = if can_revert { " · r R revert or restore hunk, file" } else { "" };
    shown.push(match message {
        Some(message) => line(message, BOLD),
        None => line(format!("n p hunk · [ ] file · ←→ turn{revert} · q back"), DIM),
    });
    shown
}
