//! A root's log and those of its subagents, as one tree in the order of their times.

use std::collections::{HashSet, VecDeque};

use anyhow::{Context, Result, bail};
use dsh_actors::id_for;
use dsh_events::*;
use dsh_projections::{SessionState, Spend};
use dsh_store::{Append, BlobStore, Link, Store};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Family, SESSIONS,
    log::{Line, Log},
    message::Messages,
    session::Converter,
};
use crate::{shell::Shell, warn};

/// The kind of an imported root's second event.
const ORIGIN: &str = "import/original";
const ORIGIN_SEQ: Seq = 1;

#[derive(PartialEq, Serialize, Deserialize)]
struct Origin {
    id: String,
    /// Of all the tree's events.
    digest: String,
}

struct Source<'a> {
    log: &'a Log,
    lines: Vec<Line>,
    parent: Option<Member>,
    depth: u32,
    /// Never before its parent.
    born: Millis,
}

/// What a parent is told of its children, with the time of each.
type News = Vec<(Millis, Event)>;

/// Returns the tree's id here, and whether it is new.
pub fn import(shell: &Shell, root: &Log, family: &Family) -> Result<(SessionId, bool)> {
    let (sources, store) = (gather(root, family)?, shell.store());
    let origin = Origin { id: root.header.id.clone(), digest: digest(&sources) };
    let same = id_for(&origin.id);
    // A log that has grown since it was imported must not replace what was done here since.
    let other = SessionId::from(format!("{same}-{}", &origin.digest[..8]));
    if let Some(id) = [&same, &other].into_iter().find(|id| holds(&store, id, &origin)) {
        return Ok((id.clone(), false));
    }
    let Some(id) = [&same, &other].into_iter().find(|id| store.tree(id).is_err()) else {
        bail!("there are other sessions named {same} and {other}");
    };

    let own = shell.launch.home.join(SESSIONS).canonicalize();
    let is_own = own.is_ok_and(|own| root.path.starts_with(own)) && root.header.cwd.is_some();
    let blobs = BlobStore::new(&shell.launch.home);
    let (_lease, pack) = (blobs.lease()?, blobs.pack());
    let appends = convert_all(&sources, &Messages::new(&root.path, &pack), is_own, &origin)?;
    pack.commit()?;
    dsh_journal::adopt(&store, id, |append| {
        appends.into_iter().try_for_each(append).map(|()| pack.keep())
    })?;
    if *id != same {
        warn(&format!("{same} is taken, by an earlier import or another session, so this is {id}"));
    }
    if !is_own {
        warn(&format!(
            "{id} is from outside this home's {SESSIONS}/, so its folder and permissions are left \
             out; go on with \"dsh resume {id} --cwd DIR\""
        ));
    }
    Ok((id.clone(), true))
}

/// The tree's sessions in the order of their births, which is that of their numbers.
fn gather<'a>(root: &'a Log, family: &Family<'a>) -> Result<Vec<Source<'a>>> {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting = vec![(root.header.created_at, root, None, 0)];
    while let Some(eldest) = (0..waiting.len()).min_by_key(|place| waiting[*place].0) {
        let (born, log, parent, depth) = waiting.remove(eldest);
        if seen.insert(&log.header.id) {
            let member = Some(Member::try_from(sources.len())?);
            let child = |log: &&'a Log| (log.header.created_at.max(born), *log, member, depth + 1);
            waiting.extend(family.children_of(log).iter().map(child));
            let lines = log.lines().map_err(|error| within(log, parent, error))?;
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

fn digest(sources: &[Source]) -> String {
    let mut digest = blake3::Hasher::new();
    // The original adds this marker whenever it merely opens a session.
    let lines = sources.iter().flat_map(|it| &it.lines).filter(|it| it.kind != "session/end-seed");
    for Line { kind, time, data, .. } in lines {
        digest.update(kind.as_bytes()).update(&time.to_le_bytes()).update(data.as_str().as_bytes());
    }
    digest.finalize().to_hex().to_string()
}

fn holds(store: &Store, id: &SessionId, origin: &Origin) -> bool {
    let record = store.tree(id).and_then(|tree| tree.read()?.get(ORIGIN_SEQ)).ok().flatten();
    let stored = record.as_deref().and_then(|record| Record::decode(record).ok());
    stored.is_some_and(|stored| {
        stored.kind == ORIGIN
            && serde_json::from_str::<Origin>(stored.payload).is_ok_and(|it| it == *origin)
    })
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
        let (member, header) = (Member::try_from(place)?, &source.log.header);
        let mut session = Converter::new(messages, is_own, source.born);
        let cwd = header.cwd.clone().unwrap_or_default();
        session.push(Event::SessionStart(SessionStart { cwd }))?;
        if member == ROOT {
            let data = Json::new(origin)?;
            session.push_as_is(Event::Plugin(PluginEvent { kind: ORIGIN.into(), data }))?;
        }
        let opening = convert(source, &mut session, std::mem::take(&mut news[place]))
            .map_err(|error| within(source.log, source.parent, error))?;
        let mut clock = source.born;
        for (seq, (time, record)) in (0..).zip(session.records) {
            // A subagent has its task before its parent says that it has started.
            clock = if seq < opening { clock } else { clock.max(time) };
            let link = source.parent.filter(|_| seq == 0).map(|parent| Link { parent, start: 0 });
            placed.push(((clock, seq >= opening, member), Append { member, seq, record, link }));
        }
        if let Some(parent) = source.parent {
            let label = session.state.family.descriptor.label.clone();
            let (key, handover) = (header.id.clone(), Handover::Plugin);
            let started = SubagentStarted { member, key, label, runner: None, handover };
            news[parent as usize].extend([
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
    let inherited = source.lines.iter().rposition(is_cut).map_or(0, |cut| cut + 1);
    let take = |session: &mut Converter, line: &Line| {
        session.take(line).with_context(|| format!("event {} ({})", line.seq, line.kind))
    };
    // A cut inside a turn is followed by the events that close that turn.
    let mut own = &source.lines[..];
    while let [line, rest @ ..] = own
        && (line.seq < inherited as Seq || session.state.position.phase() != Phase::Idle)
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
        (None, Some(parent)) if inherited > 0 => {
            session.push(Event::EndSeed(EndSeed { parent_session: id_for(parent) }))?;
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
    let spend: Spend = [child.usage.session, child.family.spend()].into_iter().sum();
    SubagentSettled { member, status, text, value: None, changes: None, usage: spend.usage }
}
