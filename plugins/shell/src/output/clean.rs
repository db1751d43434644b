//! Turns a program's bytes into plain text, the same however they are split into reads.

use encoding_rs::{Decoder, UTF_8};

pub struct Cleaner {
    decoder: Decoder,
    within: Within,
    mid_line: bool,
    /// A carriage return has ended the line, so a line feed right after it ends no other.
    returned: bool,
}

#[derive(Clone, Copy)]
enum Within {
    Text,
    Escape,
    /// `ESC [`: colours and cursor movements.
    Sequence,
    /// `ESC ]` and its like: titles, links and images.
    ControlString,
}

impl Default for Cleaner {
    fn default() -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { decoder, within: Within::Text, mid_line: false, returned: false }
    }
}

impl Cleaner {
    /// Nothing may follow the `last` bytes.
    pub fn clean(&mut self, bytes: &[u8], last: bool) -> String {
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
        let mut decoded = String::with_capacity(room);
        let _all_fit = self.decoder.decode_to_string(bytes, &mut decoded, last);
        let mut text = String::with_capacity(decoded.len());
        for c in decoded.chars() {
            self.within = match (self.within, c) {
                (_, '\x1b') => Within::Escape,
                (Within::Escape, '[') | (Within::Sequence, ' '..='?') => Within::Sequence,
                (Within::Escape, ']' | 'P' | 'X' | '^' | '_') => Within::ControlString,
                (Within::Escape, ' '..='/') => Within::Escape,
                (Within::Escape | Within::Sequence, '0'..='~') => Within::Text,
                (Within::ControlString, '\x07') => Within::Text,
                // A string that is never closed hides no more than the rest of its line.
                (Within::ControlString, c) if c != '\n' => Within::ControlString,
                (_, c) => {
                    self.print(c, &mut text);
                    Within::Text
                }
            };
        }
        text
    }

    fn print(&mut self, c: char, text: &mut String) {
        let shown = match c {
            '\r' if self.mid_line => '\n',
            '\n' if self.returned => return self.returned = false,
            // Dropping it would join the names that `find -print0` lists.
            '\0' => '␀',
            '\n' | '\t' | ' '..='~' | '\u{a0}'.. => c,
            _ => return,
        };
        (self.mid_line, self.returned) = (shown != '\n', c == '\r');
        text.push(shown);
    }
}
