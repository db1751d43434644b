//! What a scanner can say of a workspace from its picture, without reading any stored tree.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_events::Millis;
use dsh_store::Stamp;

use super::{
    Patience, Scanner,
    capture::entry,
    picture::{Content, Node, Standing},
};
use crate::listing::{Entry, Gap};

impl Scanner {
    /// Whether a file at this path is ignored, by the rules as last read.
    pub fn ignores(&self, path: &Path) -> bool {
        if let Some(remote) = &self.remote {
            return remote.ignores(path);
        }
        self.ignored_top(path).is_some()
    }

    /// The topmost folder above this path that is ignored, or else the path itself if it is, as a file.
    pub fn ignored_top<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let (mut rules, mut folder) = (self.known.surroundings.rules(), Some(&self.known.top));
        let (mut place, mut parts) = (self.workspace.clone(), path.iter().peekable());
        while let Some(name) = parts.next() {
            rules = folder.iter().fold(rules, |rules, folder| rules.then(&folder.ignore_file));
            place.push(name);
            if rules.ignore(&place, parts.peek().is_some()) {
                return path.ancestors().nth(parts.count());
            }
            folder = folder.and_then(|folder| match folder.node(name) {
                Some(Node::Folder(inner)) => Some(&**inner),
                _ => None,
            });
        }
        None
    }

    /// The stamp of the file at this path, as of the latest scan.
    pub fn stamp_at(&self, path: &Path) -> Option<Stamp> {
        let leaf = self.known.top.leaf_at(path)?;
        leaf.stamp.filter(|_| !matches!(leaf.content, Some(Content::Gone)))
    }

    fn find<T>(&self, pick: impl Fn(&Node) -> Option<T>) -> Vec<(PathBuf, T)> {
        let mut found = Vec::new();
        self.known.top.find(Path::new(""), &pick, &mut found);
        found
    }

    /// What the latest scan holds no copy of. `None` for a workspace on another machine.
    pub fn gaps(&self) -> Option<Vec<(PathBuf, Gap)>> {
        let gap = |node: &Node| match entry(node, true)? {
            Entry::Uncaptured(gap) => Some(gap),
            _ => None,
        };
        self.remote.is_none().then(|| self.find(gap))
    }

    /// The topmost paths that are ignored or too large. It stores nothing.
    pub fn unshown(&mut self) -> Result<Vec<PathBuf>> {
        self.walk(Patience::default())?;
        let most = self.archive.config.max_file_bytes.into();
        let is_unshown = |node: &Node| match node {
            Node::Folder(folder) => !folder.standing.is_shown() || folder.is_vast,
            Node::Leaf(leaf) => {
                !leaf.standing.is_shown() || leaf.stamp.is_some_and(|it| it.size > most)
            }
            _ => true,
        };
        Ok(self.find(|node| is_unshown(node).then_some(())).into_iter().map(|it| it.0).collect())
    }

    /// The files that were written after `time`, by their timestamps. It stores nothing.
    pub fn written_since(mut self, time: Millis) -> Result<Vec<PathBuf>> {
        if let Some(remote) = &self.remote {
            return remote.written_since(time);
        }
        self.walk(Patience::default())?;
        let later = |node: &Node| match node {
            Node::Leaf(leaf) if leaf.standing != Standing::Ignored => {
                leaf.stamp.filter(|it| it.changed / 1_000_000 > time)
            }
            _ => None,
        };
        Ok(self.find(later).into_iter().map(|it| it.0).collect())
    }
}
