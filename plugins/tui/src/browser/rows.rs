//! The rows of one stored session, and a cursor among them.
//!
//! Only the start of each row's body is kept. A search, and a whole body, are read from the journal again.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use anyhow::{Context, Result};
use dsh_actors::seams::{Stored, StoredSession};
use dsh_events::{Event, Member, Seq, SessionEvent};
use dsh_projections::{Projection, Trajectory, TrajectoryRow, is_failure};

const KEPT_BYTES: usize = 1500;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    None,
    Turn,
    Step,
    Subagent(Member),
}

pub struct Entry {
    pub row: TrajectoryRow,
    pub mark: Mark,
    pub is_cut: bool,
    /// The turn that it starts or ends.
    pub turn: Option<u32>,
}

type Filter = Arc<dyn Fn(&SessionEvent, &TrajectoryRow) -> bool + Send + Sync>;

pub struct Rows {
    pub stored: Stored,
    pub entries: Vec<Entry>,
    pub cursor: usize,
    /// The place of the first entry on the screen.
    pub top: usize,
    pub matches: BTreeSet<usize>,
    /// The number that follows the last event that was read.
    pub end: Seq,
    trajectory: Trajectory,
    filter: Option<Filter>,
}

fn scan(
    stored: &dyn StoredSession,
    range: Range<Seq>,
    trajectory: &mut Trajectory,
    mut visit: impl FnMut(&SessionEvent, TrajectoryRow),
) -> Result<()> {
    stored.scan(range, &|_| true, &mut |event| {
        trajectory.apply(&event);
        trajectory.take_rows().into_iter().for_each(|row| visit(&event, row));
        Ok(())
    })
}

/// The places of the rows that match, and how many more matches there are in subagents.
fn matches(
    stored: &dyn StoredSession,
    end: Seq,
    filter: &Filter,
) -> Result<(BTreeSet<usize>, usize)> {
    let (mut places, mut place, mut below) = (BTreeSet::new(), 0, 0);
    scan(stored, stored.start()..end, &mut Trajectory::default(), |event, row| {
        let within = |member| {
            let child = stored.relative(member)?.0;
            matches(&*child, child.end()?, filter).map(|(own, below)| own.len().max(below))
        };
        // A subagent that is damaged, or never got to its first event, has no matches.
        let found = match &event.event {
            Event::SubagentStarted(started) => within(started.member).unwrap_or(0),
            _ => 0,
        };
        if found > 0 || filter(event, &row) {
            places.insert(place);
        }
        (place, below) = (place + 1, below + found);
    })?;
    Ok((places, below))
}

fn entry(event: &SessionEvent, mut row: TrajectoryRow) -> Entry {
    let mark = match &event.event {
        Event::TurnStart(_) => Mark::Turn,
        Event::StepStart(_) => Mark::Step,
        Event::SubagentStarted(it) => Mark::Subagent(it.member),
        Event::SubagentResumed(it) => Mark::Subagent(it.member),
        Event::SubagentSettled(it) => Mark::Subagent(it.member),
        _ => Mark::None,
    };
    let is_cut = row.body.len().max(row.detail.len()) > KEPT_BYTES;
    for text in [&mut row.body, &mut row.detail] {
        text.truncate(text.floor_char_boundary(KEPT_BYTES));
        text.shrink_to_fit();
    }
    let turn = match &event.event {
        Event::TurnStart(it) => Some(it.turn),
        Event::TurnEnd(it) => Some(it.turn),
        _ => None,
    };
    Entry { row, mark, is_cut, turn }
}

impl Rows {
    /// Reads all rows, and puts the cursor on the last.
    pub async fn read(stored: Stored) -> Result<Self> {
        let (end, (entries, matches, trajectory)) = (stored.0.start(), Default::default());
        let mut rows =
            Self { stored, entries, cursor: 0, top: 0, matches, end, trajectory, filter: None };
        match rows.catch_up().await {
            Err(error) if rows.entries.is_empty() => Err(error),
            // What comes before any damage is worth seeing, and End tells of the damage.
            _ => Ok(rows),
        }
    }

    /// Takes in what has been appended since, and goes to the end.
    pub async fn catch_up(&mut self) -> Result<()> {
        let (mut next, mut trajectory) = (self.end, std::mem::take(&mut self.trajectory));
        let read = self.stored.with(move |stored| {
            let (mut entries, end) = (Vec::new(), stored.end()?);
            let outcome = scan(stored, next..end, &mut trajectory, |event, row| {
                entries.push(entry(event, row));
                next = event.seq + 1;
            });
            Ok((entries, trajectory, if outcome.is_ok() { end } else { next }, outcome))
        });
        let (entries, outcome);
        (entries, self.trajectory, self.end, outcome) = read.await?;
        self.entries.extend(entries);
        self.step(isize::MAX);
        outcome
    }

