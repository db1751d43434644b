//! Names for sessions, messages, calls, approvals, jobs, goals and blobs.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Member, ROOT};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, TS)]
        #[serde(transparent)]
        $(#[$doc])*
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

ids! {
    /// Names a session within a home: `TREE` for a root, and `TREE.MEMBER` for a subagent.
    SessionId;
    /// Names a message within a session. Left empty, it is filled in when the message is appended.
    MessageId;
    /// Pairs a tool call with its result, within one step.
    CallId;
    /// Names a job within a session: its kind and a number, such as `bash-1`.
    JobId;
    /// The BLAKE3 hash of a blob's content, in hex.
    BlobId;
    /// Pairs a request for approval with its decision, within a session.
    #[schemars(inline, description = "")]
    ApprovalId;
    /// Pairs a question to the user with its answer, within one call.
    #[schemars(inline, description = "")]
    QuestionId;
    /// Names a goal within a session.
    #[schemars(inline, description = "")]
    GoalId;
    /// Names a schedule within a session.
    #[schemars(inline, description = "")]
    ScheduleId;
}

impl SessionId {
    /// The id of its tree's root, and its own number there.
    pub fn split(&self) -> (Self, Member) {
        let child = self
            .0
            .rsplit_once('.')
            .and_then(|(root, member)| Some((root.into(), member.parse().ok()?)));
        child.unwrap_or_else(|| (self.clone(), ROOT))
    }

    pub fn is_root(&self) -> bool {
        self.split().1 == ROOT
    }

    /// The id of a session in the same tree.
    pub fn relative(&self, member: Member) -> Self {
        let (root, _) = self.split();
        if member == ROOT { root } else { format!("{root}.{member}").into() }
    }
}
