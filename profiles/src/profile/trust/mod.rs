//! The user's answers on which folders may bring configuration of their own.
//!
//! A yes makes a copy of that configuration in the home, and only the copy is ever loaded. So no
//! edit in the folder can start a program or take a guard away, whoever makes it.

mod content;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_actors::seams::{APPROVED_FOLDER, Approved, FolderTrust};
use serde::{Deserialize, Serialize};

pub use self::content::Content;
use super::files;

pub const FILE: &str = "trusted-folders.json";
pub const PROJECT_PATCH: &str = ".dsh/cordis.patch.yml";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    /// A no, or a yes from version 0.1.0, which approved no particular content.
    Plain(bool),
    /// A yes, with the name of its copy.
    Approved { content: String },
}

impl Answer {
    pub fn is_yes(&self) -> bool {
        *self != Self::Plain(false)
    }

    /// Where the approved copy is, for a yes. If that folder does not exist, nothing is approved.
    fn copy(&self, home: &Path) -> Option<PathBuf> {
        let name = match self {
            Self::Plain(is_yes) => is_yes.then_some("none")?,
            Self::Approved { content } => content,
        };
        Some(home.join(APPROVED_FOLDER).join(name))
    }
}

fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, Answer>> {
    serde_json::from_str(&dsh_store::plain_json(text))
        .with_context(|| format!("{} is damaged; mend or delete it", path.display()))
}

/// The real path of a folder. One that is not on this machine, or is gone, keeps the path that is given.
pub fn resolved(folder: &Path) -> PathBuf {
    dsh_store::real_path(folder).unwrap_or_else(|_| folder.into())
}

pub fn answers(home: &Path) -> Result<BTreeMap<String, Answer>> {
    let path = home.join(FILE);
    parse(&path, &files::read_if_there(&path)?)
}

/// An answer holds for one folder, and not for those in it: a clone is not trusted for where it lies.
fn answer(home: &Path, folder: &Path) -> Result<Option<Answer>> {
    let mut answers = answers(home)?;
    if answers.is_empty() {
        return Ok(None);
    }
    Ok(resolved(folder).to_str().and_then(|folder| answers.remove(folder)))
}

/// Where the approved configuration of a trusted folder is, laid out as in that folder.
pub fn approved_copy(home: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    Ok(answer(home, folder)?.and_then(|answer| answer.copy(home)))
}

/// A folder's configuration as it is now, beside what the user has approved of it.
#[derive(Clone)]
pub struct Standing {
    home: PathBuf,
    pub folder: PathBuf,
    answer: Option<Answer>,
    approved: Content,
    pub now: Content,
}

impl Standing {
    pub fn of(home: &Path, folder: &Path) -> Result<Self> {
        let (answer, folder) = (answer(home, folder)?, resolved(folder));
        let copy = answer.as_ref().and_then(|answer| answer.copy(home));
        let approved = copy.map(|copy| Content::read(&copy, None)).unwrap_or_default();
        let now = Content::read(&folder, Some(&resolved(home)));
        Ok(Self { home: home.into(), folder, answer, approved, now })
    }

    pub fn trusted(&self) -> Option<bool> {
        self.answer.as_ref().map(Answer::is_yes)
    }

    /// The files that are not as they were approved.
    pub fn unapproved(&self) -> Vec<String> {
        self.now.changed_from(&self.approved)
    }

    pub fn describe(&self) -> FolderTrust {
        let (folder, brings, trusted) = (self.folder.clone(), self.unapproved(), self.trusted());
        let changes = (trusted == Some(true)).then(|| self.now.diff_from(&self.approved));
        FolderTrust { folder, brings, trusted, changes: changes.unwrap_or_default() }
    }

    pub fn approved(&self) -> Option<Approved> {
        let copy = self.answer.as_ref()?.copy(&self.home)?;
        let changed_scripts = self.unapproved().into_iter().filter(|it| content::is_for_hooks(it));
        Some(Approved { copy, changed_scripts: changed_scripts.collect() })
    }

    /// A yes approves what was read into this, whatever the files have become since.
    pub fn record(&self, trusted: Option<bool>) -> Result<()> {
        let (path, copies) = (self.home.join(FILE), self.home.join(APPROVED_FOLDER));
        let folder = self.folder.to_str();
        let folder = folder.context("a folder whose name is not UTF-8 cannot be trusted")?;
        let mut disused = None;
        dsh_store::rewrite(&path, |old| {
            let mut answers = parse(&path, old)?;
            let earlier = answers.remove(folder);
            let answer = match trusted {
                Some(true) => Some(Answer::Approved { content: self.now.store(&copies)? }),
                other => other.map(Answer::Plain),
            };
            answers.extend(answer.map(|answer| (folder.into(), answer)));
            disused = earlier.filter(|earlier| answers.values().all(|other| other != earlier));
            anyhow::Ok(serde_json::to_string_pretty(&answers)? + "\n")
        })?;
        // The file may have been edited by hand, so its word alone removes nothing.
        if let Some(Answer::Approved { content }) = disused
            && blake3::Hash::from_hex(&content).is_ok()
        {
            fs::remove_dir_all(copies.join(content)).ok();
        }
        Ok(())
    }
}
