//! Finding files by name and lines by content, with ripgrep's crates.

use std::{
    cmp::Reverse,
    io::{self, Read},
    path::{Path, PathBuf},
};

use dsh_actors::{seams::*, tool::ToolError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::DirEntry;
use rustix::fs::OFlags;

use super::{
    guard,
    read::{self, SMALL},
    walk::{Interruptible, Progress, Selection},
};
use crate::text::{Encoding, decode_line};

/// A file with a longer line counts as unreadable.
const LONGEST_LINE: usize = 64 << 20;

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
        selection.walk(policy, false, progress, || dated)?;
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

fn matching_lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    search: &Search,
    progress: &Progress,
) -> io::Result<Vec<(u64, String)>> {
    let file = guard::open(path, OFlags::RDONLY)?;
    let mut lines = Vec::new();
    let sink = sinks::Bytes(|number, line: &[u8]| {
        lines.push((number, decode_line(line, search.line_bytes)));
        Ok(progress.hold(line.len().min(search.line_bytes)))
    });
    // An accent that the model saw in a Latin-1 file is found only in the decoded text.
    if !search.pattern.is_ascii() && file.metadata()?.len() <= SMALL {
        let mut bytes = Vec::new();
        file.take(SMALL).read_to_end(&mut bytes)?;
        let (encoding, body) = Encoding::marked(&bytes);
        searcher.search_reader(matcher, encoding.decode(body).as_bytes(), sink)?;
    } else {
        searcher.search_reader(matcher, Interruptible(file, progress), sink)?;
    }
    Ok(lines)
}
