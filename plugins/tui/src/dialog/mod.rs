//! Menus, pickers and fields, one at a time, in or above the editor's place.

mod open;

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    time::Duration,
};

use crossterm::event::KeyEvent;
use tokio::{sync::oneshot, time::Instant};

use self::open::{Open, Taken};
use crate::{
    editor::Editor,
    terminal::{Frame, backs_out},
    text::{Lines, Pen},
};

/// A dialog that the user did not open takes no key until it has been on the screen this long with none pressed.
const QUIET: Duration = Duration::from_millis(500);

pub struct Choice {
    pub label: String,
    pub detail: String,
    /// The key that chooses it, if that is not its number.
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
    /// A place among the listed choices. A menu starts with none, so a stray Enter chooses nothing.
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

    /// The preamble is printed whole in the scrollback when the dialog is first shown.
    pub fn after(self, preamble: impl FnOnce(&mut Pen) -> Lines + Send + 'static) -> Self {
        Self { preamble: Some(Box::new(preamble)), ..self }
    }
}

#[derive(Default)]
pub struct Dialogs {
    /// Only the first dialog is shown.
    queue: VecDeque<Open>,
    /// When the first dialog may take keys. It is set once that is on the screen.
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

    /// Notes that the first dialog is off the screen, so its quiet time starts afresh later.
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

    /// Call it after a frame, to start the quiet time of a dialog that has just appeared.
    pub fn shown(&mut self) {
        if !self.queue.is_empty() {
            self.ready_at.get_or_insert(Instant::now() + QUIET);
        }
    }

    pub fn is_open(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether nothing has been typed into the first dialog.
    pub fn is_blank(&self) -> bool {
        self.queue.front().is_none_or(|open| open.field.is_empty())
    }

    /// Whether the first dialog came unasked, in which case the editor stays under it.
    pub fn is_unasked(&self) -> bool {
        self.queue.front().is_some_and(|open| open.dialog.is_unasked)
    }

    /// When a frame is due because the first dialog begins to take keys.
    pub fn ready_at(&self) -> Option<Instant> {
        self.ready_at.filter(|_| self.is_unasked())
    }

    /// Whether keys go to the first dialog rather than to the editor.
    pub fn has_keys(&self, has_draft: bool) -> bool {
        let is_ready = self.ready_at.is_some_and(|at| at <= Instant::now());
        self.is_open() && (!self.is_unasked() || self.is_entered || (is_ready && !has_draft))
    }

    /// A key went to the editor, and the next may be meant for it too.
    pub fn postpone(&mut self) {
        self.ready_at = self.ready_at.map(|_| Instant::now() + QUIET);
        self.is_entered = false;
    }

    /// Gives the dialog the keys when the user presses Tab in an editor that holds a draft.
    pub fn enter(&mut self) {
        self.is_entered = self.ready_at.is_some_and(|at| at <= Instant::now());
    }

    /// Returns whether the first dialog had a use for the text.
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
