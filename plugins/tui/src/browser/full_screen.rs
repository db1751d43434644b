//! The whole screen, for a task that draws it and waits for keys in turn.

use crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::text::Line;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    editor::Editor,
    terminal::{self, backs_out, control},
    text::{Lines, line, pad, span, theme::*},
    ui::{Redraw, Ui},
};

pub struct FullScreen {
    inputs: UnboundedReceiver<Event>,
    /// It is dropped after `inputs`, so that the redraw finds that channel closed.
    ui: Redraw,
}

/// A title bar, with `right` at its end.
pub fn bar(left: &str, right: &str, width: usize) -> Line<'static> {
    let mut bar = pad(&line(format!(" {left}"), PLAIN), width.saturating_sub(right.len() + 2));
    bar.push_span(format!(" {right} "));
    bar.style(CURSOR)
}

impl FullScreen {
    pub fn new(ui: Ui, inputs: UnboundedReceiver<Event>) -> Self {
        Self { inputs, ui: Redraw(ui) }
    }

    pub fn show(&self, lines: Lines) {
        self.ui.0.with(|app| app.full = app.full.take().map(|(inputs, _)| (inputs, lines)));
    }

    async fn input(&mut self) -> Event {
        self.inputs.recv().await.unwrap_or(Event::Key(KeyCode::Esc.into()))
    }

    /// Returns `None` if the screen has to be drawn again, as after a resize.
    pub async fn key(&mut self) -> Option<KeyEvent> {
        self.input().await.as_key_event()
    }

    /// Reads a line that the user types in the last row.
    pub async fn read(&mut self, label: &str) -> Option<String> {
        let mut field = Editor::default();
        loop {
            let (before, whole) = (field.before_cursor().0, field.text());
            let after = whole.get(before.len()..).unwrap_or_default();
            let typed = [
                span(format!("{label}: "), BOLD),
                span(before, PLAIN),
                span("▏", ACCENT),
                span(after, PLAIN),
            ];
            self.ui.0.with(|app| {
                if let Some(last) = app.full.as_mut().and_then(|(_, lines)| lines.last_mut()) {
                    *last = typed.into_iter().collect();
                }
            });
            match self.input().await {
                Event::Key(key) if backs_out(&key) => return None,
                Event::Key(key) if key.code == KeyCode::Enter => {
                    return Some(whole).filter(|it| !it.is_empty());
                }
                Event::Key(key) => drop(field.key(key)),
                Event::Paste(text) => field.insert(text.lines().next().unwrap_or_default()),
                _ => {}
            }
        }
    }

    /// Scrolls through the lines that `make` gives for a width. Returns the key, `y` or `o`, that took up the `offer`.
    pub async fn page(
        &mut self,
        title: &str,
        from_end: bool,
        offer: Option<&str>,
        make: impl Fn(usize) -> Lines,
    ) -> Option<char> {
        let (mut made, mut top) = ((0, Vec::new()), if from_end { usize::MAX } else { 0 });
        let (mut sought, mut is_missing) = (String::new(), false);
        loop {
            let (width, height) = terminal::size();
            if made.0 != width {
                made = (width, make(width));
            }
            let (lines, room) = (&made.1, height.saturating_sub(2).max(1));
            let holds = |line: &Line, sought: &str| {
                !sought.is_empty() && line.to_string().to_lowercase().contains(sought)
            };
            top = top.min(lines.len().saturating_sub(room));
            let place = format!("{} of {}", lines.len().min(top + room), lines.len());
            let mut shown = vec![bar(title, &place, width)];
            let visible = lines.iter().skip(top).take(room);
            shown.extend(
                visible.map(
                    |it| if holds(it, &sought) { it.clone().style(CURSOR) } else { it.clone() },
                ),
            );
            shown.resize(room + 1, Line::default());
            shown.push(match offer {
                _ if std::mem::take(&mut is_missing) => line("No more matches", BOLD),
                Some(offer) => line(format!("{offer} · ↑↓ scroll · q goes back"), BOLD),
                None => line("↑↓ space b scroll · g G ends · / search · n next · q back", DIM),
            });
            self.show(shown);
            let Some(key) = self.key().await else { continue };
            top = match key.code {
                _ if backs_out(&key) || control(&key) == Some('o') => return None,
                KeyCode::Char(key @ ('y' | 'o')) if offer.is_some() => return Some(key),
                KeyCode::Char('n') if offer.is_some() => return None,
                KeyCode::Char('q') | KeyCode::Backspace => return None,
                KeyCode::Up | KeyCode::Char('k') => top.saturating_sub(1),
                KeyCode::Down | KeyCode::Char('j') | KeyCode::Enter => top + 1,
                KeyCode::PageUp | KeyCode::Char('b') => top.saturating_sub(room),
                KeyCode::PageDown | KeyCode::Char(' ') => top + room,
                KeyCode::Home | KeyCode::Char('g') => 0,
                KeyCode::End | KeyCode::Char('G') => usize::MAX,
                KeyCode::Char(key @ ('/' | 'n')) => {
                    if key == '/' {
                        sought = self.read("Search").await.unwrap_or_default().to_lowercase();
                    }
                    let mut onwards = (top + usize::from(key == 'n')..lines.len()).chain(0..top);
                    let found = onwards.find(|at| holds(&lines[*at], &sought));
                    is_missing = found.is_none() && !sought.is_empty();
                    found.unwrap_or(top)
                }
                _ => top,
            };
        }
    }
}
