//! Who made a change: which call of which session, a person, or someone who cannot be told.
//!
//! The kernel does not say who wrote a file. So a change is dated by its timestamp, and goes to
//! the call that was running then, if that named the file or was too brief for a coincidence.

mod ledger;

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_actors::now;
use dsh_events::{Author, CallId, ChangeKind, ChangeSource, Millis, SessionId};
use dsh_projections::{LatestSnapshot, SessionState};
use dsh_store::{Stamp, TICK};
use rustix::fs::CWD;

use self::ledger::word;
pub use self::ledger::{Call, Ledger, pulse_name, words_of};

/// A person may well save a file during a longer command.
const BRIEF_MS: Millis = 2000;
/// A longer command is credited with a file that it names, if that changed this near to its start
/// or its end.
const EDGE_MS: Millis = 1000;
/// A call whose pulse is older than this has died with its process.
const SILENCE_MS: Millis = 1000;

/// A command names a repository if it has `git` and one of these words.
const GIT_WRITERS: &str = "add am apply branch checkout cherry-pick clone commit config fetch gc init merge mv pull rebase \
                           remote reset restore revert rm stash submodule switch tag update-ref";
/// Only so many paths of a repository are dated, as a fetch may move thousands of refs at once.
const MOST_WITNESSES: usize = 200;

#[derive(Clone, Default)]
pub struct Blame {
    /// Who made what no call accounts for.
    pub by: Author,
    own: SessionId,
    /// The session's own call that the snapshot follows, or that was running when its process died.
    call: Option<Call>,
    crashed: Option<CallId>,
    /// Where the files' times can be read by this machine's clock.
    workspace: Option<PathBuf>,
    /// Whether the workspace is a subagent's copy, where nobody else works.
    is_private: bool,
    /// When the session last looked.
    since: Millis,
    /// The calls that have been running since then, each with its end filled in.
    calls: Vec<Call>,
}

/// Who made a change, and the session that it came from, if that is another.
pub type Verdict = (Author, Option<ChangeSource>);

impl Blame {
    pub fn on(by: Author) -> Self {
        Self { by, ..Self::default() }
    }

    pub fn of_session(by: Author, id: &SessionId, state: &SessionState) -> Self {
        let workspace = state.settings.machine.is_none().then(|| state.settings.workspace.clone());
        let is_private =
            state.family.parent.is_some() && !state.family.descriptor.originals.is_empty();
        Self { own: id.clone(), workspace, is_private, ..Self::on(by) }
    }

    /// The blame for changes that were made while the session was watching no call of its own.
    pub fn between_calls(id: &SessionId, state: &SessionState) -> Self {
        let LatestSnapshot { failure, unwatched_call, job_ended, .. } = &state.snapshot;
        let unwatched = unwatched_call.is_some()
            || failure.is_some()
            || *job_ended
            || !state.jobs.running.is_empty();
        let by = if unwatched { Author::Unknown } else { Author::Others };
        Self { crashed: unwatched_call.clone(), ..Self::of_session(by, id, state) }
    }

    pub fn after(self, call: Call) -> Self {
        Self { call: Some(call), ..self }
    }

    /// Takes into account all that has been running since the session last looked.
    pub fn among(mut self, ledger: &mut Ledger, since: Millis) -> Self {
        ledger.catch_up();
        let (now, mut calls) = (now(), Vec::from_iter(self.call.clone()));
        let is_crashed =
            |it: &&Call| it.session == self.own && Some(&it.id) == self.crashed.as_ref();
        if let Some(call) = ledger.calls().rfind(is_crashed).filter(|_| self.workspace.is_some()) {
            calls.push(Call { ended: call.ended.or(Some(ledger.last_seen(call))), ..call.clone() });
        }
        for call in ledger.calls().filter(|it| it.session != self.own) {
            let is_silent = |seen: &Millis| now - seen >= SILENCE_MS;
            let died =
                || is_silent(&call.started).then(|| ledger.last_seen(call)).filter(is_silent);
            let ended = call.ended.or_else(died).unwrap_or(now);
            calls.extend((ended >= since).then(|| Call { ended: Some(ended), ..call.clone() }));
        }
        (self.since, self.calls) = (since, calls);
        self
    }

    /// When the path last changed, if that can be known. A deletion leaves its time on the nearest folder that is left.
    fn time_of(&self, path: &Path, scanned: Option<Stamp>) -> Option<Millis> {
        let workspace = self.workspace.as_ref()?;
        let look = || workspace.join(path).ancestors().find_map(|step| Stamp::of_entry(CWD, step));
        Some(scanned.or_else(look)?.changed / 1_000_000)
    }

