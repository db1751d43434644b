//! How a long-lived bash says where it is: an escape sequence that is cleaned out of its output.

use dsh_actors::new_id;
use memchr::{memchr, memmem};

/// No marker has more bytes than this.
const LONGEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Busy,
    /// The shell waits for a command, and the last one had this exit code.
    Ready(i32),
}

pub struct Marker {
    /// It is random, so that no file's content passes for a marker.
    nonce: String,
    /// The end of the last read, in which a marker may have begun.
    carried: Vec<u8>,
}

impl Marker {
    pub fn new() -> Self {
        Self { nonce: new_id(), carried: Vec::new() }
    }

    /// Writes the marker for a prompt string or `printf`. `code` is the last exit code, or empty
    /// for [`Mark::Busy`].
    pub fn escaped(&self, code: &str) -> String {
        format!(r"\e]{};{code}\a", self.nonce)
    }

    /// The last marker that ends in this read.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<Mark> {
        self.carried.extend_from_slice(bytes);
        let opening = format!("\x1b]{};", self.nonce);
        let last = memmem::rfind_iter(&self.carried, &opening).find_map(|at| {
            let start = at + opening.len();
            let end = start + memchr(7, &self.carried[start..])?;
            let code = String::from_utf8_lossy(&self.carried[start..end]).parse();
            Some((code.map_or(Mark::Busy, Mark::Ready), end))
        });
        let done = self.carried.len().saturating_sub(LONGEST);
        self.carried.drain(..last.map_or(done, |(_, end)| end.max(done)));
        last.map(|(mark, _)| mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_seen_once_wherever_a_read_ends() {
        let mut marker = Marker::new();
        let stream = format!("\x1b]other;1\x07 text \x1b]{};127\x07 more", marker.nonce);
        for cut in 0..=stream.len() {
            let (first, second) = stream.as_bytes().split_at(cut);
            let marks: Vec<_> = [first, second].iter().flat_map(|read| marker.scan(read)).collect();
            assert_eq!(marks, [Mark::Ready(127)]);
        }
    }
}
