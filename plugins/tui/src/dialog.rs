//! Menus, pickers and fields, one at a time, in or above the editor's place.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    time::Duration,
};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;
use tokio::{sync::oneshot, time::Instant};
use unicode_width::UnicodeWidthStr;

use crate::{
    editor::Editor,
    terminal::{Frame, backs_out, control, typed},
    text::{Lines, Pen, line, marked, span, theme::*, wrap},
};

/// A dialog that the user did not open takes no key until it has been on the screen this long with none pressed.
const QUIET: Duration = Duration::from_millis(500);
const PICKER_ROWS: usize = 10;
const LABEL_COLUMN: usize = 38;

pub struct Choice {
    pub label: String,
    pub detail: String,
    /// In place of its number.
    pub key: Option<char>,
}

impl Choice {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), key: None }
    }

    pub fn keyed(key: char, label: impl Into<String>) -> Self {
        Self { key: Some(key), ..Self::new(label, "") }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One key chooses.
    Menu,
    /// Keys tick, and Enter ends it.
    Checklist,
    /// Typing narrows the list.
    Picker,
    Field,
}

type Preamble = Box<dyn FnOnce(&mut Pen) -> Lines + Send>;

pub struct Dialog {
    kind: Kind,
    title: String,
    choices: Vec<Choice>,
    /// Among those that are listed. A menu starts with none, so that a stray Enter chooses nothing.
    selected: Option<usize>,
    is_masked: bool,
    is_unasked: bool,
    preamble: Option<Preamble>,
}

#[derive(Default)]
pub struct Answer {
    pub chosen: Vec<usize>,
    pub typed: String,
}

impl Dialog {
    fn new(kind: Kind, title: impl Into<String>, choices: Vec<Choice>) -> Self {
        let (is_masked, is_unasked) = (false, false);
        Self {
            kind,
            title: title.into(),
            choices,
            selected: None,
            is_masked,
            is_unasked,
            preamble: None,
        }
    }

    pub fn menu(title: impl Into<String>, choices: Vec<Choice>) -> Self {
        Self::new(Kind::Menu, title, choices)
    }

    pub fn checklist(title: impl Into<String>, choices: Vec<Choice>) -> Self {
        Self::new(Kind::Checklist, title, choices)
    }

    pub fn picker(title: impl Into<String>, choices: Vec<Choice>, selected: Option<usize>) -> Self {
        Self { selected: selected.or(Some(0)), ..Self::new(Kind::Picker, title, choices) }
    }

    pub fn field(title: impl Into<String>, is_masked: bool) -> Self {
        Self { is_masked, ..Self::new(Kind::Field, title, Vec::new()) }
    }

    /// The user did not open it, so keys that were meant for the editor must not answer it.
    pub fn unasked(self) -> Self {
        Self { is_unasked: true, ..self }
    }

    /// Printed whole in the scrollback when the dialog is first shown.
    pub fn after(self, preamble: impl FnOnce(&mut Pen) -> Lines + Send + 'static) -> Self {
        Self { preamble: Some(Box::new(preamble)), ..self }
    }
}

struct Open {
    dialog: Dialog,
    reply: oneshot::Sender<Answer>,
    field: Editor,
    ticked: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Dialogs {
    /// The first is shown.
    queue: VecDeque<Open>,
    /// When the first may take keys, once it is on the screen.
    ready_at: Option<Instant>,
    /// The user has come over from an editor that holds a draft.
    is_entered: bool,
}

/// The places to list so that `selected` is among them.
pub fn window(selected: usize, all: usize, most: usize) -> Range<usize> {
    let first = selected.saturating_sub(most / 2).min(all.saturating_sub(most));
    first..all.min(first + most)
}

impl Dialogs {
    pub fn open(&mut self, dialog: Dialog, reply: oneshot::Sender<Answer>) {
        let mut field = Editor::default();
        field.is_masked = dialog.is_masked;
        let place = if dialog.is_unasked { self.queue.len() } else { 0 };
        self.queue.insert(place, Open { dialog, reply, field, ticked: BTreeSet::new() });
        if place == 0 {
            self.hide();
        }
    }

