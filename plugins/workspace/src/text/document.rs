//! A file as the model sees it, with LF endings and no byte order mark, and the way back to its bytes.

use std::ops::Range;

use dsh_actors::tool::ToolError;

use super::{Encoding, line_end};

pub struct Document<'a> {
    pub text: String,
    mark: &'a [u8],
    body: &'a [u8],
    encoding: Encoding,
    /// Of each line that has one.
    endings: Vec<&'static str>,
}

/// One place in a document, measured three ways.
#[derive(Clone, Copy, Default)]
struct Place {
    text: usize,
    byte: usize,
    line: usize,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (encoding, body) = Encoding::of(bytes);
        let raw = encoding.decode(body);
        let (endings, text) = if line_end(bytes) == b'\r' && !raw.contains('\n') {
            (raw.matches('\r').map(|_| "\r").collect(), raw.replace('\r', "\n"))
        } else {
            let ending = |(at, _)| if raw[..at].ends_with('\r') { "\r\n" } else { "\n" };
            (raw.match_indices('\n').map(ending).collect(), raw.replace("\r\n", "\n"))
        };
        Self { text, mark: &bytes[..bytes.len() - body.len()], body, encoding, endings }
    }

    /// Whether its lines end in CR alone, so that no CR is left in its text.
    pub fn has_cr_endings(&self) -> bool {
        self.endings.first() == Some(&"\r")
    }

    /// The file with these ranges of its text replaced, and every other byte as it was. The ranges
    /// are in order. A new line ends as the line does that it replaces or stands beside.
    pub fn splice<'t>(
        &self,
        changes: impl IntoIterator<Item = (Range<usize>, &'t str)>,
    ) -> Result<Vec<u8>, ToolError> {
        let mut bytes = self.mark.to_vec();
        let mut done = Place::default();
        for (range, text) in changes {
            let start = self.advance(done, range.start);
            bytes.extend(&self.body[done.byte..start.byte]);
            done = self.advance(start, range.end);
            for (n, line) in text.split_inclusive('\n').enumerate() {
                let like = self.endings.get((start.line + n).min(done.line));
                let line = line.replace('\n', like.or(self.endings.last()).unwrap_or(&"\n"));
                self.encoding.encode(&line, &mut bytes).map_err(unencodable)?;
            }
        }
        bytes.extend(&self.body[done.byte..]);
        Ok(bytes)
    }

    fn advance(&self, mut place: Place, to: usize) -> Place {
        for c in self.text[place.text..to].chars() {
            let width = self.encoding.width(c, &self.body[place.byte..]);
            place.byte += width * if c == '\n' { self.endings[place.line].len() } else { 1 };
            place.line += usize::from(c == '\n');
        }
        Place { text: to, ..place }
    }

    /// Whole new content in this file's form, which the model never saw and so cannot have meant to
    /// change. The remarks tell it what became of that form.
    pub fn rewrite(&self, content: &str) -> (Vec<u8>, Vec<&'static str>) {
        let mut remarks = Vec::new();
        let mut content = content.to_owned();
        let forms =
            [("\r\n", "It keeps its CRLF line endings."), ("\r", "It keeps its CR endings.")];
        for (ending, remark) in forms {
            let lines = self.endings.iter().filter(|it| **it == ending).count();
            if 2 * lines > self.endings.len() && !content.contains("\r\n") {
                content = content.replace('\n', ending);
                remarks.push(remark);
            }
        }
        let unmarked = content.strip_prefix('\u{feff}').filter(|_| !self.mark.is_empty());
        let mut bytes = self.mark.to_vec();
        if self.encoding.encode(unmarked.unwrap_or(&content), &mut bytes).is_err() {
            remarks.push("It was Latin-1, which cannot hold this content, and is now UTF-8.");
            bytes = content.into_bytes();
        }
        (bytes, remarks)
    }
}

fn unencodable(c: char) -> ToolError {
    ToolError::new(
        "FS_UNENCODABLE",
        format!(
            "the file is not UTF-8, and Latin-1 has no {c:?}. Write the character as an escape, or convert the file first"
        ),
    )
}
