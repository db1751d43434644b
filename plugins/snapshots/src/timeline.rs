//! The snapshots of a session and of its subagents in order, and which holds the files as of any event.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_events::{
    CallId, DirectoryChange, Event, GitHead, Machine, Member, Millis, Occasion, Record, Seq,
    SessionStart, Snapshot,
};
use dsh_projections::Settings;
use dsh_store::{Hash, Reader};

use crate::{Archive, Difference, archive::hash_of, scan::View};

pub struct Timeline {
    pub moments: Vec<Moment>,
    /// Where the session works by now, if its own events say.
    pub workspace: Option<PathBuf>,
    /// The machine that the workspace is on.
    pub machine: Machine,
}

/// One snapshot. Its event numbers are those of the session that took it, except `from` and `turn_end`.
pub struct Moment {
    pub member: Member,
    pub seq: Seq,
    pub snapshot: Snapshot,
    pub time: Millis,
    /// The latest turn that the timeline's own session had begun.
    pub turn: u32,
    /// The `step/start` of the step that it belongs to.
    pub step_start: Seq,
    /// The `tool/result` of the call that it was taken after.
    pub result: Option<Seq>,
    /// Where to fork to go another way. Forked at the call itself, the model would only make it again.
    pub just_before: Seq,
    /// The first event of the timeline's own session for which the files count as being so.
    from: Seq,
    /// That session's latest `turn/end` before it.
    turn_end: Option<Seq>,
    /// Where it was taken.
    machine: Machine,
}

/// The state of a workspace. Its tree is good only with the [`Archive`] that gave it.
#[derive(Clone)]
pub struct Files {
    pub tree: Hash,
    /// With the ignored files of ordinary size too.
    pub whole: Hash,
    pub repositories: Option<Hash>,
    pub head: Option<GitHead>,
    /// Why these may not be quite the files that were asked for.
    pub caveat: Option<String>,
}

impl From<View> for Files {
    fn from(View { tree, whole, repositories, head }: View) -> Self {
        Self { tree, whole, repositories, head, caveat: None }
    }
}

/// How far one session of a tree has been read.
#[derive(Default)]
struct Cursor {
    member: Member,
    workspace: PathBuf,
    machine: Machine,
    next: Seq,
    step_start: Seq,
    turn: u32,
    turn_end: Option<Seq>,
    /// The first event by which others may have changed files unseen.
    unseen_from: Seq,
    /// The moments whose calls have no result yet.
    awaited: Vec<(CallId, usize)>,
    /// The result and the step of the latest failed call with each id.
    failed: HashMap<CallId, (Seq, Seq)>,
}