    /// The first is not on the screen, and starts afresh when it is.
    pub fn hide(&mut self) {
        (self.ready_at, self.is_entered) = (None, false);
    }

    /// Call it before a frame. The first time that a dialog is shown, it gives its preamble.
    pub fn show(&mut self) -> Option<Preamble> {
        if self.queue.front().is_some_and(|open| open.reply.is_closed()) {
            self.hide();
        }
        self.queue.retain(|open| !open.reply.is_closed());
        self.queue.front_mut()?.dialog.preamble.take()
    }

    /// Call it after a frame.
    pub fn shown(&mut self) {
        if !self.queue.is_empty() {
            self.ready_at.get_or_insert(Instant::now() + QUIET);
        }
    }

    pub fn is_open(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether nothing has been typed into it.
    pub fn is_blank(&self) -> bool {
        self.queue.front().is_none_or(|open| open.field.is_empty())
    }

    /// Whether the editor is shown under it.
    pub fn is_unasked(&self) -> bool {
        self.queue.front().is_some_and(|open| open.dialog.is_unasked)
    }

    /// When a frame is due because the first becomes ready.
    pub fn ready_at(&self) -> Option<Instant> {
        self.ready_at.filter(|_| self.is_unasked())
    }

    /// Whether keys go to it rather than to the editor.
    pub fn has_keys(&self, has_draft: bool) -> bool {
        let is_ready = self.ready_at.is_some_and(|at| at <= Instant::now());
        self.is_open() && (!self.is_unasked() || self.is_entered || (is_ready && !has_draft))
    }

    /// A key went to the editor, and the next may be meant for it too.
    pub fn postpone(&mut self) {
        self.ready_at = self.ready_at.map(|_| Instant::now() + QUIET);
        self.is_entered = false;
    }

    /// Tab, from an editor that holds a draft.
    pub fn enter(&mut self) {
        self.is_entered = self.ready_at.is_some_and(|at| at <= Instant::now());
    }

    /// Returns whether it had a use for the text.
    pub fn paste(&mut self, text: &str) -> bool {
        let open = self
            .queue
            .front_mut()
            .filter(|it| matches!(it.dialog.kind, Kind::Field | Kind::Picker));
        open.map(|open| open.field.paste(text.trim())).is_some()
    }

    /// Returns false for a key that is the editor's after all.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let Some(open) = self.queue.front_mut() else { return false };
        let answer = match open.key(key) {
            _ if backs_out(&key) => None,
            Taken::No => return !open.dialog.is_unasked,
            Taken::Yes => return true,
            Taken::Done(answer) => Some(answer),
        };
        if let Some((open, answer)) = self.queue.pop_front().zip(answer) {
            open.reply.send(answer).ok();
        }
        self.hide();
        true
    }

    pub fn frame(&mut self, has_keys: bool, width: usize, most: usize) -> Frame {
        self.queue.front_mut().map(|open| open.frame(has_keys, width, most)).unwrap_or_default()
    }
}

enum Taken {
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

    fn key(&mut self, key: KeyEvent) -> Taken {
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

    fn frame(&mut self, has_keys: bool, width: usize, most: usize) -> Frame {
        let kind = self.dialog.kind;
        let mut frame =
            Frame { lines: marked(span("", BOLD), &self.dialog.title, BOLD, width), cursor: None };
        frame.lines.truncate((most / 2).max(1));
        if matches!(kind, Kind::Field | Kind::Picker) {
            let placeholder = if kind == Kind::Picker { "type to filter" } else { "" };
            let mut field = self.field.frame(CHOSEN, placeholder, width, (most / 3).max(1));
            if kind == Kind::Picker {
                // The mark is the selected choice's.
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
