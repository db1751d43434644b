//! What the agent changed in a turn or a session: as a patch, as a diff to review, and reverted in part.

use std::{
    fmt,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::{Hunk, WorkDiff, WorkFile};
use dsh_projections::{Settings, count};
use dsh_snapshots::{
    Archive, Difference, Part, Patch, Present, SecretLines, Timeline, Verbatim, changes,
};
use dsh_store::{Reader, Tree};

use super::Home;

/// How many files a diff for review shows.
const SHOWN: usize = 500;
/// Each look at a hunk merges its whole file, so a file with more is reverted only whole.
const PARTED: usize = 200;

pub struct SessionWork {
    archive: Archive,
    timeline: Timeline,
    settings: Settings,
    /// The workspace that the session's own is a copy of, if it is one.
    original: Option<PathBuf>,
    /// The session last worked in another home, so the folder at its workspace's path is not its
    /// own.
    is_away: bool,
    turn: Option<u32>,
    turns: u32,
    /// Someone else has changed these paths between the agent's changes.
    mixed: Vec<PathBuf>,
    differences: Vec<Difference>,
    /// A job has run since the latest snapshot.
    may_lag: bool,
    hidden: SecretLines,
    /// What is missing or in doubt, or that nothing changed.
    pub notes: Vec<String>,
}

/// The arguments of `/revert`: `[turn:N] [hunk:ID] PATH`.
pub struct Selection {
    pub turn: Option<u32>,
    pub hunk: Option<String>,
    pub rest: String,
}

impl Selection {
    pub fn parse(mut rest: &str) -> Result<Self> {
        let mut take = |label: &str| {
            let value = rest.strip_prefix(label)?;
            let (value, after) = value.split_once(' ').unwrap_or((value, ""));
            rest = after;
            Some(value.to_owned())
        };
        let (turn, hunk) = (take("turn:"), take("hunk:"));
        let turn = turn.map(|it| it.parse()).transpose().context("give a turn as turn:N")?;
        Ok(Self { turn, hunk, rest: rest.into() })
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.turn.iter().try_for_each(|turn| write!(f, "turn:{turn} "))?;
        self.hunk.iter().try_for_each(|hunk| write!(f, "hunk:{hunk} "))?;
        f.write_str(&self.rest)
    }
}

/// A hunk goes by its text, so that one which has changed since it was shown is not taken for it.
fn id_of(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..8].into()
}

/// How a command names a file: by its path, or by an id if the path would not survive being typed.
fn handle_of(path: &Path) -> String {
    let is_plain = |name: &&str| {
        name.trim() == *name && !name.contains(':') && !name.contains(char::is_control)
    };
    let by_id = || format!("file:{}", id_of(path.as_os_str().as_bytes()));
    path.to_str().filter(is_plain).map_or_else(by_id, String::from)
}

impl Home {
    pub fn work(&self, tree: &Tree, reader: &Reader, turn: Option<u32>) -> Result<SessionWork> {
        let (state, id) = (dsh_journal::load(tree, reader)?, reader.id());
        let (timeline, last) = (Timeline::read(reader, &self.archive), state.position.at().turn);
        ensure!(turn <= Some(last), "session {id} has had only {}", count(last as usize, "turn"));
        let archive = self.on(&timeline.machine)?.archive;
        let turns = turn.map_or(0..u32::MAX, |turn| turn..turn + 1);
        let work = timeline.work(&archive, turns.clone())?;
        let differences = work.differences();
        let mut hidden = archive.secret_lines(&differences, &dsh_access::secrets(&self.launch))?;
        // The keys that the run knew may be unknown by now.
        for (blob, lines) in timeline.moments.iter().flat_map(|it| &it.snapshot.secret_lines) {
            hidden.entry(blob.clone()).or_default().extend(lines);
        }
        hidden.values_mut().for_each(|lines| lines.sort_unstable());

        let mut notes = work.doubts();
        let is_unseen = state.snapshot.unwatched_call.is_some() && turns.contains(&last);
        notes.extend(is_unseen.then(|| {
            "its last command has not been seen to end, so what that changed is missing; \"dsh resume\" takes it in".into()
        }));
        let mut moments = timeline.moments.iter().filter(|it| turns.contains(&it.turn));
        notes.extend(match moments.find_map(|it| it.snapshot.failure.as_ref()) {
            Some(failure) => {
                Some(format!("changes may be missing, since a snapshot failed: {failure}"))
            }
            None if differences.is_empty() && !is_unseen => Some(format!(
                "session {id} changed no file{}",
                turn.map(|turn| format!(" in turn {turn}")).unwrap_or_default()
            )),
            None => None,
        });
        let may_lag =
            turns.contains(&last) && (state.snapshot.job_ended || !state.jobs.running.is_empty());
        let (original, settings) =
            (state.family.descriptor.originals.first().cloned(), state.settings);
        Ok(SessionWork {
            archive,
            timeline,
            settings,
            original,
            is_away: self.away(reader)?.is_some(),
            turn,
            turns: last,
            mixed: work.mixed(),
            differences,
            may_lag,
            hidden,
            notes,
        })
    }
}

