//! Lays a table out in columns, wrapping the widest until it fits.

use ratatui::text::Line;

use super::{Lines, line, pad, span, theme::DIM, wrap};

const GAP: &str = " │ ";
const NARROWEST: usize = 6;

/// The first row is the head.
pub fn table(rows: &[Lines], width: usize) -> Lines {
    let Some((head, body)) = rows.split_first() else { return Vec::new() };
    let room = width.saturating_sub(3 * head.len().saturating_sub(1));
    let natural = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
    let mut widths: Vec<_> = (0..head.len()).map(|it| natural(it).unwrap_or(0).min(room)).collect();
    while widths.iter().sum::<usize>() > room {
        match widths.iter_mut().max().filter(|widest| **widest > NARROWEST) {
            Some(widest) => *widest -= 1,
            None => return records(head, body, width),
        }
    }
    let rule: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
    let mut lines = columns(head, &widths);
    lines.push(line(rule.join("─┼─"), DIM));
    lines.extend(body.iter().flat_map(|row| columns(row, &widths)));
    lines
}

fn columns(row: &Lines, widths: &[usize]) -> Lines {
    let cells: Vec<_> =
        row.iter().zip(widths).map(|(it, width)| wrap(it, &[], &[], *width)).collect();
    let blank = Line::default();
    let across = |place: usize| {
        let padded = cells.iter().zip(widths).flat_map(|(cell, width)| {
            [span(GAP, DIM)].into_iter().chain(pad(cell.get(place).unwrap_or(&blank), *width).spans)
        });
        padded.skip(1).collect()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(across).collect()
}

/// Puts each cell after its heading, for a window that is too narrow for columns.
fn records(head: &Lines, body: &[Lines], width: usize) -> Lines {
    let field = |(name, cell): (&Line<'static>, &Line<'static>)| {
        let parts = name.spans.iter().cloned().chain([span(": ", DIM)]).chain(cell.spans.clone());
        wrap(&parts.collect(), &[], &["  ".into()], width)
    };
    let records = body.iter().map(|row| head.iter().zip(row).flat_map(field).collect::<Lines>());
    records.collect::<Vec<_>>().join(&Line::default())
}
