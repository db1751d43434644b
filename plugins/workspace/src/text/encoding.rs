//! The encodings that files are read in. Every character can be traced back to its bytes.

use std::path::Path;

use dsh_actors::tool::ToolError;
use encoding_rs::WINDOWS_1252;

/// How far into a file a NUL makes it binary, as for git.
const BINARY_SAMPLE: usize = 8000;
/// How much of a file's start decides how it is read.
pub const SAMPLE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// A byte that is not UTF-8 is read as Latin-1, so any part of a file reads as the whole does.
    Utf8,
    /// Read as `Utf8` is, and written as Windows-1252.
    Latin1,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding that a file's byte order mark names, and the bytes after the mark.
    pub fn marked(bytes: &[u8]) -> (Self, &[u8]) {
        match bytes {
            [0xFF, 0xFE, body @ ..] => (Self::Utf16Le, body),
            [0xFE, 0xFF, body @ ..] => (Self::Utf16Be, body),
            [0xEF, 0xBB, 0xBF, body @ ..] | body => (Self::Utf8, body),
        }
    }

    /// As [`Self::marked`], but a whole unmarked file whose accents are mostly not UTF-8 is Latin-1.
    pub fn of(bytes: &[u8]) -> (Self, &[u8]) {
        let (encoding, body) = Self::marked(bytes);
        let stray: usize = body.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
        let accents = body.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
        let is_latin1 = body.len() == bytes.len()
            && accents.filter(|c| !c.is_ascii()).take(stray).count() < stray;
        (if is_latin1 { Self::Latin1 } else { encoding }, body)
    }

    pub fn decode(self, bytes: &[u8]) -> String {
        let unit = match self {
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
            Self::Utf8 | Self::Latin1 => {
                let mut text = String::with_capacity(bytes.len());
                for chunk in bytes.utf8_chunks() {
                    text += chunk.valid();
                    text += &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
                }
                return text;
            }
        };
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    }

    /// How many bytes at the start of `bytes` were decoded as `c`.
    pub fn width(self, c: char, bytes: &[u8]) -> usize {
        match self {
            Self::Utf16Le | Self::Utf16Be => 2 * c.len_utf16(),
            _ if c.is_ascii() => 1,
            _ if bytes.starts_with(c.encode_utf8(&mut [0; 4]).as_bytes()) => c.len_utf8(),
            _ => 1,
        }
    }

    /// Fails with the first character that this encoding does not have.
    pub fn encode(self, text: &str, into: &mut Vec<u8>) -> Result<(), char> {
        match self {
            Self::Utf8 => into.extend(text.as_bytes()),
            Self::Utf16Le => into.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => into.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            Self::Latin1 => {
                for c in text.chars() {
                    match WINDOWS_1252.encode(c.encode_utf8(&mut [0; 4])) {
                        (byte, _, false) => into.extend(byte.iter()),
                        _ => return Err(c),
                    }
                }
            }
        }
        Ok(())
    }
}

/// The byte that ends a file's lines: LF, unless its start has CR and no LF, as on a classic Mac.
pub fn line_end(start: &[u8]) -> u8 {
    let (encoding, start) = Encoding::marked(&start[..start.len().min(SAMPLE)]);
    let only_cr = !start.contains(&b'\n') && start.contains(&b'\r');
    if encoding == Encoding::Utf8 && only_cr { b'\r' } else { b'\n' }
}

/// A line that is not UTF-16, less its ending, and of at most `limit` bytes.
pub fn decode_line(line: &[u8], limit: usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    Encoding::Utf8.decode(&line[..line.len().min(limit)])
}

/// Refuses a binary file, given its start.
pub fn check_text(path: &Path, start: &[u8]) -> Result<(), ToolError> {
    let is_binary = match Encoding::marked(&start[..start.len().min(BINARY_SAMPLE)]) {
        (Encoding::Utf16Le | Encoding::Utf16Be, body) => body.as_chunks().0.contains(&[0, 0]),
        (_, body) => body.contains(&0),
    };
    if is_binary {
        let message = format!(
            "{} is a binary file. Use read_image for a picture, and a command for anything else",
            path.display()
        );
        return Err(ToolError::new("FS_NOT_TEXT", message));
    }
    Ok(())
}
