//! How a tree's sessions relate: who branched from whom, and in what order their events were appended.

use std::{collections::HashMap, ops::Range};

use dsh_events::{Member, ROOT, Seq};

use crate::{Reader, StoreError, keys};

/// Where a subagent's session comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub parent: Member,
    /// It shares the parent's events before this one; 0 if it shares none.
    pub start: Seq,
}

impl Reader {
    /// Another session of the same tree.
    pub fn relative(&self, member: Member) -> Result<Self, StoreError> {
        let id = self.id.relative(member);
        let (mut spans, mut owner, mut end) = (Vec::new(), member, Seq::MAX);
        while end > Seq::FIRST {
            let link = match self.link(owner)? {
                Some(link) => link,
                None if owner == ROOT => Link { parent: ROOT, start: Seq::FIRST },
                None => return Err(StoreError::NoSession(id)),
            };
            spans.insert(0, (owner, link.start..end));
            (owner, end) = (link.parent, link.start);
        }
        let mut relative = self.clone();
        (relative.id, relative.spans) = (id, spans);
        Ok(relative)
    }

    /// `None` for the root, and for a number that no session has.
    pub fn link(&self, member: Member) -> Result<Option<Link>, StoreError> {
        if member == ROOT {
            return Ok(None);
        }
        let value = self.records.get(&keys::link(member)).map_err(|it| self.own(it))?;
        let link = value
            .and_then(|value| keys::unpair(&value))
            .map(|(parent, start)| Link { parent, start });
        Ok(link.filter(|link| link.parent < member))
    }

    /// The highest number that a session of the tree has.
    pub fn last_member(&self) -> Result<Member, StoreError> {
        let last = self.records.key_at_or_before(&keys::link(Member::MAX))?;
        Ok(last
            .and_then(|key| key.strip_prefix(&[keys::LINK])?.try_into().ok())
            .map_or(ROOT, |number| Member::new(u32::from_be_bytes(number))))
    }

    /// All the tree's events in the order they were appended, as runs of one session each.
    pub fn runs(&self) -> Result<Vec<(Member, Range<Seq>)>, StoreError> {
        let mut runs = vec![(ROOT, Seq::ALL)];
        let mut latest = HashMap::from([(ROOT, 0)]);
        let read = self.records.scan(&[keys::ORDER], &mut |key, value| {
            let entry = keys::unpair(value).filter(|_| key.starts_with(&[keys::ORDER]));
            let Some((member, seq)) = entry else { return false };
            if let Some(earlier) = latest.insert(member, runs.len()) {
                runs[earlier].1.end = seq;
            }
            runs.push((member, seq..Seq::MAX));
            true
        });
        read.map_err(|it| self.own(it))?;
        Ok(runs)
    }

    /// The runs up to and including this session's event `at`: the whole tree as it was at that moment.
    pub fn runs_until(&self, at: Seq) -> Result<Vec<(Member, Range<Seq>)>, StoreError> {
        let owner = self.spans.iter().find(|(_, span)| span.contains(&at)).map(|(owner, _)| *owner);
        let mut runs = match self.runs() {
            // Without their order, only the root's own events have a place.
            Err(StoreError::Damaged { .. }) if owner == Some(ROOT) => vec![(ROOT, Seq::ALL)],
            runs => runs?,
        };
        let last =
            runs.iter().position(|(member, run)| Some(*member) == owner && run.contains(&at));
        let last = last
            .ok_or_else(|| self.damaged(format!("event {at} has no place in the tree's order")))?;
        runs.truncate(last + 1);
        runs[last].1.end = at + 1;
        Ok(runs)
    }
}
