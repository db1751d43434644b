//! The text that the user is writing.
//!
//! `TextArea` does the editing. It is laid out here, as its own widget paints a cursor, and an input
//! method needs the terminal's.

pub mod completion;
pub mod history;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dsh_actors::DraftText;
use dsh_projections::printable;
use ratatui::{style::Style, text::Line};
use ratatui_textarea::{CursorMove, DataCursor, TextArea};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::{
    terminal::{Frame, control},
    text::{count, span, theme::*},
};

/// A longer paste stands in the text as a label.
const PASTE_LINES: usize = 10;
const PASTE_BYTES: usize = 1500;
const PROMPT_WIDTH: usize = 2;

#[derive(Default)]
pub struct Editor {
    area: TextArea<'static>,
    /// Each label, and what it stands for.
    pastes: Vec<(String, String)>,
    /// The width of the last frame, by which Up and Down know where the rows break.
    width: usize,
    pub is_masked: bool,
}

/// A row of the screen.
struct Row {
    line: usize,
    /// Each character as it is shown, with its place in the line.
    cells: Vec<(usize, String)>,
    end: usize,
}

impl Row {
    fn width_before(&self, place: usize) -> usize {
        self.cells.iter().filter(|cell| cell.0 < place).map(|cell| cell.1.width()).sum()
    }
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// The text, with each long paste in the place of its label.
    pub fn text(&self) -> String {
        let text = self.area.lines().join("\n");
        self.pastes.iter().fold(text, |text, (label, pasted)| text.replacen(label, pasted, 1))
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.set("");
        text
    }

    pub fn set(&mut self, text: &str) {
        (self.area, self.pastes) = Default::default();
        match text.len() > 20 * PASTE_BYTES {
            true => self.paste(text),
            false => self.insert(text),
        }
    }

    /// The text as it is shown, with the label of each long paste.
    pub fn draft(&self) -> DraftText {
        let (DataCursor(row, column), lines) = (self.area.cursor(), self.area.lines());
        let above: usize = lines[..row].iter().map(|line| line.chars().count() + 1).sum();
        DraftText {
            text: lines.join("\n"),
            cursor: (above + column).try_into().unwrap_or(u32::MAX),
        }
    }

    /// The labels of pastes that are still in the text go on standing for them.
    pub fn put(&mut self, DraftText { text, cursor }: &DraftText) {
        let cut = text.char_indices().nth(*cursor as usize).map_or(text.len(), |(at, _)| at);
        self.area = TextArea::default();
        self.insert(&text[..cut]);
        let DataCursor(row, column) = self.area.cursor();
        self.insert(&text[cut..]);
        self.jump(row, column);
    }

    fn jump(&mut self, line: usize, place: usize) {
        let short = |number: usize| number.try_into().unwrap_or(u16::MAX);
        self.area.move_cursor(CursorMove::Jump(short(line), short(place)));
    }

    pub fn insert(&mut self, text: &str) {
        self.area.insert_str(text);
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().count();
        if self.is_masked || (lines <= PASTE_LINES && text.len() <= PASTE_BYTES) {
            return self.insert(&text);
        }
        let label = format!("[paste {}: {}]", self.pastes.len() + 1, count(lines, "line"));
        self.insert(&label);
        self.pastes.push((label, text));
    }

    /// The cursor's line up to the cursor, and whether that is the first line.
    pub fn before_cursor(&self) -> (&str, bool) {
        let DataCursor(row, column) = self.area.cursor();
        let line = &self.area.lines()[row];
        (&line[..line.char_indices().nth(column).map_or(line.len(), |(at, _)| at)], row == 0)
    }

    /// Takes out this many characters before the cursor.
    pub fn erase(&mut self, characters: usize) {
        for _ in 0..characters {
            self.area.delete_char();
        }
    }

    /// Whether the key breaks the line, where Enter alone would send it.
    fn breaks_line(&mut self, key: &KeyEvent) -> bool {
        let is_escaped = key.code == KeyCode::Enter && self.before_cursor().0.ends_with('\\');
        self.erase(is_escaped.into());
        is_escaped
            || control(key) == Some('j')
            || key.code == KeyCode::Enter
                && key.modifiers.intersects(KeyModifiers::SHIFT | KeyModifiers::ALT)
    }