impl SessionWork {
    /// Makes a patch that `git apply` takes.
    pub fn patch(&self) -> Result<Patch> {
        let workspace = self.original.as_ref().unwrap_or(&self.settings.workspace);
        let below = self.archive.place_in_repository(workspace.clone())?;
        self.archive.appliable(&self.differences, &below, &self.hidden, Verbatim::AnyText)
    }

    /// Gives each file's name and its hunks, for a reviewer to read.
    pub fn readable(&self) -> impl Iterator<Item = Result<(String, String)>> {
        changes(&self.differences).map(|it| {
            Ok((format!("{} ({})", it.name(), it.kind()), self.archive.patch(it, &self.hidden)?))
        })
    }

    fn present(&self) -> Result<Present<'_>> {
        ensure!(
            !self.is_away,
            "the session last worked in another home; \"dsh resume\" brings its files here"
        );
        Present::of(&self.archive, &self.timeline, &self.settings.workspace)
    }

    pub fn diff(&self) -> Result<WorkDiff> {
        // The diff is worth seeing even if the workspace is gone.
        let present = (!self.differences.is_empty()).then(|| self.present().ok()).flatten();
        let (mut all, mut notes) = (changes(&self.differences), self.notes.clone());
        let files = all.by_ref().take(SHOWN).map(|it| self.file(it, present.as_ref()));
        let files = files.collect::<Result<_>>()?;
        if let more @ 1.. = all.count() {
            notes.push(format!(
                "{} are not shown; \"dsh changes\" has all",
                count(more, "more file")
            ));
        }
        notes.extend(self.may_lag.then(|| "what a background job has written since the agent's last command or edit is not shown yet".into()));
        Ok(WorkDiff { turn: self.turn, turns: self.turns, files, notes })
    }

    fn file(&self, difference: &Difference, present: Option<&Present>) -> Result<WorkFile> {
        let standing = |part: Part, hunk: Option<String>| {
            let reverted = present.is_some_and(|it| it.lacks(&part));
            let selection = Selection { turn: self.turn, hunk, rest: handle_of(&difference.path) };
            (reverted, format!("/{} {selection}", if reverted { "reapply" } else { "revert" }))
        };
        let (reverted, command) = standing(Part::whole(difference), None);
        let (remarks, hunks) = self.archive.hunks(difference, &self.hidden)?;
        let is_parted = hunks.len() <= PARTED;
        let hunk = |hunk: dsh_snapshots::Hunk| {
            let part =
                is_parted.then(|| Part::hunk(&self.archive, difference, &hunk)).transpose()?;
            let (own, command) =
                part.flatten().map(|it| standing(it, Some(id_of(hunk.text.as_bytes())))).unzip();
            Ok(Hunk { text: hunk.text, reverted: own.unwrap_or(reverted), command })
        };
        let hunks = hunks.into_iter().map(hunk).collect::<Result<_>>()?;
        Ok(WorkFile {
            path: difference.name(),
            kind: difference.kind(),
            remarks,
            hunks,
            reverted,
            command,
        })
    }

    /// Returns the file's name, and the hunk's text if one was chosen.
    pub fn revert(
        &self,
        selection: &Selection,
        puts_back: bool,
    ) -> Result<(String, Option<String>)> {
        let given = &selection.rest;
        let typed = Path::new(given.strip_prefix("./").unwrap_or(given));
        let difference =
            changes(&self.differences).find(|it| it.path == typed || handle_of(&it.path) == *given);
        let difference = difference.with_context(|| {
            format!("the agent has not changed {given:?} there; /diff shows what it has")
        })?;
        let name = difference.name();
        ensure!(
            !self.mixed.contains(&difference.path),
            "someone else changed {name} between the agent's changes, and would lose that; revert one turn at a time"
        );
        let (part, text) = match &selection.hunk {
            None => (Part::whole(difference), None),
            Some(id) => {
                let gone = || format!("{name} has no such hunk any more; look at /diff again");
                let mut hunks = self.archive.hunks(difference, &self.hidden)?.1.into_iter();
                let hunk = hunks.find(|it| id_of(it.text.as_bytes()) == *id).with_context(gone)?;
                (Part::hunk(&self.archive, difference, &hunk)?.with_context(gone)?, Some(hunk.text))
            }
        };
        let is_done = self.present()?.take_out(&if puts_back { part.reversed() } else { part })?;
        ensure!(
            is_done,
            "{name} {} that change already",
            if puts_back { "has" } else { "is without" }
        );
        Ok((name, text))
    }
}
