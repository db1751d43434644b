//! Writes a trajectory's rows as lines of text, in colour on a terminal.

use std::{fmt::Write, io::IsTerminal};

use anstyle::{AnsiColor, Style};
use dsh_events::Seq;
use dsh_projections::{Tone, TrajectoryRow, printable};

/// How much of each row to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// A glimpse, with no event numbers.
    Progress,
    Normal,
    Full,
}

pub struct Painter {
    colour: bool,
    detail: Detail,
    /// The last event number in the margin.
    numbered: Option<Seq>,
}

const DIM: Style = Style::new().dimmed();

impl Painter {
    pub fn new(output: &impl IsTerminal, detail: Detail) -> Self {
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { colour: output.is_terminal() && !unwanted, detail, numbered: None }
    }

    pub fn paint(&mut self, row: &TrajectoryRow) -> String {
        let (label, text) = styles(row.tone);
        let (margin, indent) = match self.detail {
            Detail::Progress => (String::new(), "  ".to_owned()),
            _ => {
                let seq = if self.numbered.replace(row.seq) == Some(row.seq) {
                    String::new()
                } else {
                    row.seq.to_string()
                };
                let depth = "  ".repeat(row.depth.into());
                (format!("{seq:>5}  {depth}"), format!("{:9}{depth}", ""))
            }
        };
        let mut out = String::new();
        self.write(&mut out, DIM, &margin);
        self.write(&mut out, label, &row.label.replace('\n', " "));
        if !row.detail.is_empty() {
            out.push(' ');
            self.write(&mut out, text, &self.shorten(&row.detail.replace('\n', " "), row.tone));
        }
        out.push('\n');

        let lines: Vec<_> = row.body.lines().collect();
        let most = self.most_lines(row.tone);
        // The end of a long output usually holds its verdict.
        let (head, tail) = if lines.len() > most.saturating_add(1) {
            (most / 2, lines.len() - most.div_ceil(2))
        } else {
            (lines.len(), lines.len())
        };
        for (place, line) in lines.iter().enumerate().filter(|_| most > 0) {
            if place < head || place >= tail {
                out.push_str(&indent);
                let style = if row.tone == Tone::Diff { diff_style(line) } else { text };
                self.write(&mut out, style, &self.shorten(line, row.tone));
                out.push('\n');
            } else if place == head {
                out.push_str(&indent);
                self.write(&mut out, DIM, &format!("… {} more lines", tail - head));
                out.push('\n');
            }
        }
        out
    }

    pub(crate) fn dim(&self, text: &str) -> String {
        let mut out = String::new();
        self.write(&mut out, DIM, text);
        out
    }

    fn most_lines(&self, tone: Tone) -> usize {
        match (self.detail, tone) {
            (Detail::Full, _) | (_, Tone::User | Tone::Answer | Tone::Remark | Tone::Warning) => {
                usize::MAX
            }
            (_, Tone::Quiet) => 0,
            (Detail::Progress, Tone::Diff) => 20,
            (Detail::Progress, _) => 4,
            (Detail::Normal, Tone::Diff) => 60,
            (Detail::Normal, _) => 12,
        }
    }

    fn shorten(&self, line: &str, tone: Tone) -> String {
        let most = match tone {
            _ if self.detail == Detail::Full => usize::MAX,
            Tone::User | Tone::Answer | Tone::Remark | Tone::Warning | Tone::Failure => usize::MAX,
            Tone::Quiet => 100,
            _ => 300,
        };
        line.char_indices()
            .nth(most)
            .map_or_else(|| line.into(), |(cut, _)| format!("{}…", &line[..cut]))
    }

    fn write(&self, out: &mut String, style: Style, text: &str) {
        let style = if self.colour { style } else { Style::new() };
        write!(out, "{style}{}{style:#}", printable(text)).ok();
    }
}

/// Returns the styles of a row's label and of its text.
fn styles(tone: Tone) -> (Style, Style) {
    let plain = Style::new();
    match tone {
        Tone::Turn => (plain.bold(), DIM),
        Tone::Quiet | Tone::Output | Tone::Diff => (DIM, DIM),
        Tone::Reasoning => (DIM, DIM.italic()),
        Tone::User => (AnsiColor::Blue.on_default().bold(), plain),
        Tone::Remark | Tone::Answer => (AnsiColor::Magenta.on_default().bold(), plain),
        Tone::Call => (AnsiColor::Cyan.on_default().bold(), plain),
        Tone::Warning => (AnsiColor::Yellow.on_default().bold(), plain),
        Tone::Failure => (AnsiColor::Red.on_default().bold(), plain),
    }
}

fn diff_style(line: &str) -> Style {
    match line.as_bytes().first() {
        Some(b'+') => AnsiColor::Green.on_default(),
        Some(b'-') => AnsiColor::Red.on_default(),
        _ => DIM,
    }
}
