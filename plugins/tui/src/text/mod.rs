//! Text as styled lines of a given width.

mod diff;
mod highlight;
mod markdown;
mod table;
pub mod theme;
mod wrap;

pub use diff::{diff, diff_counts};
pub use dsh_projections::count;
pub use highlight::Highlighter;
use ratatui::{
    style::Style,
    text::{Line, Span},
};
pub use wrap::{fit, pad, wrap};

pub type Lines = Vec<Line<'static>>;

/// What it takes to lay text out.
#[derive(Default)]
pub struct Pen {
    pub width: usize,
    /// Whether all is shown, with nothing folded or cut short.
    pub unfolded: bool,
    /// A plugin's label, which folded reasoning shows in place of its first words.
    pub thinking_label: Option<String>,
    pub highlighter: Highlighter,
}

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

pub fn line(text: impl Into<String>, style: Style) -> Line<'static> {
    span(text, style).into()
}

/// Each line of `text`, wrapped, with `mark` before the first and as many spaces before the others.
pub fn marked(mark: Span<'static>, text: &str, style: Style, width: usize) -> Lines {
    let (rest, mut lines) = ([Span::raw(" ".repeat(mark.width()))], Vec::new());
    let first = [mark];
    for text in text.lines() {
        let lead = if lines.is_empty() { &first } else { &rest };
        lines.extend(wrap(&Span::styled(text, style).into(), lead, &rest, width));
    }
    lines
}

/// Each line of `text`, wrapped, with no margin.
pub fn paragraphs(text: &str, style: Style, width: usize) -> Lines {
    marked(span("", style), text, style, width)
}

/// The end of `text`, cut between characters to at most this many bytes.
pub fn last_bytes(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}

pub fn keep_last(lines: &mut Lines, most: usize) {
    lines.drain(..lines.len().saturating_sub(most));
}
