//! A root's log and those of its subagents, as one tree in the order of their times.

use std::collections::{HashSet, VecDeque};

use anyhow::{Context, Result, ensure};
use dsh_actors::id_for;
use dsh_events::*;
use dsh_projections::{SessionState, Spend};
use dsh_store::{Append, Link};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Family, SESSIONS,
    log::{Line, Log, MOST_BYTES},
    message::Messages,
    origin::Origin,
    session::Converter,
};
use crate::{Home, warn};

struct Source<'a> {
    log: &'a Log,
    lines: Vec<Line>,
    parent: Option<Member>,
    depth: u32,
    /// A session is never born before its parent.
    born: Millis,
}

/// What a parent is told of its children, with the time of each.
type News = Vec<(Millis, Event)>;

/// Returns the tree's id here, and whether it is new.
pub fn import(dsh: &Home, root: &Log, family: &Family) -> Result<(SessionId, bool)> {
    let (sources, store) = (gather(root, family)?, dsh.store.clone());
    let logs = sources.iter().map(|it| (it.log.header.id.as_str(), &it.lines[..])).collect();
    let origin = Origin::new(&root.header.id, logs);
    let same = name(&root.header.id);
    let other = SessionId::from(format!("{same}-{}", origin.short_digest()));
    if let Some(id) = [&same, &other].into_iter().find(|id| origin.is_of(&store, id)) {
        return Ok((id.clone(), false));
    }

    // Any log can claim to be a subagent of any session.
    let is_own = dsh.launch.home.join(SESSIONS).canonicalize().is_ok_and(|own| {
        sources.iter().all(|Source { log, .. }| {
            log.path.starts_with(&own) && log.header.cwd.as_ref().is_some_and(|it| it.is_absolute())
        })
    });
    // A log that has grown since it was imported must not replace what was done here since.
    let replaces = is_own && origin.supersedes(&store, &same);
    let id = if replaces || store.tree(&same).is_err() { &same } else { &other };
    ensure!(replaces || store.tree(id).is_err(), "there are other sessions named {same} and {id}");

    let home = if is_own { dsh.launch.home.as_path() } else { root.home() };
    let appends = convert_all(&sources, &Messages::new(home, &store), is_own, &origin)?;
    dsh_journal::adopt(&store, id, |append| {
        appends.into_iter().try_for_each(append)?;
        if replaces {
            ensure!(origin.supersedes(&store, id), "{id} changed meanwhile; import it again");
            store.tree(id)?.remove()?;
        }
        Ok(())
    })?;
    if *id != same {
        warn(&format!("{same} is taken, by an earlier import or another session, so this is {id}"));
    }
    if !is_own {
        warn(&format!(
            "{id} is from outside this home's {SESSIONS}/, so its folder is left out; go on \
             with \"dsh resume {id} --cwd DIR\""
        ));
    }
    Ok((id.clone(), true))
}

/// An id that starts with a dash would be read as a flag.
fn name(theirs: &str) -> SessionId {
    if theirs.starts_with('-') { id_for(&format!("_{theirs}")) } else { id_for(theirs) }
}

/// The tree's sessions in the order of their births, which is that of their numbers.
fn gather<'a>(root: &'a Log, family: &Family<'a>) -> Result<Vec<Source<'a>>> {
    let (mut sources, mut seen, mut room) = (Vec::new(), HashSet::new(), MOST_BYTES);
    let mut waiting = vec![(root.header.created_at.max(0), root, None, 0)];
    while let Some(eldest) = (0..waiting.len()).min_by_key(|place| waiting[*place].0) {
        let (born, log, parent, depth) = waiting.remove(eldest);
        if seen.insert(&log.header.id) {
            let member = Some(Member::at(sources.len()));
            let child = |log: &&'a Log| (log.header.created_at.max(born), *log, member, depth + 1);
            waiting.extend(family.children_of(log).iter().map(child));
            let lines = log.lines(&mut room).map_err(|error| within(log, parent, error))?;
            sources.push(Source { log, lines, parent, depth, born });
        }
    }
    Ok(sources)
}

fn within(log: &Log, parent: Option<Member>, error: anyhow::Error) -> anyhow::Error {
    match parent {
        Some(_) => error.context(format!("its subagent {}", log.path.display())),
        None => error,
    }
}

