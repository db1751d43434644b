//! A dialog that is open: what each key does to it, and how it is drawn.

use std::collections::BTreeSet;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;
use tokio::sync::oneshot;
use unicode_width::UnicodeWidthStr;

use super::{Answer, Choice, Dialog, Kind, window};
use crate::{
    editor::Editor,
    terminal::{Frame, control, typed},
    text::{Lines, line, paragraphs, span, theme::*, wrap},
};

const PICKER_ROWS: usize = 10;
const LABEL_COLUMN: usize = 38;

pub(super) struct Open {
    pub dialog: Dialog,
    pub reply: oneshot::Sender<Answer>,
    pub field: Editor,
    pub ticked: BTreeSet<usize>,
}

/// Whether the dialog had a use for a key.
pub(super) enum Taken {
    No,
    Yes,
    Done(Answer),
}

impl Open {
    /// The places of the choices that hold every word of the filter.
    fn listed(&self) -> Vec<usize> {
        let filter = self.field.text().to_lowercase();
        let holds = |choice: &Choice| {
            let text = format!("{} {}", choice.label, choice.detail).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        let choices = self.dialog.choices.iter().enumerate();
        choices.filter(|(_, it)| filter.is_empty() || holds(it)).map(|(place, _)| place).collect()
    }

    fn key_of(&self, place: usize) -> Option<char> {
        self.dialog.choices[place].key.or(char::from_digit(place as u32 + 1, 10))
    }

    pub fn key(&mut self, key: KeyEvent) -> Taken {
        let (kind, listed) = (self.dialog.kind, self.listed());
        if kind == Kind::Field {
            let is_done = !self.field.key(key) && key.code == KeyCode::Enter;
            return match self.field.text().trim() {
                typed if is_done && !typed.is_empty() => {
                    Taken::Done(Answer { typed: typed.into(), ..Answer::default() })
                }
                _ => Taken::Yes,
            };
        }
        let (selected, last) = (self.dialog.selected, listed.len().saturating_sub(1));
        let current = selected.and_then(|at| listed.get(at)).copied();
        let pressed = typed(&key).filter(|_| kind != Kind::Picker);
        let named =
            listed.iter().copied().find(|at| pressed.is_some() && self.key_of(*at) == pressed);
        let done = |chosen| Taken::Done(Answer { chosen, ..Answer::default() });
        self.dialog.selected = Some(match (key.code, control(&key)) {
            (KeyCode::Up, _) | (_, Some('p')) => {
                selected.and_then(|at| at.checked_sub(1)).unwrap_or(last)
            }
            (KeyCode::Down, _) | (_, Some('n')) => {
                selected.filter(|at| *at < last).map_or(0, |at| at + 1)
            }
            (KeyCode::PageUp, _) => selected.unwrap_or(0).saturating_sub(PICKER_ROWS),
            (KeyCode::PageDown, _) => last.min(selected.unwrap_or(0) + PICKER_ROWS),
            (KeyCode::Enter, _) if !self.ticked.is_empty() => {
                return done(self.ticked.iter().copied().collect());
            }
            (KeyCode::Enter, _) => return current.map_or(Taken::Yes, |place| done(vec![place])),
            _ if kind == Kind::Picker => {
                self.field.key(key);
                0
            }
            _ => {
                match named.or(current.filter(|_| pressed == Some(' ') && kind == Kind::Checklist))
                {
                    None => return Taken::No,
                    Some(place) if kind == Kind::Menu => return done(vec![place]),
                    Some(place) => {
                        if !self.ticked.remove(&place) {
                            self.ticked.insert(place);
                        }
                        place
                    }
                }
            }
        });
        Taken::Yes
    }

    pub fn frame(&mut self, has_keys: bool, width: usize, most: usize) -> Frame {
        let kind = self.dialog.kind;
        let mut frame = Frame { lines: paragraphs(&self.dialog.title, BOLD, width), cursor: None };
        frame.lines.truncate((most / 2).max(1));
        if matches!(kind, Kind::Field | Kind::Picker) {
            let placeholder = if kind == Kind::Picker { "type to filter" } else { "" };
            let mut field = self.field.frame(CHOSEN, placeholder, width, (most / 3).max(1));
            if kind == Kind::Picker {
                // The field has no prompt mark, as that mark shows the selected choice.
                field.lines[0].spans[0] = "  ".into();
            }
            frame.cursor = field.cursor.map(|(row, column)| (row + frame.lines.len(), column));
            frame.lines.extend(field.lines);
        }
        let (listed, selected) = (self.listed(), self.dialog.selected);
        let room = most.saturating_sub(frame.lines.len() + 1).clamp(1, PICKER_ROWS);
        let places = window(selected.unwrap_or(0), listed.len(), room);
        let rows = places.map(|at| self.row(listed[at], has_keys, selected == Some(at)));
        let rows: Lines = rows.collect();
        let wrapped = rows.iter().flat_map(|row| wrap(row, &[], &[span("      ", PLAIN)], width));
        let wrapped: Lines = wrapped.collect();
        frame.lines.extend(if kind != Kind::Picker && wrapped.len() <= room {
            wrapped
        } else {
            rows
        });
        let count = format!("{} of {} · ", selected.unwrap_or(0) + 1, listed.len());
        let count = if listed.len() > room { count.as_str() } else { "" };
        let keys = match kind {
            Kind::Picker if listed.is_empty() => "nothing matches · esc to go back",
            Kind::Picker => "↑↓ and enter to choose · esc to go back",
            Kind::Field if self.dialog.is_unasked => "enter to confirm · esc to stop",
            Kind::Field => "enter to confirm · esc to go back",
            Kind::Menu => "press a key, or ↑↓ and enter · esc to stop",
            Kind::Checklist => "a key or space ticks · enter to confirm · esc to stop",
        };
        frame.lines.extend(has_keys.then(|| line(format!("  {count}{keys}"), DIM)));
        frame
    }

    fn row(&self, place: usize, has_keys: bool, is_selected: bool) -> Line<'static> {
        let (Choice { label, detail, .. }, kind) = (&self.dialog.choices[place], self.dialog.kind);
        let (key_style, style) = match (has_keys, is_selected) {
            (false, _) => (DIM, DIM),
            (true, true) => (CHOSEN, CHOSEN),
            (true, false) => (ACCENT, PLAIN),
        };
        let mut row = line(if is_selected { "› " } else { "  " }, style);
        if kind != Kind::Picker {
            row.push_span(span(format!("{}  ", self.key_of(place).unwrap_or(' ')), key_style));
        }
        if kind == Kind::Checklist {
            row.push_span(span(if self.ticked.contains(&place) { "[x] " } else { "[ ] " }, style));
        }
        row.push_span(span(label, style));
        if kind == Kind::Picker && !detail.is_empty() {
            let widths = self.dialog.choices.iter().map(|it| it.label.width());
            let column = widths.max().unwrap_or(0).min(LABEL_COLUMN);
            row.push_span(" ".repeat(column.saturating_sub(label.width())));
        }
        row.spans.extend((!detail.is_empty()).then(|| span(format!("  {detail}"), DIM)));
        row
    }
}
