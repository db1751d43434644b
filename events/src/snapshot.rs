//! The event that ties a moment of a session to the workspace's files as they were then.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{BlobId, CallId, Member, Seq, SessionId, number::is_zero};

/// Recorded when the workspace differs from the session's previous snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Snapshot {
    pub occasion: Occasion,
    /// Lists the workspace's top folder. A snapshot without one has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<BlobId>,
    /// As `tree`, with the ignored files of ordinary size too, if there are any. Diffs and exports leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<BlobId>,
    /// Lists the git repositories in and around the workspace. Exports leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repositories: Option<BlobId>,
    /// Lists the commits, branches and index that move with a run in a bucket. It is recorded when
    /// the repositories change, and exports leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_work: Option<BlobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The tree that `changes` start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<BlobId>,
    /// Who made the changes, but for those that say otherwise.
    pub by: Author,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FileChange>,
    /// How many more changes there are, which only the trees tell.
    #[serde(skip_serializing_if = "is_zero")]
    pub unlisted: usize,
    /// The first few changes to ignored files, and all that `by` does not account for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_changes: Vec<FileChange>,
    /// Who changed the repositories, if not `by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repositories_by: Option<Author>,
    /// Files that are in `tree` from here on, although they are ignored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<String>,
    /// The lines, counted from 0, that hold a key in the old and new contents. No diff shows them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_lines: BTreeMap<BlobId, Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<GitHead>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Occasion {
    BeforeCall {
        call_id: CallId,
    },
    /// The call's result follows.
    AfterCall {
        call_id: CallId,
    },
    /// A cancel or a crash gave the call its result before this could be taken.
    AfterCutOff {
        call_id: CallId,
    },
    /// The files are about to be put back as they were at this event.
    Rewind {
        to: Seq,
    },
    Fork,
    /// A plugin asked for it.
    #[default]
    Request,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS,
)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    Agent,
    /// It cannot be told apart, as in a background job or a long command, so it may be either.
    Unknown,
    #[default]
    Others,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// The path is relative to the workspace, and a folder's ends in a slash.
    pub path: String,
    pub kind: ChangeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Author>,
    /// The session whose call made it, if not the one that saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ChangeSource>,
}

/// Some of the agent's work, by the names of its files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct ChangedFiles {
    pub files: Vec<ChangedFile>,
    /// There are more than these.
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
}

impl ChangedFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeSource {
    /// A session of the same tree, whose own snapshot shows the change.
    Member(Member),
    /// A session of another tree, at work in the same folder.
    Session(SessionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Where the git repository around the workspace stood.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHead {
    /// A branch has none before its first commit.
    pub commit: Option<String>,
    pub branch: Option<String>,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        })
    }
}

impl fmt::Display for ChangeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(crate::ROOT) => f.write_str("by the root agent"),
            Self::Member(member) => write!(f, "by subagent {member}"),
            Self::Session(id) => write!(f, "by session {id}"),
        }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Agent => "by the agent",
            Self::Unknown => "perhaps by someone else",
            Self::Others => "by someone else",
        })
    }
}
