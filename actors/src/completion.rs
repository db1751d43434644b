//! Completes the `@file` that a person is typing, in any front end.

use std::{cmp::Reverse, collections::HashSet};

use anyhow::{Context, Result};

use crate::{
    Scope, Session,
    blocking::off_thread,
    seams::{Fs, Sandbox, Search},
};

/// The files and folders under a session's current directory, as they were when it was loaded.
#[derive(Default)]
pub struct FileIndex {
    /// Each relative path is paired with its lower case. The path that changed last comes first.
    paths: Vec<(String, String)>,
}

impl FileIndex {
    /// It walks the folder, so load it once for each `@`. What git ignores or the sandbox hides is left out.
    pub async fn load(scope: &Scope, session: &Session) -> Result<Self> {
        let seams = scope.lookup::<Fs>().zip(scope.lookup::<Sandbox>());
        let (fs, sandbox) = seams.context("this profile has no row that lists files")?;
        let policy = sandbox.confined_policy(session.clone()).await?;
        let cwd = session.read(|state| state.settings.cwd.clone());
        let root = fs.stat(policy.clone(), cwd).await?.path;
        let search = Search {
            id: fastrand::u64(..),
            root: root.clone(),
            pattern: "*".into(),
            skip_ignored: true,
            ..Search::default()
        };
        let found = fs.glob(policy, search).await?.items;
        let index = off_thread(move || {
            Self::new(found.iter().filter_map(|path| path.strip_prefix(&root).ok()?.to_str()))
        });
        Ok(index.await?)
    }

    fn new<'a>(files: impl Iterator<Item = &'a str>) -> Self {
        let (mut paths, mut seen) = (Vec::new(), HashSet::new());
        for file in files {
            let folders = file.rmatch_indices('/').map(|(slash, _)| &file[..=slash]);
            let fresh = [file].into_iter().chain(folders.take_while(|folder| seen.insert(*folder)));
            paths.extend(fresh.map(|path| (path.to_owned(), path.to_lowercase())));
        }
        Self { paths }
    }

    /// The best matches for what follows the `@`. A folder ends in a slash.
    pub fn complete(&self, typed: &str, most: usize) -> Vec<String> {
        let typed = typed.trim_start_matches("./").to_lowercase();
        let ranked = self.paths.iter().enumerate().filter_map(|(age, (path, lower))| {
            let length = if typed.is_empty() { 0 } else { path.len() };
            Some((Reverse(likeness(lower, &typed)?), length, age, path))
        });
        let mut ranked: Vec<_> = ranked.collect();
        if ranked.len() > most {
            ranked.select_nth_unstable(most);
            ranked.truncate(most);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., path)| path.clone()).collect()
    }

    /// How a path is written in a message.
    pub fn mention(path: &str) -> String {
        match path.contains(char::is_whitespace) {
            false => format!("@{path}"),
            true if path.contains('"') => format!("@'{path}'"),
            true => format!("@\"{path}\""),
        }
    }
}

fn likeness(path: &str, typed: &str) -> Option<u8> {
    let name = path.trim_end_matches('/').rsplit('/').next()?;
    let has_letters = |text: &str| {
        let mut letters = text.chars();
        typed.chars().all(|wanted| letters.any(|letter| letter == wanted))
    };
    match () {
        () if !has_letters(path) || (path == typed && path.ends_with('/')) => None,
        () if name.starts_with(typed) => Some(5),
        () if path.starts_with(typed) => Some(4),
        () if name.contains(typed) => Some(3),
        () if path.contains(typed) => Some(2),
        () => Some(has_letters(name).into()),
    }
}
