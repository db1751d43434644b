//! A window of a file's lines, in flat memory however long the file or its lines.

use std::{
    io::{self, BufRead, Read},
    time::Instant,
};

use dsh_actors::{
    seams::{LinePage, LineWindow},
    tool::ToolError,
};

use super::{
    TIME_LIMIT,
    guard::failed,
    read::{SMALL, Started},
};
use crate::text::{as_utf8, check_text, decode_line, line_end};

/// At least [`crate::text::SAMPLE`] bytes of the file must have been read, if it has them.
pub fn page(file: Started, window: LineWindow) -> Result<LinePage, ToolError> {
    let Started { path, version, start, rest } = file;
    check_text(&path, &start)?;
    let (is_whole, end) = (rest.is_none(), line_end(&start));
    let source = as_utf8(&start, rest);
    let mut lines = Lines { source, end, passed: 0, deadline: Instant::now() + TIME_LIMIT };
    let (lines, total) = lines.window(window, is_whole).map_err(failed("read", &path))?;
    Ok(LinePage { path, version, lines, total })
}

struct Lines<'a> {
    source: Box<dyn BufRead + 'a>,
    /// The last byte of a line.
    end: u8,
    passed: u64,
    deadline: Instant,
}

impl Lines<'_> {
    fn window(
        &mut self,
        window: LineWindow,
        count_all: bool,
    ) -> io::Result<(Vec<String>, Option<u64>)> {
        self.skip_to(window.first.saturating_sub(1))?;
        let (mut lines, mut bytes, mut raw) = (Vec::new(), 0, Vec::new());
        while lines.len() < window.count && bytes < window.bytes {
            raw.clear();
            if (&mut self.source).take(2 * SMALL).read_until(self.end, &mut raw)? == 0 {
                break;
            }
            self.passed += 1;
            lines.push(decode_line(&raw, window.line_bytes));
            bytes += raw.len().min(window.line_bytes);
            // Only a large file gets here. The end of this line may be gigabytes away, so the page
            // ends with it.
            if raw.len() as u64 == 2 * SMALL && raw.last() != Some(&self.end) {
                return Ok((lines, None));
            }
        }
        if count_all {
            self.skip_to(u64::MAX)?;
        }
        Ok((lines, self.source.fill_buf()?.is_empty().then_some(self.passed)))
    }

    /// Moves on until this many lines have been passed, or the file ends.
    fn skip_to(&mut self, lines: u64) -> io::Result<()> {
        let mut mid_line = false;
        while self.passed < lines {
            let buffer = self.source.fill_buf()?;
            let Some(&last) = buffer.last() else {
                self.passed += u64::from(mid_line);
                break;
            };
            if Instant::now() > self.deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let (endings, left) = (memchr::memchr_iter(self.end, buffer), lines - self.passed);
            let count = endings.clone().count() as u64;
            let goal = if count < left { None } else { endings.clone().nth(left as usize - 1) };
            let used = goal.map_or(buffer.len(), |at| at + 1);
            self.source.consume(used);
            (self.passed, mid_line) = (self.passed + count.min(left), last != self.end);
        }
        Ok(())
    }
}
