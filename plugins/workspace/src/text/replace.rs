//! Replacing literal text in a document, touching only what differs.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use dsh_actors::{seams::Secrets, tool::ToolError};
use dsh_events::ToolCode;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Document, nearest::explain_miss};

/// How many places an ambiguous match names.
const PLACES_NAMED: usize = 10;

pub struct Replacement {
    pub old: String,
    pub new: String,
    pub all: bool,
}

impl Replacement {
    pub fn new(old: &str, new: &str, all: bool) -> Result<Self, ToolError> {
        let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err(ToolError::invalid_arguments(
                "the text to replace is empty. Give text that is in the file, or write the whole file",
            ));
        }
        if old == new {
            return Err(ToolError::invalid_arguments(
                "the old and the new text are the same. An edit never changes line endings; use a command for that",
            ));
        }
        Ok(Self { old, new, all })
    }

    /// The file's new bytes, and how many places changed.
    pub fn apply(
        &self,
        document: &Document,
        secrets: &Secrets,
    ) -> Result<(Vec<u8>, usize), ToolError> {
        if document.has_cr_endings() && self.old.contains('\r') {
            let [old, new] = [&self.old, &self.new].map(|text| text.replace('\r', "\n"));
            return Self::new(&old, &new, self.all)?.apply(document, secrets);
        }
        let text = &document.text;
        let mut places: Vec<usize> = text.match_indices(&self.old).map(|(at, _)| at).collect();
        if let [only] = places[..]
            && !self.all
        {
            // A second match may overlap the first.
            let after = text.ceil_char_boundary(only + 1);
            places.extend(text[after..].find(&self.old).map(|at| after + at));
        }
        match places.len() {
            0 => {
                return Err(ToolError::new(
                    ToolCode::FS_NO_MATCH,
                    explain_miss(text, &self.old, secrets),
                ));
            }
            2.. if !self.all => return Err(ambiguous(text, &places)),
            _ => {}
        }
        let differences = self.differences();
        let changes = places.iter().flat_map(|at| {
            differences.iter().map(move |(range, text)| (at + range.start..at + range.end, *text))
        });
        Ok((document.splice(changes)?, places.len()))
    }

    /// The parts of the old text that change. The rest keeps its own endings and stray bytes.
    fn differences(&self) -> Vec<(Range<usize>, &str)> {
        let [old, new] =
            [&self.old, &self.new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let deadline = Instant::now() + Duration::from_secs(1);
        let (mut old_at, mut new_at) = (0, 0);
        let mut differences = Vec::new();
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
            let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
            let from = &self.old[old_at..][..length(&old[op.old_range()])];
            let to = &self.new[new_at..][..length(&new[op.new_range()])];
            if op.tag() != DiffTag::Equal {
                let head = shared(from.chars(), to.chars());
                let tail = shared(from[head..].chars().rev(), to[head..].chars().rev());
                let range = old_at + head..old_at + from.len() - tail;
                differences.push((range, &to[head..to.len() - tail]));
            }
            (old_at, new_at) = (old_at + from.len(), new_at + to.len());
        }
        differences
    }
}

/// How many bytes of text two runs of characters begin with in common.
pub(super) fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

fn ambiguous(text: &str, places: &[usize]) -> ToolError {
    let line = |at: &usize| (text[..*at].matches('\n').count() + 1).to_string();
    let lines: Vec<_> = places.iter().take(PLACES_NAMED).map(line).collect();
    let more = if places.len() > PLACES_NAMED { ", …" } else { "" };
    ToolError::new(
        ToolCode::FS_AMBIGUOUS_MATCH,
        format!(
            "the text to replace occurs {} times (lines {}{more}). Include more of what surrounds the one you mean",
            places.len(),
            lines.join(", ")
        ),
    )
}
