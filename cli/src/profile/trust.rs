//! The user's answers on which folders may bring configuration of their own.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_actors::seams::{FolderTrust, ProjectFile};

use super::yaml;

pub const FILE: &str = "trusted-folders.json";
pub const PROJECT_PATCH: &str = ".dsh/cordis.patch.yml";

fn parse(path: &Path, text: &str) -> Result<BTreeMap<String, bool>> {
    yaml::parse(text).with_context(|| format!("{} is damaged; mend or delete it", path.display()))
}

/// One that is not on this machine, or no longer there, goes by the name that it is given.
pub fn resolved(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

pub fn answers(home: &Path) -> Result<BTreeMap<String, bool>> {
    let path = home.join(FILE);
    parse(&path, &yaml::read_if_there(&path)?)
}

/// An answer holds for one folder, and not for those in it: a clone is not trusted for where it lies.
pub fn answer(home: &Path, folder: &Path) -> Result<Option<bool>> {
    let answers = answers(home)?;
    if answers.is_empty() {
        return Ok(None);
    }
    Ok(resolved(folder).to_str().and_then(|folder| answers.get(folder)).copied())
}

pub fn record(home: &Path, folder: &Path, trusted: Option<bool>) -> Result<()> {
    let (path, folder) = (home.join(FILE), resolved(folder));
    let folder = folder.to_str().context("a folder whose name is not UTF-8 cannot be trusted")?;
    dsh_store::rewrite(&path, |old| {
        let mut answers = parse(&path, old)?;
        answers.remove(folder);
        answers.extend(trusted.map(|trusted| (folder.into(), trusted)));
        Ok(serde_json::to_string_pretty(&answers)? + "\n")
    })
}

pub fn of<'a>(
    home: &Path,
    folder: &Path,
    files: impl Iterator<Item = &'a ProjectFile>,
) -> Result<FolderTrust> {
    let (folder, mut brings) = (resolved(folder), Vec::new());
    for ProjectFile { path, holding } in files {
        let file = folder.join(path);
        let holds = |text| yaml::read_if_there(&file).ok().is_none_or(|all| all.contains(text));
        // In the user's home folder, .dsh/ is their own.
        let counts =
            file.exists() && !file.starts_with(resolved(home)) && holding.is_none_or(holds);
        if counts && !brings.iter().any(|known| known == path) {
            brings.push((*path).to_owned());
        }
    }
    Ok(FolderTrust { trusted: answer(home, &folder)?, folder, brings })
}
