//! Puts lines on the screen, writing only those that differ from the last frame.
//!
//! ratatui lays out and styles the lines, but its `Terminal` does not draw them. Its inline viewport
//! has a fixed height, and before the first frame must ask where the cursor is and wait for the
//! answer; here every movement is relative. It also rewrites single cells, which leaves debris
//! wherever a terminal gives an emoji another width; here a row is rewritten whole.

use std::{fmt::Write as _, io};

use base64::{Engine, prelude::BASE64_STANDARD};
use dsh_projections::{one_line, printable};
use ratatui::{backend::IntoCrossterm, style::Style, text::Line};

use crate::text::{Lines, fit};

/// Between these two, the frame appears all at once, and wrapping is off, so that a row which the
/// terminal reckons wider than we do cannot spill into the next.
const BEGIN: &str = "\x1b[?2026h\x1b[?25l\x1b[?7l";
const END: &str = "\x1b[?7h\x1b[?2026l";
/// It erases from the second column, since tmux saves a screen that is erased from its corner.
const ERASE_DOWN: &str = "\r\x1b[2K\x1b[C\x1b[J\r";

/// The rows under the scrollback, which are redrawn in place. They must fit the screen.
#[derive(Default)]
pub struct Frame {
    pub lines: Lines,
    /// The cursor's row and column, if it is shown.
    pub cursor: Option<(usize, usize)>,
}

#[derive(PartialEq)]
struct Row {
    bytes: String,
    width: usize,
}

pub struct Screen {
    colour: bool,
    /// The terminal's size when `shown` was drawn.
    size: (usize, usize),
    shown: Vec<Row>,
    /// The cursor's row and column within `shown`.
    cursor: (usize, usize),
    cursor_shown: bool,
    /// What the alternate screen holds, and for which size, while it is in use.
    full: Option<(Vec<Row>, (usize, usize))>,
    /// The title that we have set, while it takes the place of the window's own.
    title: Option<String>,
}

pub fn write(text: &str) -> io::Result<()> {
    dsh_actors::stdio::STDOUT.write(text)
}

impl Screen {
    pub fn new() -> Self {
        Self {
            colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            size: super::size(),
            shown: Vec::new(),
            cursor: (0, 0),
            cursor_shown: true,
            full: None,
            title: None,
        }
    }

    /// `history` goes above the frame, and is never touched again.
    pub fn draw(&mut self, history: &[Line], frame: &Frame) -> io::Result<()> {
        let (mut out, size) = (String::new(), super::size());
        if self.full.take().is_some() {
            out += "\x1b[?1049l";
        }
        if std::mem::replace(&mut self.size, size) != size {
            self.erase_reflowed(&mut out);
        }
        let rows = history.iter().chain(&frame.lines).map(|line| self.encode(line, size.0));
        let mut rows: Vec<_> = rows.collect();
        for (place, row) in rows.iter().enumerate() {
            if self.shown.get(place) != Some(row) {
                self.go_to(place, &mut out);
                write!(out, "\r\x1b[2K{}", row.bytes).ok();
            }
        }
        if rows.len() < self.shown.len() || rows.len() == history.len() {
            self.go_to(rows.len(), &mut out);
            out += ERASE_DOWN;
        }
        let (row, column) = frame.cursor.unwrap_or_default();
        self.go_to(history.len() + row, &mut out);
        let unchanged = (self.cursor.1, self.cursor_shown) == (column, frame.cursor.is_some());
        self.shown = rows.split_off(history.len());
        (self.cursor, self.cursor_shown) = ((row, column), frame.cursor.is_some());
        if out.is_empty() && unchanged {
            return Ok(());
        }
        let show = if self.cursor_shown { "\x1b[?25h" } else { "" };
        write(&format!("{BEGIN}{out}\x1b[{}G{show}{END}", column + 1))
    }

    /// Draws on the alternate screen, which stays in use until the next [`Self::draw`].
    pub fn draw_full(&mut self, lines: &[Line]) -> io::Result<()> {
        let (mut out, size) = (String::new(), super::size());
        let old = match self.full.take() {
            Some((old, drawn_for)) if drawn_for == size => old,
            Some(_) => Vec::new(),
            None => {
                out += "\x1b[?1049h";
                Vec::new()
            }
        };
        let blank = Line::default();
        let rows = (0..size.1).map(|place| self.encode(lines.get(place).unwrap_or(&blank), size.0));
        let rows: Vec<_> = rows.collect();
        for (place, row) in rows.iter().enumerate().filter(|(at, row)| old.get(*at) != Some(row)) {
            write!(out, "\x1b[{}H\x1b[2K{}", place + 1, row.bytes).ok();
        }
        self.full = Some((rows, size));
        if out.is_empty() { Ok(()) } else { write(&format!("{BEGIN}{out}{END}")) }
    }

    /// Takes the frame away, and leaves the cursor under the scrollback.
    pub fn withdraw(&mut self) -> io::Result<()> {
        self.draw(&[], &Frame::default())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.withdraw()?;
        write("\x1b[H\x1b[2J")
    }

    pub fn ring(&self) -> io::Result<()> {
        write("\x07")
    }

    /// Rings, and asks the terminal for a desktop notification in the form that it knows.
    pub fn notify(&self, text: &str) -> io::Result<()> {
        let term = std::env::var("TERM").unwrap_or_default();
        let is_rxvt_like = term.starts_with("rxvt") || std::env::var_os("VTE_VERSION").is_some();
        let form = if is_rxvt_like { "777;notify;dsh" } else { "9" };
        write(&format!("\x1b]{form};{}\x1b\\\x07", one_line(&printable(text)).replace(';', ",")))
    }

    /// `None` gives the window its own title back.
    pub fn entitle(&mut self, title: Option<String>) -> io::Result<()> {
        let set = |text: &str| format!("\x1b]2;{}\x1b\\", one_line(&printable(text)));
        let codes = match (&self.title, &title) {
            (old, new) if old == new => return Ok(()),
            (None, Some(new)) => format!("\x1b[22;2t{}", set(new)),
            (_, Some(new)) => set(new),
            // The title is emptied first, for a terminal that keeps no stack of titles.
            (_, None) => format!("{}\x1b[23;2t", set("")),
        };
        self.title = title;
        write(&codes)
    }

    /// Offers text to the terminal's clipboard, which works over SSH too.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        write(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&*printable(text))))
    }

    /// A terminal that is made narrower folds each row that no longer fits.
    fn erase_reflowed(&mut self, out: &mut String) {
        let ((row, column), width) = (self.cursor, self.size.0);
        let above = self.shown.drain(..).take(row).map(|row| row.width.div_ceil(width).max(1));
        self.cursor = (above.sum::<usize>() + column / width, 0);
        self.go_to(0, out);
        *out += ERASE_DOWN;
    }

    /// The cursor goes down by line feeds, since those scroll the screen at its bottom.
    fn go_to(&mut self, row: usize, out: &mut String) {
        let from = std::mem::replace(&mut self.cursor.0, row);
        if row < from {
            write!(out, "\x1b[{}A", from - row).ok();
        } else {
            out.extend(std::iter::repeat_n('\n', row - from));
        }
    }

    /// All text passes here, and so through [`fit`], which leaves nothing that a terminal would act on.
    fn encode(&self, line: &Line, width: usize) -> Row {
        let (line, mut bytes) = (fit(line, width), String::new());
        for span in &line.spans {
            let style = Style { fg: span.style.fg.filter(|_| self.colour), ..span.style };
            write!(bytes, "{}", style.into_crossterm().apply(&span.content)).ok();
        }
        Row { bytes, width: line.width() }
    }
}
