//! The lines of a tool call.

use dsh_events::ChangedFile;
use dsh_projections::{ToolCard, ToolKind, ToolStatus, duration, glimpse};
use ratatui::text::{Line, Span};

use crate::text::{Lines, Pen, count, diff, diff_counts, fit, line, span, theme::*, wrap};

const OUTPUT_LINES: usize = 5;
const HEADING_LINES: usize = 6;
const FILE_LINES: usize = 3;
const DIFF_LINES: usize = 40;
/// A call that is quicker than this does not say how long it took.
const NOTABLE_MS: i64 = 2000;

fn mark(card: &ToolCard) -> Vec<Span<'static>> {
    let mark = match card.status {
        ToolStatus::Pending => span("○ ", DIM),
        ToolStatus::Running => span("○ ", ACCENT),
        ToolStatus::Completed if card.exit_code.unwrap_or(0) == 0 => span("● ", GOOD),
        ToolStatus::Completed | ToolStatus::Failed => span("✗ ", BAD),
        ToolStatus::Interrupted => span("■ ", CAUTION),
    };
    let indent = if card.within.is_some() { "  ↳ " } else { "" };
    vec![span(indent, DIM), mark, span(format!("{} ", card.name), BOLD)]
}

fn subject(card: &ToolCard) -> String {
    let described =
        card.arguments["description"].as_str().filter(|_| card.kind == ToolKind::Script);
    match card.arguments.as_object() {
        _ if !card.title.is_empty() => described.unwrap_or(&card.title).into(),
        Some(fields) if fields.is_empty() => String::new(),
        _ => glimpse(&card.arguments.to_string(), 200),
    }
}

fn facts(card: &ToolCard) -> Vec<Span<'static>> {
    let mut facts = Vec::new();
    if let Some((added, removed)) = card.diff.as_deref().map(diff_counts) {
        facts.extend([span(format!("  +{added}"), GOOD), span(format!(" -{removed}"), BAD)]);
    }
    let took = card.duration_ms.filter(|ms| *ms >= NOTABLE_MS);
    facts.extend(took.map(|ms| span(format!("  {}", duration(ms)), DIM)));
    facts
}

/// Sums the call up on one row.
pub fn title(card: &ToolCard, width: usize) -> Line<'static> {
    let subject = span(glimpse(&subject(card), width), PLAIN);
    mark(card).into_iter().chain([subject]).chain(facts(card)).collect()
}

pub fn heading(card: &ToolCard, pen: &mut Pen) -> Lines {
    let (rest, mut lines) = ([span("  │ ", DIM)], Vec::new());
    let (subject, mut text) = if card.kind == ToolKind::Script {
        let described = card.arguments["description"].as_str().unwrap_or_default();
        (
            Some(line(described, PLAIN)),
            pen.highlighter.lines("js", &format!("{}\n", card.title.trim())),
        )
    } else {
        (None, subject(card).trim().lines().map(|text| line(text, PLAIN)).collect())
    };
    text.splice(..0, subject.or(text.is_empty().then(Line::default)));
    text[0].spans.extend(facts(card));
    for (place, text) in text.iter().enumerate() {
        let first = if place == 0 { mark(card) } else { rest.to_vec() };
        lines.extend(wrap(text, &first, &rest, pen.width));
    }
    fold(lines, HEADING_LINES, pen)
}

/// Lists one file on each row, with what became of it.
pub fn files(files: &[ChangedFile], margin: &str, most: usize, pen: &Pen) -> Lines {
    let row = |it: &ChangedFile| {
        let spans = vec![span(format!("{margin}{:9}", it.kind), DIM), span(&it.path, PLAIN)];
        fit(&spans.into(), pen.width)
    };
    fold(files.iter().map(row).collect(), most, pen)
}

pub fn outcome(card: &ToolCard, pen: &Pen) -> Lines {
    match &card.changed[..] {
        [] => result(card, pen),
        changed if card.output.trim() == "(no output)" && card.folded.is_none() => {
            files(changed, "  └ ", FILE_LINES, pen)
        }
        changed => [result(card, pen), files(changed, "  └ ", FILE_LINES, pen)].concat(),
    }
}

fn result(card: &ToolCard, pen: &Pen) -> Lines {
    if let Some(text) = card.folded.as_ref().filter(|_| !pen.unfolded) {
        let rows = text.trim_end().lines().enumerate().map(|(place, text)| {
            let margin = if place == 0 { "  └ " } else { "    " };
            fit(&line(format!("{margin}{text}"), DIM), pen.width)
        });
        return fold(rows.collect(), OUTPUT_LINES, pen);
    }
    let is_done = card.status == ToolStatus::Completed;
    let is_routine = is_done && (card.within.is_some() || card.kind == ToolKind::Read);
    match &card.diff {
        Some(hunks) => fold(diff(hunks, pen.width), DIFF_LINES, pen),
        None if is_routine && !pen.unfolded => Vec::new(),
        None if card.status == ToolStatus::Interrupted && !pen.unfolded => {
            vec![line("  └ interrupted", DIM)]
        }
        None => {
            let mut text: Vec<_> = card.output.trim_end().lines().collect();
            let note = more_lines(text.len().saturating_sub(OUTPUT_LINES - 1));
            // The end of a long output usually holds its verdict.
            if text.len() > OUTPUT_LINES && !pen.unfolded {
                text.splice(1..text.len() + 2 - OUTPUT_LINES, [note.as_str()]);
            }
            let (style, rest) = (if is_done { DIM } else { BAD }, [span("    ", DIM)]);
            let rows = text.iter().enumerate().flat_map(|(place, text)| {
                let first = [span(if place == 0 { "  └ " } else { "    " }, DIM)];
                let text = if pen.unfolded { text } else { &text[..text.floor_char_boundary(600)] };
                let text = Line::from(Span::styled(text, style));
                // An error, and a note in brackets such as the sandbox's, is read to its end.
                match pen.unfolded || !is_done || text.spans[0].content.starts_with('[') {
                    true => wrap(&text, &first, &rest, pen.width),
                    false => vec![fit(&first.into_iter().chain(text.spans).collect(), pen.width)],
                }
            });
            rows.collect()
        }
    }
}

/// The last lines of what a running command has printed.
pub fn output_tail(text: &str) -> Lines {
    let last = text.trim_end().lines().rev().take(OUTPUT_LINES);
    let mut lines: Lines = last.map(|text| line(format!("  │ {text}"), DIM)).collect();
    lines.reverse();
    lines
}

/// The note that stands in for lines that are folded away.
pub fn more_lines(hidden: usize) -> String {
    format!("… {} (ctrl+o)", count(hidden, "more line"))
}

fn fold(mut lines: Lines, most: usize, pen: &Pen) -> Lines {
    if lines.len() > most + 1 && !pen.unfolded {
        let hidden = lines.split_off(most).len();
        lines.push(line(format!("    {}", more_lines(hidden)), DIM));
    }
    lines
}
