//! A difference as people read it: the hunks of a unified diff, with no line that holds a key.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use anyhow::Result;
use dsh_actors::seams::Secrets;
use dsh_events::BlobId;
use dsh_projections::bytes;
use dsh_store::BlobStore;
use similar::{DiffOp, TextDiff, udiff::UnifiedDiffHunk};

use crate::{Archive, Difference, listing::Entry};

/// A larger file is only said to have changed.
const LARGEST_TEXT: usize = 2 << 20;

/// As in [`dsh_events::Snapshot::secret_lines`]. They are found while the keys are known, since
/// whoever asks for a diff later may not have them.
pub type SecretLines = BTreeMap<BlobId, Vec<usize>>;

pub struct Hunk {
    /// The hunk's header and its lines.
    pub text: String,
    pub(crate) steps: Vec<DiffOp>,
}

pub(crate) fn is_text(content: &[u8]) -> bool {
    content.len() <= LARGEST_TEXT && memchr::memchr(0, content).is_none()
}

impl Archive {
    pub fn secret_lines(
        &self,
        differences: &[Difference],
        secrets: &Secrets,
    ) -> Result<SecretLines> {
        let mut found = SecretLines::new();
        let holds_secret = |text: &str| secrets.redact(text.into()) != text;
        let sides = crate::changes(differences).flat_map(|it| [it.before, it.after]);
        let blobs: HashSet<_> = sides.filter_map(|side| side?.blob()).collect();
        for blob in
            blobs.into_iter().filter(|it| secrets.longest() > 0 && !self.blobs.is_withheld(it))
        {
            let content = self.content(&blob)?;
            let text = is_text(&content).then(|| String::from_utf8_lossy(&content));
            if let Some(text) = text.filter(|text| holds_secret(text)) {
                let lines = text.split_inclusive('\n').enumerate();
                let lines = lines.filter(|(_, line)| holds_secret(line)).map(|(number, _)| number);
                found.insert(BlobStore::id(&blob), lines.collect());
            }
        }
        Ok(found)
    }

    /// Lines that start with a backslash say what hunks cannot. It is not yet safe for a terminal.
    pub fn patch(&self, difference: &Difference, hidden: &SecretLines) -> Result<String> {
        let (remarks, hunks) = self.hunks(difference, hidden)?;
        Ok([remarks].into_iter().chain(hunks.into_iter().map(|hunk| hunk.text)).collect())
    }

    /// The parts of [`Self::patch`]: those lines, and the hunks.
    pub fn hunks(
        &self,
        difference: &Difference,
        hidden: &SecretLines,
    ) -> Result<(String, Vec<Hunk>)> {
        let sides = [difference.before, difference.after];
        let mut remarks = match sides {
            [Some(Entry::Uncaptured(gap)), _] | [_, Some(Entry::Uncaptured(gap))] => {
                return Ok((format!("\\ Not captured: {}\n", gap.reason()), Vec::new()));
            }
            [Some(Entry::File { mode: old, .. }), Some(Entry::File { mode: new, .. })]
            | [Some(Entry::Folder { mode: old, .. }), Some(Entry::Folder { mode: new, .. })]
                if old != new =>
            {
                format!("\\ Mode {old:o} became {new:o}\n")
            }
            _ => String::new(),
        };
        if sides[0].and_then(Entry::blob) == sides[1].and_then(Entry::blob) {
            return Ok((remarks, Vec::new()));
        }
        let mut hunks = Vec::new();
        match (self.text(sides[0], hidden)?, self.text(sides[1], hidden)?) {
            ((_, Some(old)), (_, Some(new))) => {
                // Only a line feed ends a line, as for git and for the numbers of hidden lines.
                let [old, new] =
                    [&old, &new].map(|it| it.split_inclusive('\n').collect::<Vec<_>>());
                let timeout = Duration::from_secs(1);
                let diff = TextDiff::configure()
                    .timeout(timeout)
                    .newline_terminated(true)
                    .diff_slices(&old, &new);
                let hunk = |it: UnifiedDiffHunk<str>| Hunk {
                    text: it.to_string(),
                    steps: it.ops().into(),
                };
                hunks.extend(diff.unified_diff().iter_hunks().map(hunk));
            }
            ((old, _), (new, _)) => {
                remarks += &format!("\\ Binary or long: {} became {}\n", bytes(old), bytes(new))
            }
        }
        Ok((remarks, hunks))
    }

    /// Its size, and its text if it is text.
    fn text(&self, entry: Option<Entry>, hidden: &SecretLines) -> Result<(usize, Option<String>)> {
        let Some(blob) = entry.and_then(Entry::blob) else { return Ok((0, Some(String::new()))) };
        let (content, hidden) = (self.content(&blob)?, hidden.get(&BlobStore::id(&blob)));
        let shown = |text: &str| {
            let is_hidden =
                |number| hidden.is_some_and(|lines| lines.binary_search(&number).is_ok());
            let line = |(number, line): (usize, &str)| match is_hidden(number) {
                true => format!("{}\n", Secrets::PLACEHOLDER),
                false => line.into(),
            };
            text.split_inclusive('\n').enumerate().map(line).collect::<String>()
        };
        let text = match entry {
            Some(Entry::Link { .. }) => {
                Some(shown(&format!("link to {}\n", OsStr::from_bytes(&content).display())))
            }
            _ => is_text(&content).then(|| shown(&String::from_utf8_lossy(&content))),
        };
        Ok((content.len(), text))
    }
}
