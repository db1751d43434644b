//! A file as the model sees it, with LF endings and no byte order mark, and the way back to its bytes.

use std::ops::Range;

use dsh_actors::tool::ToolError;
use encoding_rs::{Decoder, Encoding};

use super::{SAMPLE, SMALL, encode, encoding_of, line_end};

pub struct Document<'a> {
    pub text: String,
    mark: &'a [u8],
    body: &'a [u8],
    encoding: &'static Encoding,
    /// The ending of each line that has one.
    endings: Vec<&'static str>,
}

/// One place in a document, measured four ways.
#[derive(Clone, Copy, Default)]
struct Place {
    text: usize,
    /// The offset in the text as it is with its own line endings.
    decoded: usize,
    byte: usize,
    line: usize,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        // The encoding is decided from the same bytes as for a read, so that both show the same
        // text.
        let start = if bytes.len() as u64 > SMALL { &bytes[..SAMPLE] } else { bytes };
        let (encoding, unmarked) = encoding_of(start, start.len() == bytes.len());
        let body = &bytes[start.len() - unmarked.len()..];
        let raw = encoding.decode_without_bom_handling(body).0;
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
        let mut decoder = self.encoding.new_decoder_without_bom_handling();
        for (range, text) in changes {
            let start = self.advance(&mut decoder, done, range.start)?;
            bytes.extend(&self.body[done.byte..start.byte]);
            done = self.advance(&mut decoder, start, range.end)?;
            for (n, line) in text.split_inclusive('\n').enumerate() {
                let like = self.endings.get((start.line + n).min(done.line));
                let line = line.replace('\n', like.or(self.endings.last()).unwrap_or(&"\n"));
                encode(self.encoding, &line, &mut bytes).map_err(|c| self.unencodable(c))?;
            }
        }
        bytes.extend(&self.body[done.byte..]);
        Ok(bytes)
    }

    /// Decodes up to `to`, in ever smaller steps, to find which byte that is.
    fn advance(&self, decoder: &mut Decoder, from: Place, to: usize) -> Result<Place, ToolError> {
        let line = from.line + self.text[from.text..to].matches('\n').count();
        let returns: usize = self.endings[from.line..line].iter().map(|it| it.len() - 1).sum();
        let goal = from.decoded + (to - from.text) + returns;
        let (mut place, mut scratch) = (Place { text: to, line, ..from }, [0; 1024]);
        while place.decoded < goal && place.byte < self.body.len() {
            // No byte gives more than three, though a few may be held over from the step before.
            let step = ((goal - place.decoded) / 8).clamp(1, scratch.len() / 8);
            let end = self.body.len().min(place.byte + step);
            let (bytes, is_last) = (&self.body[place.byte..end], end == self.body.len());
            place.decoded += decoder.decode_to_utf8(bytes, &mut scratch, is_last).2;
            place.byte = end;
        }
        if place.decoded != goal {
            let (line, name) = (line + 1, self.encoding.name());
            let message = format!("line {line} has bytes there that are not {name}. Use a command");
            return Err(ToolError::new("FS_UNENCODABLE", message));
        }
        Ok(place)
    }

    /// Gives whole new content this file's encoding and line endings, which the model never saw and
    /// so cannot have meant to change. The remarks tell it what became of them.
    pub fn rewrite(&self, content: &str) -> (Vec<u8>, Vec<String>) {
        let mut remarks = Vec::new();
        let mut content = content.to_owned();
        let forms =
            [("\r\n", "It keeps its CRLF line endings."), ("\r", "It keeps its CR endings.")];
        for (ending, remark) in forms {
            let lines = self.endings.iter().filter(|it| **it == ending).count();
            if 2 * lines > self.endings.len() && !content.contains("\r\n") {
                content = content.replace('\n', ending);
                remarks.push(remark.into());
            }
        }
        let unmarked = content.strip_prefix('\u{feff}').filter(|_| !self.mark.is_empty());
        let mut bytes = self.mark.to_vec();
        if let Err(c) = encode(self.encoding, unmarked.unwrap_or(&content), &mut bytes) {
            let name = self.encoding.name();
            remarks.push(format!("It was {name}, which has no {c:?}, and is now UTF-8."));
            bytes = content.into_bytes();
        }
        (bytes, remarks)
    }

    fn unencodable(&self, c: char) -> ToolError {
        let name = self.encoding.name();
        let advice = "Write the character as an escape, or convert the file first";
        ToolError::new("FS_UNENCODABLE", format!("it is {name}, which has no {c:?}. {advice}"))
    }
}
