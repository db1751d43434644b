//! The files' side of a fork: where it works, and what differs there from what its history says.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_actors::seams::Secrets;
use dsh_events::{Author, Event, Message, Millis, Occasion, Seq, Snapshot};
use dsh_projections::{LatestSnapshot, SessionState, printable};
use dsh_store::Lease;

use crate::{
    Archive, Files, History, Timeline,
    blame::Blame,
    changes,
    copy::lacking,
    scan::{Purpose, Scanner},
};

/// How many changed files the model and the user are told of by name.
const NAMED: usize = 50;

/// How a fork's files differ from what its history says. Hold it until the fork's events are durable.
#[derive(Default)]
pub struct ForkSurvey {
    /// A line for each file that is not as it was at the fork's last event.
    changed: Vec<String>,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// The events to append to the fork's journal.
    pub events: Vec<Event>,
    lease: Option<Lease>,
}

impl Archive {
    /// Copies the files as of event `at` into a new folder, and returns the fork's workspace in it.
    /// A session without snapshots has changed nothing, so its files are copied as they are.
    /// [`crate::finish_copy`] must follow.
    pub fn copy_at(
        &self,
        timeline: &Timeline,
        at: Seq,
        source: &Path,
        into: &Path,
    ) -> Result<(PathBuf, Vec<String>)> {
        let mut scanner = Scanner::new(self, source, Purpose::Draft);
        let files = match timeline.files_at(self, at)? {
            Some(files) => files,
            None => {
                let caveat = "the session changed no file and has no snapshot, so the files are \
                              copied as they are now";
                Files { caveat: Some(caveat.into()), ..scanner.scan()?.0.into() }
            }
        };
        let copy = self.begin_copy(&files, source, into, History::Copied)?;
        let notes = copy.notes.into_iter().chain(lacking(&copy.left_out)).chain(files.caveat);
        Ok((copy.workspace, notes.collect()))
    }
}

impl ForkSurvey {
    /// For a fork that has `state` from an event with this number and time, and is to work in
    /// `workspace`. It does not fail: a fork is of use even if nothing is known of its files.
    pub fn take(
        archive: &Archive,
        timeline: &Timeline,
        (state, at, time): (&SessionState, Seq, Millis),
        workspace: &Path,
        secrets: &Secrets,
    ) -> Self {
        let mut survey = Self::default();

        let surveyed = match timeline.place_at(at) {
            Some(place) => {
                survey.compare(archive, timeline, place, &state.snapshot, workspace, secrets)
            }
            None => Scanner::new(archive, timeline.folder_of(&state.settings), Purpose::Compare)
                .written_since(time)
                .map(|paths| {
                    survey.changed =
                        paths.iter().map(|path| line("written", &path.to_string_lossy())).collect()
                }),
        };
        if let Err(error) = surveyed {
            survey.notes.push(format!("which files have changed since is not known: {error:#}"));
        }
        survey
    }

    fn compare(
        &mut self,
        archive: &Archive,
        timeline: &Timeline,
        place: usize,
        latest: &LatestSnapshot,
        workspace: &Path,
        secrets: &Secrets,
    ) -> Result<()> {
        let (then, recorded) =
            (timeline.files_of(archive, place)?, &timeline.moments[place].snapshot);
        let mut scanner = Scanner::new(archive, workspace, Purpose::Draft);
        scanner.pin(timeline.pinned());
        let (view, lease) = scanner.scan()?;
        let differences = archive.compare(Some(then.tree), view.tree)?;
        self.changed = changes(&differences).map(|it| line(it.kind(), &it.name())).collect();

        let mut latest = latest.clone();
        // The snapshot that holds for the fork's last event may come after it in the parent.
        if (&recorded.tree, &recorded.whole) != (&latest.tree, &latest.whole) {
            let Snapshot { tree, whole, repositories, head, by, .. } = recorded.clone();
            let carried = Snapshot { tree, whole, repositories, head, by, ..Snapshot::default() };
            latest.take(&carried, timeline.moments[place].time);
            self.record(carried);
        }
        if !view.is_recorded(&latest) || latest.unwatched_call.is_some() {
            let (snapshot, _) =
                archive.describe(&latest, (&view, None), &Blame::on(Author::Others), secrets)?;
            let pinned = timeline.pinned().into_iter().filter(|it| !latest.pinned.contains(*it));
            self.record(Snapshot { pinned: pinned.cloned().collect(), ..snapshot });
            scanner.keep();
            scanner.save_stat_cache();
        }
        self.lease = Some(lease);
        Ok(())
    }

    fn record(&mut self, snapshot: Snapshot) {
        self.events
            .push(Event::Snapshot(Box::new(Snapshot { occasion: Occasion::Fork, ..snapshot })));
    }

    /// The changed files, a line each.
    pub fn listing(&self) -> Option<String> {
        let mut listing = self.changed[..self.changed.len().min(NAMED)].join("\n");
        if self.changed.len() > NAMED {
            listing += &format!("\n  and {} more", self.changed.len() - NAMED);
        }
        Some(listing).filter(|listing| !listing.is_empty())
    }

    /// What the model has to be told, if anything. `moved` is the fork's workspace, if it is new.
    pub fn message(&self, moved: Option<&Path>) -> Option<Message> {
        let moved = moved.map(|folder| {
            format!("You now work in {}; earlier paths name the old folder.", folder.display())
        });
        let changed = self.listing().map(|listing| {
            format!(
                "These files are no longer as they were at this point of the conversation. \
                 Read them again before you rely on them:\n{listing}"
            )
        });
        let text: Vec<_> = moved.into_iter().chain(changed).collect();
        (!text.is_empty()).then(|| {
            Message::plugin(crate::PLUGIN, format!("This session is a fork. {}", text.join(" ")))
        })
    }
}

fn line(how: impl std::fmt::Display, path: &str) -> String {
    format!("  {how:8} {}", printable(path).replace('\n', "␊"))
}
