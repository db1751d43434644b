//! The limits of what snapshots hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// A larger file is left out.
    pub max_file_bytes: u32,
    /// A workspace with more files and folders than this, not counting ignored ones, gets no snapshots.
    pub max_files: usize,
    /// Nor does one whose files add up to more than this, beyond those that git tracks.
    pub max_total_bytes: u64,
    /// One snapshot reads this much of the ignored files that have changed, the smallest first.
    pub max_ignored_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_file_bytes: 25_000_000,
            max_files: 1_000_000,
            max_total_bytes: 2_000_000_000,
            max_ignored_bytes: 100_000_000,
        }
    }
}