impl Cursor {
    /// Most records are passed over unparsed.
    fn take(&mut self, record: &[u8], moments: &mut [Moment]) -> Result<Option<Moment>> {
        let record = Record::decode(record)?;
        let (seq, time) = (record.seq, record.time);
        self.next = seq + 1;
        match record.kind {
            "turn/start" => self.turn += 1,
            "step/start" => self.step_start = seq,
            "step/end" | "session/end-seed" => self.unseen_from = self.next,
            "turn/end" => (self.turn_end, self.unseen_from) = (Some(seq), self.next),
            "tool/result"
                if self.awaited.is_empty() && !record.payload.contains(r#""error":{"#) =>
            {
                self.unseen_from = self.next
            }
            "tool/result" | "session/start" | "workspace/machine" | "workspace/move"
            | "workspace/snapshot" => match record.parse()?.event {
                Event::SessionStart(SessionStart { cwd, .. })
                | Event::WorkspaceMove(DirectoryChange { cwd }) => self.workspace = cwd,
                Event::Machine(machine) => self.machine = machine,
                Event::Snapshot(snapshot) => return Ok(Some(self.moment(seq, time, *snapshot))),
                Event::ToolResult(result) => {
                    let call = result.message.tool_call_id.clone().unwrap_or_default();
                    for (_, place) in self.awaited.extract_if(.., |(id, _)| *id == call) {
                        moments[place].result = Some(seq);
                    }
                    self.failed.insert(call, (seq, self.step_start));
                    self.unseen_from = self.next;
                }
                _ => {}
            },
            _ => {}
        }
        Ok(None)
    }

    fn moment(&mut self, seq: Seq, time: Millis, snapshot: Snapshot) -> Moment {
        let (mut from, mut step_start, mut result) = (seq, self.step_start, None);
        match &snapshot.occasion {
            // When others made their changes is unknown. Counting them early keeps more of their work.
            Occasion::BeforeCall { .. } if snapshot.tree.is_some() => from = self.unseen_from,
            Occasion::AfterCutOff { call_id } => {
                (from, step_start) = self.failed.get(call_id).copied().unwrap_or((seq, step_start));
                result = Some(from);
            }
            _ => {}
        }
        self.unseen_from = self.next;
        let just_before = match snapshot.occasion {
            Occasion::AfterCall { .. } | Occasion::AfterCutOff { .. } => step_start,
            _ => from.saturating_sub(1),
        };
        let (member, turn_end, machine) = (self.member, self.turn_end, self.machine.clone());
        let turn = self.turn;
        Moment {
            member,
            seq,
            snapshot,
            time,
            turn,
            step_start,
            result,
            just_before,
            from,
            turn_end,
            machine,
        }
    }

    fn add(&mut self, moment: Moment, moments: &mut Vec<Moment>) {
        if let Occasion::AfterCall { call_id } = &moment.snapshot.occasion {
            self.awaited.push((call_id.clone(), moments.len()));
        }
        moments.push(moment);
    }
}

/// Gathers the session's own moments, and those of the rest of its tree in the same workspace.
fn gather(reader: &Reader, own: &mut Cursor, moments: &mut Vec<Moment>) -> Result<()> {
    let mut others = HashMap::<Member, (Reader, Cursor)>::new();
    for (member, run) in reader.runs()? {
        if member == own.member {
            reader.scan(own.next..run.end, |_, record| {
                own.take(record, moments)?.into_iter().for_each(|moment| own.add(moment, moments));
                anyhow::Ok(())
            })?;
            continue;
        }
        let (source, mut cursor) = match others.remove(&member) {
            Some(known) => known,
            None => {
                let parent = reader.link(member)?.and_then(|link| others.get(&link.parent));
                let parent = parent.map_or(&*own, |(_, parent)| parent);
                let (workspace, machine) = (parent.workspace.clone(), parent.machine.clone());
                (
                    reader.relative(member)?,
                    Cursor { member, workspace, machine, ..Cursor::default() },
                )
            }
        };
        source.scan(run, |_, record| {
            let moment = cursor.take(record, moments)?;
            if let Some(moment) = moment.filter(|_| cursor.workspace == own.workspace) {
                own.unseen_from = own.next;
                let (from, turn, turn_end) = (own.next, own.turn, own.turn_end);
                cursor.add(Moment { from, turn, turn_end, ..moment }, moments);
            }
            anyhow::Ok(())
        })?;
        others.insert(member, (source, cursor));
    }
    Ok(())
}

impl Timeline {
    /// It reads as far as the journal is sound, so that a damaged session can still be forked.
    pub fn read(reader: &Reader, archive: &Archive) -> Self {
        let (mut moments, mut gone) = (Vec::new(), HashMap::new());
        let mut own = Cursor { member: reader.member(), ..Cursor::default() };
        gather(reader, &mut own, &mut moments).ok();
        // 0.1.0 kept no snapshot of a run that changed nothing.
        moments.retain(|Moment { snapshot, .. }| match hash_of(snapshot.tree.as_ref()) {
            Ok(Some(tree)) if snapshot.changes.is_empty() => {
                !*gone.entry(tree).or_insert_with(|| !archive.holds(&tree))
            }
            _ => true,
        });
        Self {
            moments,
            machine: own.machine,
            workspace: Some(own.workspace).filter(|it| it.is_absolute()),
        }
    }