    /// `scanned` is the file's stamp as the scan found it, if that is at hand.
    pub fn author(&self, path: &Path, kind: ChangeKind, scanned: Option<Stamp>) -> Verdict {
        let is_for = |call: &&Call| call.file.as_ref().is_some_and(|file| file.starts_with(path));
        if self.call.iter().any(|call| is_for(&call)) {
            return (Author::Agent, None);
        }
        if self.is_plain() {
            return (self.by, None);
        }
        let stamped = self.time_of(path, scanned);
        let time = stamped.filter(|time| self.is_recent(*time));
        let writers: Vec<_> = self.calls.iter().filter(is_for).collect();
        if !writers.is_empty() {
            let is_last = writers.iter().any(|call| covers(call, time));
            return self.credit(&writers).filter(|_| is_last).unwrap_or((Author::Unknown, None));
        }
        // To name a folder is to add or remove all in it, but seldom to rewrite any.
        let parts =
            path.iter().rev().take(if kind == ChangeKind::Modified { 1 } else { usize::MAX });
        let words: Vec<_> = parts.map(|part| word(part.as_encoded_bytes())).collect();
        let names = |call: &Call| {
            words.iter().any(|it| call.words.contains(it)) && self.is_near(call, time)
        };
        // It was changed before the last look, and the kernel did not tell.
        let was_missed =
            kind == ChangeKind::Modified && stamped.is_some_and(|it| it < self.since - TICK);
        self.among_commands(time, names).unwrap_or(match self.by {
            Author::Others if was_missed => (Author::Unknown, None),
            by => (by, None),
        })
    }

    /// Who changed the repositories, going by the times of these paths. It is unknown unless all
    /// have one author.
    pub fn repositories_author(
        &self,
        witnesses: impl FnOnce() -> Result<Vec<Option<PathBuf>>>,
    ) -> Result<Author> {
        if self.is_plain() {
            return Ok(self.by);
        }
        let author = |path: Option<PathBuf>| {
            let Some(path) = path else {
                let has_commands = self.calls.iter().any(|call| call.file.is_none());
                return if has_commands { Author::Unknown } else { self.by };
            };
            let time = self.time_of(&path, None).filter(|time| self.is_recent(*time));
            let names = |call: &Call| {
                let has = |name: &str| call.words.contains(&word(name.as_bytes()));
                has("git") && GIT_WRITERS.split(' ').any(has) && self.is_near(call, time)
            };
            self.among_commands(time, names).map_or(self.by, |(by, _)| by)
        };
        let authors = witnesses()?.into_iter().take(MOST_WITNESSES).map(author);
        Ok(authors.reduce(|a, b| if a == b { a } else { Author::Unknown }).unwrap_or(self.by))
    }

    /// Whether nothing ran but a brief call of the session's own, so that no file has to be dated.
    fn is_plain(&self) -> bool {
        let is_plain = |call: &Call| {
            call.session == self.own && self.is_brief(call) && self.by == Author::Agent
        };
        self.calls.iter().all(is_plain) && self.by != Author::Others
    }

    /// A file that came with a renamed folder is older than the last look.
    fn is_recent(&self, time: Millis) -> bool {
        (self.since - TICK..=now()).contains(&time)
    }

    /// Whether a change at this time is near enough to the call's start or end to be no coincidence.
    fn is_near(&self, call: &Call, time: Option<Millis>) -> bool {
        self.is_brief(call)
            || time.is_none_or(|time| time - call.started < EDGE_MS || end(call) - time < EDGE_MS)
    }

    /// Decides among the commands that were running at that time. Returns `None` if there were none.
    fn among_commands(
        &self,
        time: Option<Millis>,
        names: impl Fn(&Call) -> bool,
    ) -> Option<Verdict> {
        let running: Vec<_> =
            self.calls.iter().filter(|it| it.file.is_none() && covers(it, time)).collect();
        let naming: Vec<_> = running.iter().copied().filter(|call| names(call)).collect();
        let verdict = match running.iter().all(|call| self.is_brief(call)) {
            _ if running.is_empty() => return None,
            _ if !naming.is_empty() => self.credit(&naming),
            true => self.credit(&running),
            false => None,
        };
        let is_unrelated = |call: &&Call| call.session.split().0 != self.own.split().0;
        // Whichever of those it was, or a person, it was not this session.
        let unclear = if running.iter().all(is_unrelated) && self.by == Author::Others {
            Author::Others
        } else {
            Author::Unknown
        };
        Some(verdict.unwrap_or((unclear, None)))
    }

    fn is_brief(&self, call: &Call) -> bool {
        self.is_private || end(call) - call.started < BRIEF_MS
    }

    /// Credits a change to these calls. Returns `None` unless they all belong to one tree.
    fn credit(&self, calls: &[&Call]) -> Option<Verdict> {
        let (root, member) = calls.last()?.session.split();
        if calls.iter().any(|call| call.session.split().0 != root) {
            None
        } else if root != self.own.split().0 {
            Some((Author::Others, Some(ChangeSource::Session(root))))
        } else if calls.iter().any(|call| call.session == self.own) {
            Some((Author::Agent, None))
        } else {
            Some((Author::Agent, Some(ChangeSource::Member(member))))
        }
    }
}

fn end(call: &Call) -> Millis {
    call.ended.unwrap_or(call.started)
}

fn covers(call: &Call, time: Option<Millis>) -> bool {
    time.is_none_or(|time| (call.started - TICK..=end(call)).contains(&time))
}
