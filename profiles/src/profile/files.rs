//! Reads the files of the configuration.

use std::{os::unix::fs::FileTypeExt, path::Path};

use anyhow::{Context, Result, ensure};

pub fn read(path: &Path) -> Result<String> {
    dsh_store::read_settings(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a file that the user need not have. A missing one counts as empty.
pub fn read_if_there(path: &Path) -> Result<String> {
    let Ok(found) = path.metadata() else { return Ok(String::new()) };
    ensure!(!found.file_type().is_fifo(), "{} is a pipe, and must be a file", path.display());
    read(path)
}
