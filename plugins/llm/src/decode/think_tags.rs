//! Separates reasoning that a server leaves at the start of the text, between `<think>` tags.

use super::output::Kind;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    place: Place,
    /// What may yet turn out to be a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Inside,
    /// Past the closing tag, in the blank lines that follow it.
    Gap,
    Text,
}

impl ThinkTags {
    pub fn push(&mut self, text: String, mut write: impl FnMut(Kind, String)) {
        if self.place == Place::Text {
            return write(Kind::Text, text);
        }
        self.held.push_str(&text);
        if self.place == Place::Start {
            match self.held.trim_start().strip_prefix(OPEN) {
                Some(rest) => (self.place, self.held) = (Place::Inside, rest.into()),
                None if OPEN.starts_with(self.held.trim_start()) => return,
                None => return self.end(write),
            }
        }
        if self.place == Place::Inside {
            let Some((reasoning, rest)) = self.held.split_once(CLOSE) else {
                let partial =
                    self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
                let certain = partial.unwrap_or(self.held.len());
                return write(Kind::Reasoning, self.held.drain(..certain).collect());
            };
            write(Kind::Reasoning, reasoning.into());
            (self.place, self.held) = (Place::Gap, rest.into());
        }
        self.held = self.held.trim_start().into();
        if !self.held.is_empty() {
            self.end(write);
        }
    }

    /// Writes what is held; all that comes later is text.
    pub fn end(&mut self, mut write: impl FnMut(Kind, String)) {
        let kind = if self.place == Place::Inside { Kind::Reasoning } else { Kind::Text };
        self.place = Place::Text;
        write(kind, std::mem::take(&mut self.held));
    }
}
