//! Events that label a run and say how well it did.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::Seq;

pub type Tags = BTreeMap<String, String>;

/// The tag of a try or a rollout. Its value is the session that it was made for.
pub const TRY_OF: &str = "try-of";

/// These tags are added to the session's. One whose value is empty is taken away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tagged {
    pub tags: Tags,
}

/// The command that scores the session whenever its work ends, from here on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// It is run by `sh`, in the workspace.
    pub command: String,
    /// Files and folders of the workspace that it sees as they were when it was set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<PathBuf>,
}

impl Check {
    /// A path for [`Self::files`], as a user types it.
    pub fn file(typed: &str) -> Result<PathBuf, &'static str> {
        let parts = Path::new(typed).components().filter(|part| *part != Component::CurDir);
        let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        let path =
            Some(parts.collect::<PathBuf>()).filter(|path| is_inside && path.file_name().is_some());
        path.ok_or("give a path inside the workspace and relative to it, such as tests")
    }
}

/// How well the session has done so far, from 0 to 1. It holds until another turn starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scored {
    /// None if the check was cancelled or could not be run.
    pub score: Option<f64>,
    /// Whether the check gave it, and not a person or a script.
    pub by_check: bool,
    /// The end of what the check printed, or what the person had to say.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

/// What `dsh bisect --rollouts` found: how often the model still passed from each step that was tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Curve {
    pub command: String,
    /// How many steps were searched.
    pub steps: u32,
    /// In the order of their steps.
    pub points: Vec<CurvePoint>,
    /// None if the search ended without finding one.
    pub fall: Option<Fall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct CurvePoint {
    /// How many of the run's steps the rollouts kept.
    pub step: u32,
    /// The event at which they were forked.
    pub seq: Seq,
    pub runs: u32,
    pub passed: u32,
}

/// The step after which the pass rate falls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Fall {
    /// Counted from 1 among those that were searched.
    pub step: u32,
    /// The model's answer in that step.
    pub seq: Seq,
    /// The chance that it is this step and no other, if the rate falls at one step.
    pub confidence: f64,
}
