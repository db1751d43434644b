//! What plugins add to the conversation: their drawings in each place, their cues, and their keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dsh_actors::{Cue, KeyBinding, PanelPlace, PanelView, Styled, Tint, seams::Delivery};
use dsh_events::SessionId;
use ratatui::{
    style::{Color, Modifier},
    text::Line,
};
use tokio::sync::mpsc;

use super::App;
use crate::{
    terminal::{control, typed},
    text::{Lines, count, fit, line, span, theme::*},
};

const PANEL_ROWS: usize = 5;
const FOCUSED_ROWS: usize = 100;
/// Keys that a slow plugin has not taken beyond this many are dropped.
const WAITING_KEYS: usize = 64;

/// The first `most` lines of a drawing, each after `lead`.
fn drawn(panel: &PanelView, lead: &str, most: usize) -> Lines {
    let plain = [Styled { text: panel.text.clone(), ..Styled::default() }];
    let runs = if panel.spans.is_empty() { &plain[..] } else { &panel.spans[..] };
    let mut lines = vec![line(lead, DIM); panel.text.lines().take(most).count()];
    let mut row = 0;
    for Styled { text, color, bold } in runs {
        let style = match color {
            None => PLAIN,
            Some(Tint::Gray) => DIM,
            Some(Tint::Red) => BAD,
            Some(Tint::Green) => GOOD,
            Some(Tint::Cyan) => ACCENT,
            Some(Tint::Magenta) => MODE,
            Some(Tint::Yellow) => PLAIN.fg(Color::Yellow),
            Some(Tint::Blue) => PLAIN.fg(Color::Blue),
        };
        let style = if *bold { style.add_modifier(Modifier::BOLD) } else { style };
        for (place, part) in text.split('\n').enumerate() {
            row += usize::from(place > 0);
            let Some(current) = lines.get_mut(row) else { return lines };
            current.push_span(span(part.trim_end_matches('\r'), style));
        }
    }
    lines
}

impl App {
    pub fn set_panels(&mut self, session: &SessionId, panels: Vec<PanelView>) {
        if self.shows(session) {
            self.panels = panels;
            let label = self.words_in(PanelPlace::Thinking).map(String::from);
            self.transcript.pen.thinking_label = label;
        }
    }

    fn placed(&self, place: PanelPlace) -> impl Iterator<Item = &PanelView> {
        let is_blank = move |panel: &PanelView| place != PanelPlace::Panel && panel.text.is_empty();
        self.panels.iter().filter(move |panel| panel.place == place && !is_blank(panel))
    }

    /// The text of the first plugin that draws in this place. It is never empty.
    pub(super) fn words_in(&self, place: PanelPlace) -> Option<&str> {
        self.placed(place).next().map(|panel| panel.text.as_str())
    }

    /// Each line has a mark before it, so that none can pass for the interface's own.
    pub(super) fn lines_in(&self, place: PanelPlace, most: usize) -> Lines {
        self.placed(place).flat_map(|panel| drawn(panel, "┆ ", most)).take(most).collect()
    }

    pub(super) fn label_border(&self, rule: &mut Line<'static>) {
        let Some(panel) = self.placed(PanelPlace::Border).next() else { return };
        let Some(label) = drawn(panel, "── ", 1).pop() else { return };
        let mut label = fit(&label, rule.width().saturating_sub(1));
        let rest = "─".repeat(rule.width().saturating_sub(label.width() + 1));
        label.push_span(span(format!(" {rest}"), DIM));
        *rule = label;
    }

    pub(super) fn panels(&self) -> Lines {
        let (focused, mut lines) = (self.focused(), Vec::new());
        for panel in self.placed(PanelPlace::Panel) {
            let most = if focused == Some(&*panel.id) { FOCUSED_ROWS } else { PANEL_ROWS };
            lines.push(line(&panel.title, MODE));
            lines.extend(drawn(panel, "  ", most));
            let hidden = panel.text.lines().count().saturating_sub(most);
            let more = (hidden > 0).then(|| format!("… {} (/panels)", count(hidden, "more line")));
            let rest = more.into_iter().chain(panel.control_lines());
            lines.extend(rest.map(|text| line(format!("  {text}"), DIM)));
        }
        let plugin = focused.and_then(|id| id.split('/').next());
        lines.extend(plugin.map(|name| line(format!("{name} has the keys · esc to leave"), MODE)));
        lines
    }

    pub(super) fn status_items(&self) -> Lines {
        let mut row = Line::default();
        for item in self.placed(PanelPlace::Status) {
            let lead = if row.spans.is_empty() { "  " } else { " · " };
            row.extend(drawn(item, lead, 1).into_iter().flat_map(|it| it.spans));
        }
        Vec::from_iter((!row.spans.is_empty()).then(|| row.style(DIM)))
    }

    pub fn obey(&mut self, session: &SessionId, cue: Cue) {
        match cue {
            _ if !self.shows(session) => {}
            Cue::Draft { text } => self.give_back(vec![text]),
            Cue::Focus { panel } => {
                self.release_focus();
                let (keys, pressed) = mpsc::channel(WAITING_KEYS);
                self.focus = Some((panel.clone(), keys));
                self.driver.spawn(|it| it.pass_keys(panel, pressed));
            }
            Cue::NewSession { text } => self.driver.spawn(|it| it.start_with(text)),
            Cue::Quit => {
                let session = self.session.clone();
                self.driver.spawn(|it| it.quit_when_idle(session));
            }
        }
    }

    fn focused(&self) -> Option<&str> {
        self.focus.as_ref().filter(|(_, keys)| !keys.is_closed()).map(|(id, _)| id.as_str())
    }

    /// While this holds, the next key is meant for something else, and must not answer an approval.
    pub(super) fn is_typing(&self) -> bool {
        !self.editor.is_empty() || self.focused().is_some()
    }

    pub(super) fn release_focus(&mut self) {
        if let Some((_, keys)) = self.focus.take() {
            keys.try_send("escape".into()).ok();
        }
    }

    /// Returns whether a panel has the focus, and so has had the key.
    pub(super) fn panel_key(&mut self, key: &KeyEvent) -> bool {
        if self.focused().is_none() {
            return false;
        }
        if key.code == KeyCode::Tab && self.dialogs.is_unasked() {
            self.release_focus();
            return false;
        }
        if key.code == KeyCode::Esc || control(key) == Some('c') {
            self.release_focus();
            return true;
        }
        let name: Option<String> = match key.code {
            KeyCode::Up => Some("up".into()),
            KeyCode::Down => Some("down".into()),
            KeyCode::Left => Some("left".into()),
            KeyCode::Right => Some("right".into()),
            KeyCode::Enter => Some("enter".into()),
            KeyCode::Backspace => Some("backspace".into()),
            _ => typed(key).map(String::from),
        };
        if let Some(((_, keys), name)) = self.focus.as_ref().zip(name) {
            keys.try_send(name).ok();
        }
        true
    }

    /// Returns whether a plugin has a command on this key.
    pub(super) fn run_bound(&self, key: &KeyEvent) -> bool {
        let name = match (key.code, key.modifiers) {
            (KeyCode::F(number), KeyModifiers::NONE) => format!("f{number}"),
            (KeyCode::Char(letter), KeyModifiers::ALT) => format!("alt+{letter}"),
            _ => return false,
        };
        let bindings = self.driver.scope.registered::<KeyBinding>();
        let Some(bound) = bindings.iter().find(|binding| binding.key == name) else { return false };
        let text = format!("/{}", bound.command);
        self.driver.spawn(|it| it.submit(text, Delivery::Steer));
        true
    }
}
