//! Breaks and cuts lines by the columns that a terminal gives each character.
//!
//! ratatui wraps only into a buffer of known height, and has no hanging indent.

use dsh_projections::printable;
use ratatui::{
    style::Style,
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Lines;

#[derive(Clone, Copy)]
struct Cell<'a> {
    text: &'a str,
    style: Style,
    width: usize,
}

/// The line's spans, with nothing in them that a terminal would act on.
fn harmless(line: &Line) -> Vec<(String, Style)> {
    let clean = |span: &Span| printable(&span.content).replace('\t', "    ").replace('\n', " ");
    line.spans.iter().map(|span| (clean(span), line.style.patch(span.style))).collect()
}

fn cells(spans: &[(String, Style)]) -> impl Iterator<Item = Cell<'_>> {
    spans.iter().flat_map(|(text, style)| {
        text.graphemes(true).map(|text| Cell { text, style: *style, width: text.width() })
    })
}

fn join(lead: &[Span<'static>], cells: &[Cell]) -> Line<'static> {
    let runs = cells.chunk_by(|a, b| a.style == b.style);
    let runs = runs
        .map(|run| Span::styled(run.iter().map(|it| it.text).collect::<String>(), run[0].style));
    lead.iter().cloned().chain(runs).collect()
}

/// Breaks after spaces and beside wide characters, and inside a word only if it fills a row.
pub fn wrap(line: &Line, first: &[Span<'static>], rest: &[Span<'static>], width: usize) -> Lines {
    let spans = harmless(line);
    let cells: Vec<_> = cells(&spans).collect();
    let (mut rows, mut left) = (Vec::new(), &cells[..]);
    loop {
        let lead = if rows.is_empty() { first } else { rest };
        let mut room = width.saturating_sub(lead.iter().map(Span::width).sum());
        let fits = |cell: &&Cell| room.checked_sub(cell.width).map(|left| room = left).is_some();
        let fitting = left.iter().take_while(fits).count().max(1);
        if fitting >= left.len() {
            rows.push(join(lead, left));
            return rows;
        }
        let indent = left.iter().take_while(|cell| cell.text == " ").count();
        let may_break = |at: &usize| {
            let (before, after) = (left[at - 1], left[*at]);
            let closes = "，。、；：！？）」".contains(after.text);
            before.text == " "
                || after.text == " "
                || (before.width.max(after.width) > 1 && !closes)
        };
        let end = (indent + 1..=fitting).rev().find(may_break).unwrap_or(fitting);
        rows.push(join(lead, &left[..end]));
        left = &left[end + usize::from(left[end].text == " ")..];
        if left.is_empty() {
            return rows;
        }
    }
}

/// Cuts the line to one row, which ends in an ellipsis if anything was cut.
pub fn fit(line: &Line, width: usize) -> Line<'static> {
    let spans = harmless(line);
    let (mut kept, mut used) = (Vec::new(), 0);
    for cell in cells(&spans) {
        if used + cell.width > width {
            while used >= width
                && let Some(Cell { width, .. }) = kept.pop()
            {
                used -= width;
            }
            kept.extend((width > 0).then_some(Cell { text: "…", width: 1, ..cell }));
            break;
        }
        used += cell.width;
        kept.push(cell);
    }
    join(&[], &kept)
}

/// Cuts or pads the line to one row of exactly this width.
pub fn pad(line: &Line, width: usize) -> Line<'static> {
    let mut line = fit(line, width);
    line.push_span(" ".repeat(width.saturating_sub(line.width())));
    line
}
