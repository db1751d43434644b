//! Folds over whole journals, kept so that a zoom or a new event does not read it all again.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::seams::StoredSession;
use dsh_events::{Member, SessionId};
use dsh_projections::Projection;
use parking_lot::Mutex;

use super::reading::{Cursor, each};

/// This many trees are enough for two comparisons.
const TREES_KEPT: usize = 4;

type TreeFolds<P> = Arc<Mutex<HashMap<Member, (P, Cursor)>>>;

/// The latest to be looked at comes first.
#[derive(Default)]
pub struct Surveys<P>(Mutex<VecDeque<(SessionId, TreeFolds<P>)>>);

impl<P: Projection> Surveys<P> {
    /// Brings the fold of the session's own events up to date, and shows it to `look`.
    pub fn look<T>(&self, session: &dyn StoredSession, look: impl FnOnce(&P) -> T) -> Result<T> {
        let (root, member) = session.id().split();
        let (tree, end) = (self.tree(root), session.end()?);
        let mut tree = tree.lock();
        let (fold, cursor) = tree.entry(member).or_default();
        if !cursor.holds_in(session)? {
            (*fold, *cursor) = Default::default();
        }
        each(session, cursor.next.max(session.start())..end, |event| {
            fold.apply(&event);
            *cursor = Cursor::after(&event);
        })?;
        Ok(look(fold))
    }

    fn tree(&self, root: SessionId) -> TreeFolds<P> {
        let mut trees = self.0.lock();
        let kept = trees.iter().position(|(id, _)| *id == root).and_then(|at| trees.remove(at));
        let tree = kept.map(|(_, tree)| tree).unwrap_or_default();
        trees.truncate(TREES_KEPT - 1);
        trees.push_front((root, tree.clone()));
        tree
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
