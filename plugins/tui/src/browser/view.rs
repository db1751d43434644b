//! The browser's screen: the list, and beside or under it the row at the cursor.

use dsh_events::Seq;
use dsh_projections::{Tone, TrajectoryRow, glimpse};
use ratatui::{style::Style, text::Line};

use super::{
    full_screen::bar,
    rows::{Mark, Rows},
};
use crate::{
    terminal,
    text::{Lines, diff, line, marked, pad, paragraphs, span, theme::*},
};

/// From this width on, the two panes are side by side.
const WIDE: usize = 130;

const KEYS: [(&str, &str); 17] = [
    ("↑ ↓  k j", "The previous or the next event"),
    ("← →  h l", "The previous or the next step"),
    ("[ ]", "The previous or the next turn"),
    ("g G", "The start; the end, with whatever has happened since"),
    (":", "Go to an event by its number, or to turn:N"),
    ("/  n N", "Search, in subagents too; the next match, the previous one"),
    ("x", "Find the failures, which n and N then go through"),
    ("enter", "Show all of this row, or enter this subagent"),
    ("e", "The event, as it is recorded"),
    ("r", "The request of this step, message by message"),
    ("R", "The body that the provider was sent"),
    ("d", "What changed in the files in this step, or in this turn"),
    ("b", "Bisect: find the first step after which a command fails"),
    ("f", "Fork after this event"),
    ("w", "Rewind the files to this event, and fork"),
    ("q  esc", "Back"),
    ("?", "These keys"),
];

pub fn keys(width: usize) -> Lines {
    KEYS.iter()
        .flat_map(|(keys, about)| marked(span(format!(" {keys:11}"), ACCENT), about, PLAIN, width))
        .collect()
}

pub fn list_height() -> usize {
    let (width, height) = terminal::size();
    let room = height.saturating_sub(2);
    if width >= WIDE || room < 10 { room } else { room * 2 / 3 }.max(1)
}

pub fn lines(rows: &mut Rows, message: Option<&str>) -> Lines {
    let ((width, height), listed) = (terminal::size(), list_height());
    let (cursor, margin) = (rows.cursor, listed / 5);
    rows.top =
        rows.top.clamp((cursor + margin + 1).saturating_sub(listed), cursor.saturating_sub(margin));
    rows.top = rows.top.min(rows.entries.len().saturating_sub(listed));
    let list_width = if width >= WIDE { width * 11 / 20 } else { width };
    let places = rows.top..rows.entries.len().min(rows.top + listed);
    let mut list: Lines = places.map(|place| entry(rows, place, list_width)).collect();
    list.resize(listed, pad(&Line::default(), list_width));

    let current = rows.entries.get(cursor);
    let detail_width = if width >= WIDE { width - list_width - 3 } else { width };
    let mut detail = current.map(|entry| body(&entry.row, detail_width)).unwrap_or_default();
    match current {
        Some(entry) if matches!(entry.mark, Mark::Subagent(_)) => {
            detail.push(line("enter opens its session", DIM))
        }
        Some(entry) if entry.is_cut => detail.push(line("… enter shows all of it", DIM)),
        _ => {}
    }
    let seq = current.map_or(Seq::FIRST, |entry| entry.row.seq);
    let place = format!("event {seq} of {}", rows.end.saturating_sub(1));
    let mut lines = vec![bar(&format!("Session {}", rows.stored.id()), &place, width)];
    if width >= WIDE {
        detail.resize(listed, Line::default());
        for (mut left, right) in list.into_iter().zip(detail) {
            left.extend([span(" │ ", DIM)].into_iter().chain(right.spans));
            lines.push(left);
        }
    } else {
        lines.extend(list.into_iter().chain([line("─".repeat(width), DIM)]).chain(detail));
    }
    let keys = "↑↓ ←→ [] move / search r request d diffs f fork w rewind ? keys q back";
    let footer = match message {
        Some(message) => paragraphs(message, BOLD, width),
        None => vec![hints(keys)],
    };
    lines.resize(height.saturating_sub(footer.len()), Line::default());
    lines.extend(footer);
    lines
}

/// Colours a line in which keys alternate with what they do.
fn hints(text: &str) -> Line<'static> {
    let style = |word: &str| if word.chars().count() <= 2 { ACCENT } else { DIM };
    text.split(' ').map(|word| span(format!(" {word}"), style(word))).collect()
}

fn entry(rows: &Rows, place: usize, width: usize) -> Line<'static> {
    let (row, is_current) = (&rows.entries[place].row, place == rows.cursor);
    let (label, text) = styles(row.tone);
    let mark = if is_current {
        '›'
    } else if rows.matches.contains(&place) {
        '*'
    } else {
        ' '
    };
    let margin = format!("{mark}{:>5} {}", row.seq, "  ".repeat(row.depth.into()));
    let about = glimpse(if row.detail.is_empty() { &row.body } else { &row.detail }, width);
    let spans = [span(margin, DIM), span(&row.label, label), span(format!(" {about}"), text)];
    let mut line = pad(&spans.into_iter().collect(), width);
    if is_current {
        line.spans.iter_mut().for_each(|span| span.style = CURSOR);
    }
    line
}

pub fn body(row: &TrajectoryRow, width: usize) -> Lines {
    let mut lines = paragraphs(&row.detail, PLAIN, width);
    lines.extend(match row.tone {
        Tone::Diff => diff(&row.body, width),
        _ => paragraphs(&row.body, PLAIN, width),
    });
    lines
}

/// The style of a row's label, and that of its text.
fn styles(tone: Tone) -> (Style, Style) {
    match tone {
        Tone::Turn => (BOLD, DIM),
        Tone::Quiet | Tone::Output => (DIM, DIM),
        Tone::Reasoning => (DIM, THOUGHT),
        Tone::User => (CHOSEN, BOLD),
        Tone::Remark | Tone::Answer => (MODE, PLAIN),
        Tone::Call => (ACCENT, PLAIN),
        Tone::Diff => (GOOD, DIM),
        Tone::Warning | Tone::Failure => (BAD, PLAIN),
    }
}
