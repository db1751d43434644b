//! Finding files by name and lines by content, with ripgrep's crates.

use std::{
    cmp::Reverse,
    io::{self, Read},
    path::{Path, PathBuf},
};

use dsh_actors::{seams::*, tool::ToolError};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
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
    matcher.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    let matcher = matcher.build(&search.pattern).map_err(|error| {
        let advice = "The pattern is a regular expression for one line; escape literal brackets";
        ToolError::new("SEARCH_INVALID_PATTERN", format!("{error}\n{advice}"))
    })?;
    let selection = Selection::new(policy, &search.root, search.include.as_deref())?;
    let mut found = selection.walk(policy, true, progress, || {
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE));
        searcher.bom_sniffing(false);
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
    let mut lines = Vec::new();
    if is_binary(&start) {
        return Ok(lines);
    }
    // As much decides the encoding as does for a read.
    if !is_whole && file.metadata()?.len() <= SMALL {
        is_whole = ((&file).take(SMALL).read_to_end(&mut start)? as u64) < SMALL;
    }
    let sink = sinks::Bytes(|number, line: &[u8]| {
        let start = shown_from(matcher, line);
        let mut text = String::from_utf8_lossy(&line[start.saturating_sub(CUT_MARGIN)..start]).into_owned();
        let lead = text.len();
        text += &decode_line(&line[start..], search.line_bytes);
        let room = progress.hold(text.len());
        lines.push(MatchedLine { number, text, lead });
        Ok(room)
    });
    let rest = (!is_whole).then_some(Interruptible(file, progress));
    searcher.search_reader(matcher, as_utf8(&start, rest), sink)?;
    Ok(lines)
}
