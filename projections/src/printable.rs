//! Keeps text from models, tools and files from acting on a terminal, or on the layout around it.

use std::borrow::Cow;
use unicode_width::UnicodeWidthChar;

/// Shows each control character as a visible symbol, all but newlines and tabs. So too the marks
/// that reverse the direction of text, with which one command could pass for another.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let symbol = |c: char| {
        char::from_u32(0x2400 + c as u32).filter(|_| c < ' ').unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    text.replace("\r\n", "\n").chars().map(|c| if acts(c) { symbol(c) } else { c }).collect()
}

/// Its words, with one space between each two.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A Markdown block of code that nothing in the text can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Names each character that takes no room, with which one command could pass for another.
pub fn spelled_out(text: &str) -> String {
    let is_unseen = |c: char| c.width().unwrap_or(0) == 0 && !"\n\t".contains(c);
    text.chars()
        .map(|c| if is_unseen(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_become_visible_and_ordinary_text_stays() {
        assert_eq!(
            super::printable("é\t中\r\n\x1b[2J\r\u{9b}\u{202e}"),
            "é\t中\n␛[2J␍\u{fffd}\u{fffd}"
        );
    }
}
