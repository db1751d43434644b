//! Folder trust in a running process: what the user has been shown, told and has declined.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use dsh_actors::seams::{FolderTrust, Secrets};

use crate::profile::trust::{Content, Standing};

/// Each map is keyed by the folder's real path.
#[derive(Default)]
pub struct Folders {
    /// What a front end was last given to show, and so what a yes approves.
    shown: HashMap<PathBuf, Standing>,
    /// What the user has been told is not in use.
    told: HashMap<PathBuf, Content>,
    /// The changes to a trusted folder that the user has said no to.
    declined: HashMap<PathBuf, Content>,
}

impl Folders {
    pub fn show(&mut self, standing: Standing, secrets: &Secrets) -> FolderTrust {
        let mut trust = standing.describe();
        trust.changes = secrets.redact(trust.changes);
        if self.declined.get(&standing.folder) == Some(&standing.now) {
            trust.brings.clear();
        }
        self.shown.insert(standing.folder.clone(), standing);
        trust
    }

    /// Returns what is to be recorded for an answer. A no to changes records nothing, so what was
    /// approved before stays in force.
    pub fn answer(&mut self, now: Standing, trusted: Option<bool>) -> Option<Standing> {
        let standing = self.shown.remove(&now.folder).unwrap_or(now);
        if trusted != Some(false)
            || standing.trusted() != Some(true)
            || standing.unapproved().is_empty()
        {
            return Some(standing);
        }
        self.told.insert(standing.folder.clone(), standing.now.clone());
        self.declined.insert(standing.folder, standing.now);
        None
    }

    /// What to tell the user of files that are not in use, once for each version of them.
    pub fn news(&mut self, standing: &Standing) -> Result<Option<String>> {
        let (files, folder): (_, &Path) = (standing.unapproved().join(", "), &standing.folder);
        if files.is_empty()
            || standing.trusted() == Some(false)
            || self.told.insert(folder.into(), standing.now.clone()).as_ref() == Some(&standing.now)
        {
            return Ok(None);
        }
        let command = format!("dsh trust {}", shlex::try_quote(&folder.to_string_lossy())?);
        Ok(Some(match standing.trusted() {
            None => format!(
                "this folder is not trusted, so its own configuration ({files}) is not used; to use it, run: {command}"
            ),
            Some(_) => format!(
                "this folder's configuration ({files}) has changed, and is used as you last approved it; to see and approve the change, run: {command}"
            ),
        }))
    }
}
