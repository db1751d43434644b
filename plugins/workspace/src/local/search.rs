//! Finding files by name and lines by content, with ripgrep's crates.

use std::{
    cmp::Reverse,
    io::{self, Read},
    path::{Path, PathBuf},
};

use dsh_actors::{seams::*, tool::ToolError};
use dsh_events::ToolCode;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::DirEntry;
use rustix::fs::OFlags;

use super::{
    guard,
    read::{self, SMALL},
    walk::{Interruptible, Progress, Selection},
};
use crate::text::{CUT_MARGIN, LINE_LIMIT, SAMPLE, as_utf8, decode_line, is_binary};

/// A file with a longer line counts as unreadable.
const LONGEST_LINE: usize = 64 << 20;
/// How many bytes are shown ahead of a match that is far into its line.
const BEFORE_MATCH: usize = 200;

pub fn glob(
    policy: &Policy,
    search: &Search,
    progress: &Progress,
) -> Result<Found<PathBuf>, ToolError> {
    let dated = |entry: &DirEntry| {
        let path = entry.path();
        let is_file = match entry.file_type() {
            Some(kind) if kind.is_symlink() => {
                read::stat(policy, path).is_ok_and(|target| target.kind == FileKind::File)
            }
            kind => kind.is_some_and(|kind| kind.is_file()),
        };
        if !is_file {
            return Ok(None);
        }
        progress.hold(path.as_os_str().len());
        Ok(Some((Reverse(path.metadata()?.modified()?), path.as_os_str().to_owned())))
    };
    let selection = Selection::new(policy, &search.root, Some(&search.pattern))?;
    let Found { mut items, overflowed, unreadable } =
        selection.walk(policy, search.skip_ignored, progress, || dated)?;
    items.sort_unstable();
    let items = items.into_iter().map(|(_, path)| path.into()).collect();
    Ok(Found { items, overflowed, unreadable })
}

pub fn grep(
    policy: &Policy,
    search: &Search,
    progress: &Progress,
) -> Result<Found<FileMatches>, ToolError> {
    let mut matcher = RegexMatcherBuilder::new();
    matcher.multi_line(true).crlf(true).dot_matches_new_line(search.multiline);
    matcher.line_terminator((!search.multiline).then_some(b'\n'));
    let matcher = matcher.build(&search.pattern).map_err(|error| {
        let advice = "The pattern is a regular expression: escape literal brackets, and set multiline to span lines";
        ToolError::new(ToolCode::SEARCH_INVALID_PATTERN, format!("{error}\n{advice}"))
    })?;
    let selection = Selection::new(policy, &search.root, search.include.as_deref())?;
    let mut found = selection.walk(policy, search.skip_ignored, progress, || {
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE));
        searcher.bom_sniffing(false).multi_line(search.multiline);
        searcher.before_context(search.context.0).after_context(search.context.1);
        let (mut searcher, matcher) = (searcher.build(), matcher.clone());
        move |entry: &DirEntry| {
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                return Ok(None);
            }
            let lines = matching_lines(&mut searcher, &matcher, entry.path(), search, progress)?;
            Ok((!lines.is_empty()).then(|| FileMatches { path: entry.path().into(), lines }))
        }
    })?;
    found.items.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(found)
}

/// Where to start showing a line, so that its first match is seen.
fn shown_from(matcher: &RegexMatcher, line: &[u8]) -> usize {
    let found = (line.len() > LINE_LIMIT).then(|| matcher.find(line).ok()?).flatten();
    let Some(found) = found.filter(|found| found.end() > LINE_LIMIT) else { return 0 };
    let start = found.start().saturating_sub(BEFORE_MATCH);
    let continues_a_character = |byte: &&u8| **byte & 0xc0 == 0x80;
    start + line[start..].iter().take(3).take_while(continues_a_character).count()
}

fn matching_lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    search: &Search,
    progress: &Progress,
) -> io::Result<Vec<MatchedLine>> {
    let file = guard::open(path, OFlags::RDONLY)?;
    let mut start = Vec::with_capacity(SAMPLE);
    let mut is_whole = (&file).take(SAMPLE as u64).read_to_end(&mut start)? < SAMPLE;
    if is_binary(&start) {
        return Ok(Vec::new());
    }
    // The encoding is decided from the same bytes as for a read, so that both show the same text.
    if !is_whole && file.metadata()?.len() <= SMALL {
        is_whole = ((&file).take(SMALL).read_to_end(&mut start)? as u64) < SMALL;
    }
    let rest = (!is_whole).then_some(Interruptible(file, progress));
    let mut found = Lines { lines: Vec::new(), matcher, search, progress };
    searcher.search_reader(matcher, as_utf8(&start, rest), &mut found)?;
    Ok(found.lines)
}

/// What is found in one file.
struct Lines<'a> {
    lines: Vec<MatchedLine>,
    matcher: &'a RegexMatcher,
    search: &'a Search,
    progress: &'a Progress,
}

impl Lines<'_> {
    /// Says whether there is room for more.
    fn keep(&mut self, number: u64, line: &[u8], is_context: bool) -> bool {
        let start = shown_from(self.matcher, line);
        let mut text =
            String::from_utf8_lossy(&line[start.saturating_sub(CUT_MARGIN)..start]).into_owned();
        let lead = text.len();
        text += &decode_line(&line[start..], self.search.line_bytes);
        let has_room = self.progress.hold(text.len());
        self.lines.push(MatchedLine { number, text, lead, is_context });
        has_room
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let mut lines = (found.line_number().unwrap_or(1)..).zip(found.lines());
        Ok(lines.all(|(number, line)| self.keep(number, line, false)) && !self.search.first_only)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        Ok(self.keep(near.line_number().unwrap_or(1), near.bytes(), true))
    }
}