    /// Returns false for what it leaves to its owner: Enter, and Up or Down past its edge.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        if self.breaks_line(&key) {
            self.area.insert_newline();
            return true;
        }
        let before = self.before_cursor().0;
        match (key.code, control(&key)) {
            (KeyCode::Enter, _) => return false,
            (KeyCode::Up, _) | (_, Some('p')) => return self.step(-1),
            (KeyCode::Down, _) | (_, Some('n')) => return self.step(1),
            (KeyCode::Backspace, _) if key.modifiers.is_empty() => {
                let label =
                    self.pastes.iter().map(|it| it.0.as_str()).find(|it| before.ends_with(it));
                let last = label.or(before.graphemes(true).next_back());
                self.erase(last.map_or(1, |last| last.chars().count()));
            }
            (KeyCode::Left, _) if key.modifiers == KeyModifiers::ALT => {
                self.area.move_cursor(CursorMove::WordBack)
            }
            (KeyCode::Right, _) if key.modifiers == KeyModifiers::ALT => {
                self.area.move_cursor(CursorMove::WordForward)
            }
            (_, Some('u')) => drop(self.area.delete_line_by_head()),
            // Terminals send Ctrl+_ and Ctrl+/ as Ctrl+7.
            (_, Some('_' | '-' | '/' | '7')) => drop(self.area.undo()),
            (KeyCode::PageUp | KeyCode::PageDown, _) | (_, Some('v' | 'x')) => {}
            // With Shift it would start a selection, which is not drawn.
            _ => drop(
                self.area.input(KeyEvent { modifiers: key.modifiers - KeyModifiers::SHIFT, ..key }),
            ),
        }
        true
    }

    /// Moves the cursor by rows of the screen. Returns false at the editor's edge.
    fn step(&mut self, by: isize) -> bool {
        let (rows, (row, column)) = self.layout();
        let Some(target) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else {
            return false;
        };
        let cell =
            target.cells.iter().map(|cell| cell.0).find(|at| target.width_before(*at) >= column);
        let is_wrapped = self.area.lines()[target.line].chars().count() > target.end;
        let place = cell.unwrap_or(target.end.saturating_sub(is_wrapped.into()));
        self.jump(target.line, place);
        true
    }

    /// The rows, and the cursor's row and column.
    fn layout(&self) -> (Vec<Row>, (usize, usize)) {
        let (room, mut rows) = (self.width.saturating_sub(PROMPT_WIDTH + 1).max(2), Vec::new());
        for (line, text) in self.area.lines().iter().enumerate() {
            let (mut cells, mut used, mut place) = (Vec::<(usize, String)>::new(), 0, 0);
            for grapheme in text.graphemes(true) {
                let shown = if self.is_masked {
                    "•".into()
                } else {
                    printable(grapheme).replace('\t', "    ")
                };
                if used + shown.width() > room && !cells.is_empty() {
                    let word = cells.iter().rposition(|cell| cell.1 == " " || cell.1.width() > 1);
                    let carried = cells.split_off(word.map_or(cells.len(), |space| space + 1));
                    let end = carried.first().map_or(place, |cell| cell.0);
                    used = carried.iter().map(|cell| cell.1.width()).sum();
                    rows.push(Row { line, cells: std::mem::replace(&mut cells, carried), end });
                }
                used += shown.width();
                cells.push((place, shown));
                place += grapheme.chars().count();
            }
            rows.push(Row { line, cells, end: place });
        }
        let DataCursor(line, place) = self.area.cursor();
        let holds =
            |row: &Row| row.line == line && row.cells.first().is_none_or(|cell| cell.0 <= place);
        let row = rows.iter().rposition(holds).unwrap_or(0);
        let column = rows[row].width_before(place);
        (rows, (row, column))
    }

    /// Draws at most `most` rows, with the cursor's among them.
    pub fn frame(&mut self, prompt: Style, placeholder: &str, width: usize, most: usize) -> Frame {
        self.width = width;
        let (rows, (row, column)) = self.layout();
        let first = (row + 1).saturating_sub(most.max(1));
        let draw = |(place, row): (usize, &Row)| {
            let text: String = row.cells.iter().map(|cell| cell.1.as_str()).collect();
            let text = if self.is_empty() { span(placeholder, DIM) } else { span(text, PLAIN) };
            Line::from(vec![span(if place == 0 { "› " } else { "  " }, prompt), text])
        };
        let lines = rows.iter().enumerate().skip(first).take(most.max(1)).map(draw).collect();
        Frame { lines, cursor: Some((row - first, column + PROMPT_WIDTH)) }
    }
}
