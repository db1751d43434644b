//! What plugins add to the conversation: panels, status items and keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dsh_actors::{KeyBinding, PanelPlace, PanelView, seams::Delivery};

use super::App;
use crate::text::{Lines, count, line, theme::*};

const PANEL_ROWS: usize = 5;

impl App {
    fn placed(&self, place: PanelPlace) -> impl Iterator<Item = &PanelView> {
        self.panels.iter().filter(move |panel| panel.place == place)
    }

    pub(super) fn panels(&self) -> Lines {
        let mut lines = Vec::new();
        for panel in self.placed(PanelPlace::Panel) {
            lines.push(line(&panel.title, MODE));
            let rows = panel.text.lines().take(PANEL_ROWS);
            lines.extend(rows.map(|text| line(format!("  {text}"), PLAIN)));
            let hidden = panel.text.lines().count().saturating_sub(PANEL_ROWS);
            let more = (hidden > 0).then(|| format!("… {} (/panels)", count(hidden, "more line")));
            let rest = more.into_iter().chain(panel.control_lines());
            lines.extend(rest.map(|text| line(format!("  {text}"), DIM)));
        }
        lines
    }

    pub(super) fn status_items(&self) -> Lines {
        let items: Vec<_> =
            self.placed(PanelPlace::Status).map(|item| item.text.as_str()).collect();
        Vec::from_iter((!items.is_empty()).then(|| line(format!("  {}", items.join(" · ")), DIM)))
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