/// Children go first, since a parent's events say how they ended.
fn convert_all(
    sources: &[Source],
    messages: &Messages,
    is_own: bool,
    origin: &Origin,
) -> Result<Vec<Append>> {
    let (mut news, mut placed) = (vec![News::new(); sources.len()], Vec::new());
    for (place, source) in sources.iter().enumerate().rev() {
        let (member, header) = (Member::at(place), &source.log.header);
        let mut session = Converter::new(messages, is_own, source.born, &source.lines);
        let cwd = header.cwd.clone().unwrap_or_default();
        session.push(Event::SessionStart(SessionStart { cwd }))?;
        if member == ROOT {
            session.push_as_is(origin.first_event()?)?;
        }
        let opening = convert(source, &mut session, std::mem::take(&mut news[place]))
            .map_err(|error| within(source.log, source.parent, error))?;
        if member == ROOT {
            session.push_as_is(origin.last_event()?)?;
        }
        let mut clock = source.born;
        for (seq, (time, record)) in Seq::each(Seq::ALL).zip(session.records) {
            // A subagent has its task before its parent says that it has started.
            clock = if seq < opening { clock } else { clock.max(time) };
            let link = source
                .parent
                .filter(|_| seq == Seq::FIRST)
                .map(|parent| Link { parent, start: Seq::FIRST });
            placed.push(((clock, seq >= opening, member), Append { member, seq, record, link }));
        }
        if let Some(parent) = source.parent {
            let label = session.state.family.descriptor.label.clone();
            let (key, handover) = (header.id.clone(), Handover::Plugin);
            let started = SubagentStarted { member, key, label, runner: None, handover };
            news[parent.index()].extend([
                (source.born, Event::SubagentStarted(started)),
                (clock.saturating_add(1), Event::SubagentSettled(ending(member, &session.state))),
            ]);
        }
    }
    placed.sort_by_key(|(order, _)| *order);
    Ok(placed.into_iter().map(|(_, append)| append).collect())
}

/// Returns how many events come before the session's own first turn.
fn convert(source: &Source, session: &mut Converter, mut news: News) -> Result<Seq> {
    let is_cut = |line: &Line| {
        line.kind == "session/end-seed"
            && line.data.parse::<Value>().is_ok_and(|data| data["inherited"] == true)
    };
    let inherited = source.lines.iter().rfind(|line| is_cut(line)).map(|cut| cut.seq);
    let take = |session: &mut Converter, line: &Line| {
        session.take(line).with_context(|| format!("event {} ({})", line.seq, line.kind))
    };
    // A cut inside a turn is followed by the events that close that turn.
    let mut own = &source.lines[..];
    while let [line, rest @ ..] = own
        && (Some(line.seq) <= inherited || session.state.position.phase() != Phase::Idle)
    {
        take(session, line)?;
        own = rest;
    }
    session.time = source.born;
    match (source.parent, &source.log.header.parent_session) {
        (Some(parent), _) => {
            session.push(Event::Branch(Branch { parent }))?;
            session.push(Event::SubagentDescriptor(descriptor(own, source.depth).into()))?;
        }
        (None, Some(parent)) if inherited.is_some() => {
            session.push(Event::EndSeed(EndSeed { parent_session: name(parent), undo: None }))?;
        }
        (None, _) => {}
    }

    news.sort_by_key(|(time, _)| *time);
    let (mut news, mut opening) = (VecDeque::from(news), None);
    for line in own.iter().map(Some).chain([None]) {
        let now = line.map_or(Millis::MAX, |line| line.time);
        let is_due = |(time, _): &mut (Millis, Event)| *time <= now;
        if line.is_none_or(|line| line.kind == "turn/start") || news.front_mut().is_some_and(is_due)
        {
            opening.get_or_insert(session.state.position.next_seq());
        }
        while let Some((time, event)) = news.pop_front_if(is_due) {
            session.time = time;
            session.push(event)?;
        }
        line.map_or(Ok(()), |line| take(session, line))?;
    }
    session.close_calls()?;
    Ok(opening.unwrap_or_default())
}

fn descriptor(own: &[Line], depth: u32) -> SubagentDescriptor {
    let line = own.iter().find(|line| line.kind == "subagent/descriptor");
    let data: Value = line.and_then(|line| line.data.parse().ok()).unwrap_or_default();
    SubagentDescriptor {
        label: data["label"].as_str().unwrap_or("subagent").into(),
        depth,
        persona: data["persona"].as_str().map(String::from),
        tools: ToolFilter::deserialize(&data["toolFilter"]).unwrap_or_default(),
        ..SubagentDescriptor::default()
    }
}

/// The parent's model has heard of it already, in the original's own words.
fn ending(member: Member, child: &SessionState) -> SubagentSettled {
    let (status, text) = match &child.progress.turn_end {
        Some(TurnEndReason::Completed) => {
            (SubagentStatus::Completed, child.progress.answer.clone())
        }
        Some(TurnEndReason::Error { error }) => (SubagentStatus::Failed, error.message.clone()),
        Some(TurnEndReason::Aborted) | None => (SubagentStatus::Stopped, String::new()),
        Some(_) => (SubagentStatus::Failed, child.progress.answer.clone()),
    };
    let Spend { usage, unpriced } = child.usage.tree();
    SubagentSettled {
        member,
        status,
        text,
        value: None,
        changes: None,
        files: Default::default(),
        usage,
        unpriced,
    }
}
