//! A checkpoint is a cached [`SessionState`]. Any doubt about one, and the journal is folded instead.

use anyhow::{Context, Result};
use dsh_events::{Member, Seq};
use dsh_projections::{FOLD_VERSION, SessionState};
use dsh_records::{Claim, Reader, Tree};

/// A shorter tail folds in about a millisecond.
const SHORTEST_TAIL: usize = 128 << 10;

/// When the next checkpoint is worth its cost.
#[derive(Clone, Copy, Default)]
pub struct Schedule {
    /// The size of the last checkpoint.
    size: usize,
    /// The size of the records that have been appended since then.
    tail: usize,
    /// How many events were not read, because the session was loaded from a checkpoint.
    pub skipped: Seq,
}

impl Schedule {
    pub fn note(&mut self, record: &[u8]) {
        self.tail += record.len();
    }

    /// Waiting for a tail larger than the last checkpoint keeps their total cost linear in the journal.
    pub fn is_due(&self) -> bool {
        self.tail > SHORTEST_TAIL.max(2 * self.size)
    }

    pub fn is_due_at_close(&self) -> bool {
        self.tail > SHORTEST_TAIL.max(self.size / 8)
    }

    /// The schedule of a subagent that inherits the session, whose checkpoint would hold all of that again.
    pub fn inherited(self) -> Self {
        Self { size: self.size + self.tail, ..Self::default() }
    }

    pub fn taken(&mut self) {
        self.tail = 0;
    }

    pub fn saved(&mut self, size: usize) {
        self.size = size;
    }
}

/// Ties a checkpoint to this build's folds, and to the very record that it ends at: after a power
/// cut, a journal may hold other events under the same numbers.
fn seal(reader: &Reader, state: &SessionState) -> Option<String> {
    let last = reader.get(state.position.next_seq().previous()?).ok()??;
    Some(blake3::hash(&last).to_string())
}

/// Stores a checkpoint of `state`, and returns its size.
pub fn save(claim: &Claim, reader: &Reader, state: &SessionState) -> Result<usize> {
    let mut content = FOLD_VERSION.as_bytes().to_vec();
    serde_json::to_writer(
        &mut content,
        &(seal(reader, state).context("its last event is not stored")?, state),
    )?;
    claim.write_checkpoint(reader.member(), &content)?;
    Ok(content.len())
}

/// A checkpoint that is yet to be held against its journal.
pub struct Checkpoint {
    seal: String,
    state: SessionState,
    size: usize,
}

impl Checkpoint {
    pub fn read(tree: &Tree, member: Member) -> Option<Self> {
        let content = tree.checkpoint(member)?;
        let json = str::from_utf8(content.strip_prefix(FOLD_VERSION.as_bytes())?).ok()?;
        let (seal, state) = serde_json::from_str(json).ok()?;
        Some(Self { seal, state, size: content.len() })
    }

    pub fn restore(self, reader: &Reader) -> Option<(SessionState, Schedule)> {
        let skipped = self.state.position.next_seq();
        let schedule = Schedule { size: self.size, tail: 0, skipped };
        (seal(reader, &self.state)? == self.seal).then_some((self.state, schedule))
    }
}
