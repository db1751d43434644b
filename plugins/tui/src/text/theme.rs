//! The styles. They use the terminal's own palette and no background, so they suit light and dark
//! alike without asking it. No colour carries a meaning that a mark or a word does not.

use ratatui::style::{Color, Modifier, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
pub const THOUGHT: Style = DIM.add_modifier(Modifier::ITALIC);
pub const CURSOR: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);
pub const CHOSEN: Style = BOLD.fg(Color::Cyan);
pub const MODE: Style = PLAIN.fg(Color::Magenta);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const BAD: Style = PLAIN.fg(Color::Red);
/// For marks only: yellow text is hard to read on white.
pub const CAUTION: Style = BOLD.fg(Color::Yellow);
