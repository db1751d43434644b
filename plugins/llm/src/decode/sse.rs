//! Frames server-sent events from bytes that may be split anywhere.

use memchr::memchr2;

const BOM: &[u8] = b"\xef\xbb\xbf";

/// Finds each event's data. Event names are skipped: every protocol repeats them in the data.
#[derive(Default)]
pub struct Framer {
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    data: Vec<u8>,
    /// The last byte was a CR, so an LF that comes next ends no further line.
    after_cr: bool,
}

impl Framer {
    /// Calls `event` with the data of each event that `bytes` completes.
    pub fn feed<E>(
        &mut self,
        mut bytes: &[u8],
        mut event: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr2(b'\n', b'\r', bytes) else {
                self.line.extend_from_slice(bytes);
                break;
            };
            self.after_cr = bytes[end] == b'\r';
            if self.line.is_empty() {
                take_line(&bytes[..end], &mut self.data, &mut event)?;
            } else {
                self.line.extend_from_slice(&bytes[..end]);
                take_line(&self.line, &mut self.data, &mut event)?;
                self.line.clear();
            }
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// How many bytes wait for the end of their event.
    pub fn pending(&self) -> usize {
        self.line.len() + self.data.len()
    }
}

fn take_line<E>(
    line: &[u8],
    data: &mut Vec<u8>,
    event: &mut impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let line = line.strip_prefix(BOM).unwrap_or(line);
    if let Some(value) = line.strip_prefix(b"data:") {
        if !data.is_empty() {
            data.push(b'\n');
        }
        data.extend_from_slice(value.trim_ascii());
    } else if let Some(value) = line.strip_prefix(b"error:") {
        // Older llama.cpp builds give an error a field of its own.
        event(&[b"{\"error\":", value, b"}"].concat())?;
    } else if line.is_empty() && !data.is_empty() {
        event(data)?;
        data.clear();
    }
    Ok(())
}