    /// The place in `moments` of the one that holds for this event. Before the first, the agent
    /// had changed nothing, so that one stands in.
    pub fn place_at(&self, event: Seq) -> Option<usize> {
        let latest = self.moments.iter().rposition(|moment| moment.from <= event);
        latest.or((!self.moments.is_empty()).then_some(0))
    }

    /// The workspace of an earlier state. If the session has changed machines since, that path
    /// would name some other folder, so it is the latest.
    pub fn folder_of<'a>(&'a self, earlier: &'a Settings) -> &'a Path {
        let latest = self.workspace.as_ref().filter(|_| earlier.machine != self.machine.remote);
        latest.unwrap_or(&earlier.workspace)
    }

    /// The files just after this event; `None` if the session has changed none, and so has no snapshot.
    pub fn files_at(&self, archive: &Archive, event: Seq) -> Result<Option<Files>> {
        let Some(place) = self.place_at(event) else { return Ok(None) };
        let moment = &self.moments[place];
        // Files from another machine may hold that machine's keys, so they are not sent on.
        if let Some(there) = self.machine.remote.as_ref().filter(|_| moment.machine != self.machine)
        {
            bail!(
                "the files as of event {event} are from before the session moved to {there:?}, and \
                 are not sent there; \"dsh resume --remote ... --cwd DIR\" moves it back"
            );
        }
        let is_distant = moment.from > event && moment.turn_end.is_some_and(|end| end >= event);
        let caveat = is_distant.then(|| {
            "the nearest snapshot is from a later turn; the agent had changed nothing by then, but \
             someone else may have"
                .into()
        });
        let unknown = || format!("the files as of event {event} are not known");
        Ok(Some(Files { caveat, ..self.files_of(archive, place).with_context(unknown)? }))
    }

    pub fn files_of(&self, archive: &Archive, place: usize) -> Result<Files> {
        let Moment { seq, snapshot, machine, .. } = &self.moments[place];
        let Some(mut tree) = hash_of(snapshot.tree.as_ref())? else {
            let why = snapshot.failure.as_deref().unwrap_or_default();
            bail!("the snapshot at event {seq} failed: {why}");
        };
        ensure!(archive.holds(&tree), "the snapshot at event {seq} is not in this dsh home");
        let mut whole =
            hash_of(snapshot.whole.as_ref())?.filter(|it| archive.holds(it)).unwrap_or(tree);
        // A file that was left out is first captured just before a tool changes it.
        let there = self.moments[place + 1..].iter().filter(|later| later.machine == *machine);
        for Moment { snapshot: later, .. } in there {
            let Some(source) = hash_of(later.tree.as_ref())? else { continue };
            for path in &later.pinned {
                for top in [&mut tree, &mut whole] {
                    *top = archive.graft((*top, 0), (source, 0), Path::new(path))?;
                }
            }
        }
        let repositories = hash_of(snapshot.repositories.as_ref())?;
        Ok(Files { tree, whole, repositories, head: snapshot.head.clone(), caveat: None })
    }

    /// The latest snapshot before this place that did not fail.
    pub fn before(&self, place: usize) -> Option<&Snapshot> {
        self.moments[..place].iter().map(|moment| &moment.snapshot).rfind(|it| it.tree.is_some())
    }

    /// What a moment was the first to see, whichever session took the one before it.
    pub fn differences(&self, archive: &Archive, place: usize) -> Result<Vec<Difference>> {
        let before = self.before(place).and_then(|it| it.tree.as_ref());
        archive.between(before, self.moments[place].snapshot.tree.as_ref())
    }

    /// Every ignored file that has come to be captured.
    pub fn pinned(&self) -> BTreeSet<&String> {
        self.moments.iter().flat_map(|moment| &moment.snapshot.pinned).collect()
    }
}
