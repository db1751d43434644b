//! Reading one session's records from its tree.

use std::{ops::Range, sync::Arc};

use dsh_events::{Member, ROOT, Seq, SessionId};

use crate::{Loss, StoreError, keys, provider::Records};

/// One session of a tree. What a subagent inherited reads as if it were its own.
#[derive(Clone)]
pub struct Reader {
    pub(crate) id: SessionId,
    pub(crate) records: Arc<dyn Records>,
    /// Whose keys hold which of its events, oldest first. The last is its own, and has no end.
    pub(crate) spans: Vec<(Member, Range<Seq>)>,
    loss: Option<Loss>,
}

impl Reader {
    pub fn root(id: &SessionId, records: Arc<dyn Records>, loss: Option<Loss>) -> Self {
        Self { id: id.relative(ROOT), records, spans: vec![(ROOT, Seq::ALL)], loss }
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub(crate) fn damaged(&self, detail: String) -> StoreError {
        StoreError::Damaged { id: self.id.clone(), detail }
    }

    /// A provider knows only the root, and the user has asked for this session.
    pub(crate) fn own(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Damaged { detail, .. } => self.damaged(detail),
            other => other,
        }
    }

    /// What the whole tree was found to have lost. Damage inside a table shows only when it is read.
    pub fn loss(&self) -> Option<&Loss> {
        self.loss.as_ref()
    }

    pub fn member(&self) -> Member {
        self.spans.last().map_or(ROOT, |(member, _)| *member)
    }

    /// The seq of the first event that it did not inherit.
    pub fn start(&self) -> Seq {
        self.spans.last().map_or(Seq::FIRST, |(_, own)| own.start)
    }

    /// Takes in what another process has appended since.
    pub fn catch_up(&self) -> Result<(), StoreError> {
        if self.loss.is_some() {
            Ok(())
        } else {
            self.records.catch_up().map_err(|it| self.own(it))
        }
    }

    /// The seq after the last record.
    pub fn end(&self) -> Result<Seq, StoreError> {
        let last = match self.records.key_at_or_before(&keys::event(self.member(), Seq::MAX)) {
            Err(StoreError::Damaged { .. }) => return Ok(self.readable_end()),
            last => last?,
        };
        Ok(last
            .and_then(|key| keys::seq_of(self.member(), &key))
            .map_or(self.start(), |last| last + 1))
    }

    fn readable_end(&self) -> Seq {
        let mut end = Seq::FIRST;
        let count = |seq, _: &[u8]| {
            end = seq + 1;
            Ok::<_, StoreError>(())
        };
        self.scan(Seq::ALL, count).ok();
        end
    }

    pub fn get(&self, seq: Seq) -> Result<Option<Vec<u8>>, StoreError> {
        let owner = self
            .spans
            .iter()
            .find(|(_, span)| span.contains(&seq))
            .map_or(self.member(), |(owner, _)| *owner);
        self.records.get(&keys::event(owner, seq)).or_else(|error| {
            self.salvaged(&error).and_then(|it| it.get(seq).ok()?).map(Some).ok_or(self.own(error))
        })
    }

    fn salvaged(&self, error: &StoreError) -> Option<Self> {
        let StoreError::Damaged { detail, .. } = error else { return None };
        let (records, loss) = (self.records.salvaged()?, Some(Loss::Damage(detail.clone())));
        Some(Self { records, loss, ..self.clone() })
    }

    /// Visits the records in `range` that exist, in order. A gap among them is damage, and so
    /// is the end of a tree that has lost more than its tail.
    pub fn scan<E: From<StoreError>>(
        &self,
        range: Range<Seq>,
        mut visit: impl FnMut(Seq, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        for (owner, span) in &self.spans {
            let (mut next, end) = (range.start.max(span.start), range.end.min(span.end));
            if next >= end {
                continue;
            }
            let (mut visited, mut has_gap) = (Ok(()), false);
            let read = self.records.scan(&keys::event(*owner, next), &mut |key, record| {
                let found = keys::seq_of(*owner, key);
                if found != Some(next) {
                    has_gap = found.is_some();
                    return false;
                }
                (visited, next) = (visit(next, record), next + 1);
                visited.is_ok() && next < end
            });
            visited?;
            let detail = match (read, &self.loss) {
                _ if next == end => continue,
                (Err(error), _) => match self.salvaged(&error) {
                    Some(rest) => return rest.scan(next..range.end, visit),
                    None => return Err(self.own(error).into()),
                },
                (_, Some(Loss::Damage(detail))) => detail.clone(),
                _ if !has_gap && span.end == Seq::MAX => return Ok(()),
                _ => format!("event {next} is missing"),
            };
            return Err(self.damaged(detail).into());
        }
        Ok(())
    }
}
