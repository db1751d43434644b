//! Journals what became of each file, once for each change.

use std::collections::HashSet;

use anyhow::Result;
use dsh_actors::Session;
use dsh_events::{ContextFile, ContextFiles, ContextKind, ContextStatus, Event};

use crate::project::is_markdown;

#[derive(Clone)]
pub struct Finding {
    pub file: ContextFile,
    /// The user expects more of the file than they get, and so is told.
    pub alarming: bool,
}

impl Finding {
    fn new(path: &str, status: ContextStatus, reason: Option<String>, alarming: bool) -> Self {
        Self { file: ContextFile { path: path.into(), status, reason, seen: None }, alarming }
    }

    pub fn loaded(path: &str) -> Self {
        Self::new(path, ContextStatus::Loaded, None, false)
    }

    pub fn cut(path: &str, reason: String) -> Self {
        Self::new(path, ContextStatus::Cut, Some(reason), true)
    }

    /// The file is skipped because something is wrong with it.
    pub fn faulty(path: &str, reason: String) -> Self {
        Self::new(path, ContextStatus::Skipped, Some(reason), true)
    }

    /// The file is skipped in the ordinary course of things.
    pub fn passed_over(path: &str, reason: impl Into<String>) -> Self {
        Self::new(path, ContextStatus::Skipped, Some(reason.into()), false)
    }
}

/// The files of this kind that the journal knows of and `findings` lack.
pub fn removed(session: &Session, kind: ContextKind, findings: &[Finding]) -> Vec<Finding> {
    let found: HashSet<_> = findings.iter().map(|finding| &finding.file.path).collect();
    session.read(|state| {
        let gone = state.context.files(kind).filter(|file| !found.contains(&file.path));
        gone.map(|file| Finding::new(&file.path, ContextStatus::Removed, None, false)).collect()
    })
}

/// Records `findings` as all the files of this kind that there are.
pub fn record_all(session: &Session, kind: ContextKind, mut findings: Vec<Finding>) -> Result<()> {
    findings.extend(removed(session, kind, &findings));
    record(session, kind, findings)
}

/// Records those of `findings` that are news.
pub fn record(session: &Session, kind: ContextKind, mut findings: Vec<Finding>) -> Result<()> {
    session.read(|state| {
        findings.retain(|Finding { file, .. }| state.context.file(kind, &file.path) != Some(file))
    });
    if findings.is_empty() {
        return Ok(());
    }
    let files = findings.iter().map(|finding| finding.file.clone()).collect();
    session.append(Event::ContextFiles(ContextFiles { kind, files }))?;
    for finding in findings.iter().filter(|finding| finding.alarming) {
        session.notify(format!("{} {}", kind.name(), finding.file))?;
    }
    Ok(())
}

/// Whether the model's list on this topic is out of date: a file tool has written Markdown below
/// a folder with one of these names, or the list has been compacted away.
pub fn is_stale(session: &Session, kind: ContextKind, topic: &str, folders: &[&str]) -> bool {
    session.read(|state| {
        let mut written = state.reach.recent.written.iter();
        // A file with a reason beside it is not in the list.
        let is_listed = || state.context.files(kind).any(|file| file.reason.is_none());
        written.any(|path| {
            is_markdown(path) && path.iter().any(|part| folders.iter().any(|name| part == *name))
        }) || (state.history.context(topic).is_none() && is_listed())
    })
}
