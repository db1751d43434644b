//! When a scan gives up for good, and when it gives way for now.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use dsh_projections::bytes;

use super::picture::Weight;
use crate::Config;

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the workspace holds more than {limit}; work in a smaller folder, ignore more of it in \
     .gitignore, or raise {setting} in the row snapshots"
)]
pub struct TooLarge {
    limit: String,
    setting: &'static str,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    config: Config,
    tracked_bytes: u64,
}

impl Limits {
    pub fn of(config: Config, tracked_bytes: u64) -> Self {
        Self { file_bytes: config.max_file_bytes.into(), config, tracked_bytes }
    }

    /// A limit that was lowered for the workspace's sake is not meant for git's own files.
    pub fn for_repositories(config: Config) -> Self {
        let usual = Config::default();
        let max_files = config.max_files.max(usual.max_files);
        let max_total_bytes = config.max_total_bytes.max(usual.max_total_bytes);
        Self::of(Config { max_files, max_total_bytes, ..config }, 0)
    }

    pub fn check(&self, weight: Weight) -> Result<()> {
        let Config { max_files, max_total_bytes, .. } = self.config;
        ensure!(
            weight.entries <= max_files,
            TooLarge { limit: format!("{max_files} files"), setting: "maxFiles" }
        );
        ensure!(
            weight.bytes.saturating_sub(self.tracked_bytes) <= max_total_bytes,
            TooLarge { limit: bytes(max_total_bytes as usize), setting: "maxTotalBytes" }
        );
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the rest is left for the next scan")]
pub struct Postponed;

/// How far a scan goes that nobody is waiting for. The default is to the end.
#[derive(Clone, Copy, Default)]
pub struct Patience<'a> {
    pub stop: Option<&'a AtomicBool>,
    /// How much the scanner may have stored in all.
    pub most_bytes: Option<u64>,
}

impl Patience<'_> {
    pub(super) fn check(&self, stored_bytes: u64) -> Result<()> {
        let is_stopped = self.stop.is_some_and(|stop| stop.load(Relaxed));
        ensure!(!is_stopped && self.most_bytes.is_none_or(|most| stored_bytes <= most), Postponed);
        Ok(())
    }
}
