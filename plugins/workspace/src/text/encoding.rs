//! Which encoding a file is in, and the way from its bytes to text and back.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use dsh_actors::tool::ToolError;
use dsh_events::ToolCode;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How far into a file a NUL makes it binary, as for git.
pub const BINARY_SAMPLE: usize = 8000;
/// Up to this size a file is read whole, and its version is its content's.
pub const SMALL: u64 = 1 << 20;
/// How much of a large file's start decides how it is read.
pub const SAMPLE: usize = 64 << 10;
const BUFFER: usize = 64 << 10;

/// The encoding of a file that starts with these bytes, and those after its byte order mark.
pub fn encoding_of(start: &[u8], is_whole: bool) -> (&'static Encoding, &[u8]) {
    if let Some((encoding, mark)) = Encoding::for_bom(start) {
        return (encoding, &start[mark..]);
    }
    // The detector gives the same answer for these, a hundred times more slowly.
    if str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none() && !is_whole) {
        return (UTF_8, start);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(start, is_whole);
    (detector.guess(None, Utf8Detection::Allow), start)
}

/// A file as UTF-8, given its start and, unless that is all of it, the rest.
pub fn as_utf8<'a>(start: &'a [u8], rest: Option<impl Read + 'a>) -> Box<dyn BufRead + 'a> {
    let (encoding, body) = encoding_of(start, rest.is_none());
    let bytes: Box<dyn BufRead> = match rest {
        Some(rest) => Box::new(body.chain(BufReader::with_capacity(BUFFER, rest))),
        None => Box::new(body),
    };
    if encoding == UTF_8 {
        return bytes;
    }
    Box::new(BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes)))
}

/// Fails with the first character that the encoding does not have.
pub fn encode(encoding: &'static Encoding, text: &str, into: &mut Vec<u8>) -> Result<(), char> {
    // The library writes no UTF-16.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let unit = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        into.extend(text.encode_utf16().flat_map(unit));
        return Ok(());
    }
    let (bytes, _, is_lossy) = encoding.encode(text);
    let is_lacking = |c: &char| encoding.encode(c.encode_utf8(&mut [0; 4])).2;
    if let Some(lacking) = is_lossy.then(|| text.chars().find(is_lacking)).flatten() {
        return Err(lacking);
    }
    into.extend(bytes.iter());
    Ok(())
}

fn is_utf16(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// The byte that ends a file's lines: LF, unless its start has CR and no LF, as on a classic Mac.
pub fn line_end(start: &[u8]) -> u8 {
    let start = &start[..start.len().min(SAMPLE)];
    let only_cr = !start.contains(&b'\n') && start.contains(&b'\r');
    if only_cr && !is_utf16(start) { b'\r' } else { b'\n' }
}

/// A line of UTF-8, less its ending, and of at most `limit` bytes.
pub fn decode_line(line: &[u8], limit: usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let mut text =
        String::from_utf8_lossy(&line[..line.len().min(limit.saturating_add(3))]).into_owned();
    text.truncate(text.floor_char_boundary(limit));
    text
}

pub fn is_binary(start: &[u8]) -> bool {
    let start = &start[..start.len().min(BINARY_SAMPLE)];
    if is_utf16(start) { start.as_chunks().0.contains(&[0, 0]) } else { start.contains(&0) }
}

/// Refuses a binary file, given its start.
pub fn check_text(path: &Path, start: &[u8]) -> Result<(), ToolError> {
    if is_binary(start) {
        let message = format!(
            "{} is a binary file. Use read_image for a picture, and a command for anything else",
            path.display()
        );
        return Err(ToolError::new(ToolCode::FS_NOT_TEXT, message));
    }
    Ok(())
}