    pub fn current(&self) -> Result<&Entry> {
        self.entries.get(self.cursor).context("this session has no events")
    }

    pub fn step(&mut self, by: isize) {
        self.cursor =
            self.cursor.saturating_add_signed(by).min(self.entries.len().saturating_sub(1));
    }

    /// Moves the cursor to the nearest entry that is wanted, if there is one.
    pub fn jump(&mut self, forwards: bool, is_wanted: impl Fn(&Entry) -> bool) {
        let (before, after) = self.entries.split_at(self.cursor.min(self.entries.len()));
        let found = match forwards {
            true => after.iter().skip(1).position(is_wanted).map(|at| self.cursor + 1 + at),
            false => before.iter().rposition(is_wanted),
        };
        self.cursor = found.unwrap_or(self.cursor);
    }

    /// Moves the cursor to the event's last row, or else to the nearest row before it.
    pub fn go_to(&mut self, seq: Seq) {
        self.cursor = self.entries.partition_point(|entry| entry.row.seq <= seq).saturating_sub(1);
    }

    /// Returns a few words on the matches in subagents, if there are any.
    pub async fn search(&mut self, text: &str) -> Result<String> {
        let sought = text.to_lowercase();
        self.find(Arc::new(move |_, row| {
            format!("{} {} {}", row.label, row.detail, row.body).to_lowercase().contains(&sought)
        }))
        .await
    }

    pub async fn find_failures(&mut self) -> Result<String> {
        self.find(Arc::new(|event, _| is_failure(&event.event))).await
    }

    /// The row that starts a subagent matches if anything in that subagent does.
    async fn find(&mut self, filter: Filter) -> Result<String> {
        let end = self.end;
        self.filter = Some(filter.clone());
        let below;
        (self.matches, below) = self.stored.with(move |it| matches(it, end, &filter)).await?;
        Ok(if below > 0 {
            format!(" · {below} in subagents, which enter opens")
        } else {
            String::new()
        })
    }

    /// Reads a subagent's rows, with the cursor on the first match of the current search.
    pub async fn enter(&self, member: Member) -> Result<Self> {
        let mut child = Self::read(self.stored.with(move |it| it.relative(member)).await?).await?;
        if let Some(filter) = self.filter.clone() {
            child.find(filter).await?;
            child.cursor = child.matches.first().copied().unwrap_or(child.cursor);
        }
        Ok(child)
    }

    /// Moves the cursor to the next match, round the end if need be, and says which match that is.
    pub fn next_match(&mut self, forwards: bool) -> String {
        let found = match forwards {
            true => self.matches.range(self.cursor + 1..).next().or(self.matches.first()),
            false => self.matches.range(..self.cursor).next_back().or(self.matches.last()),
        };
        let Some(&found) = found else { return "No match".into() };
        self.cursor = found;
        format!(
            "Match {} of {} · n next · N previous",
            self.matches.range(..=found).count(),
            self.matches.len()
        )
    }

    /// The places of the rows of the cursor's step, or of the stretch that it is in outside any step.
    fn step_places(&self) -> Range<usize> {
        let is_boundary = |entry: &Entry| matches!(entry.mark, Mark::Turn | Mark::Step);
        let (before, after) = self.entries.split_at(self.entries.len().min(self.cursor + 1));
        let end =
            after.iter().position(is_boundary).map_or(self.entries.len(), |at| before.len() + at);
        before.iter().rposition(is_boundary).unwrap_or(0)..end
    }

    /// The events of the cursor's step.
    pub fn step_events(&self) -> Range<Seq> {
        let seq = |place: usize| self.entries.get(place).map_or(self.end, |entry| entry.row.seq);
        seq(self.step_places().start)..seq(self.step_places().end)
    }

    /// The row at the cursor, uncut.
    pub async fn whole(&self) -> Result<TrajectoryRow> {
        let (range, place) = (self.step_events(), self.cursor - self.step_places().start);
        let Entry { row: kept, is_cut, .. } = self.current()?;
        let (mut kept, is_cut) = (kept.clone(), *is_cut);
        let earlier = self.entries[self.cursor - place..self.cursor].iter();
        let mut alike =
            earlier.filter(|it| (it.row.seq, it.row.tone) == (kept.seq, kept.tone)).count();
        self.stored
            .with(move |stored| {
                let range = if is_cut { range } else { Seq::FIRST..Seq::FIRST };
                scan(stored, range, &mut Trajectory::default(), |_, row| {
                    if (row.seq, row.tone) == (kept.seq, kept.tone) {
                        if alike == 0 {
                            (kept.detail, kept.body) = (row.detail, row.body);
                        }
                        alike = alike.wrapping_sub(1);
                    }
                })?;
                Ok(kept)
            })
            .await
    }
}
