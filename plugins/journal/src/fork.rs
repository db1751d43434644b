//! A fork is a new tree that starts with a copy of its parent's records, so each outlives the other.

use std::{collections::BTreeMap, ops::Range, panic::resume_unwind, thread};

use anyhow::{Result, ensure};
use dsh_actors::new_id;
use dsh_events::{
    EndSeed, Event, Member, Notice, ROOT, RecordError, Seq, SessionEvent, SessionId, UndoPoint,
};
use dsh_projections::{History, Listing, SessionState};
use dsh_records::{Append, Claim, Reader, Store, Tree, Writer};

use crate::{amend::extend, fold, load_before, summary};

const BATCH_BYTES: usize = 1 << 20;

/// Copies the whole tree as it was at the event `at` of one of its sessions, and returns the new
/// root. That session also gets whatever `more` makes of its state there. The parent is only read.
pub fn fork(
    store: &Store,
    parent: &Reader,
    at: Seq,
    undo: Option<UndoPoint>,
    more: impl FnOnce(&SessionState) -> Result<Vec<Event>>,
) -> Result<SessionId> {
    ensure!(at < parent.end()?, "session {} has no event {at}", parent.id());
    let (tree, id) = (store.tree(parent.id())?, SessionId::from(new_id()));
    let claim = store.stage(&id)?;
    let filled = fill(&claim, &tree, parent, at, undo, more);
    summary::publish(claim, &id, filled).map(|()| id)
}

fn fill(
    claim: &Claim,
    tree: &Tree,
    parent: &Reader,
    at: Seq,
    undo: Option<UndoPoint>,
    more: impl FnOnce(&SessionState) -> Result<Vec<Event>>,
) -> Result<Listing> {
    let (runs, old_root) = (parent.runs_until(at)?, parent.relative(ROOT)?);
    let forked = runs.last().map_or(ROOT, |(member, _)| *member);
    let root_end = match runs.iter().rfind(|(member, _)| *member == ROOT) {
        Some((_, run)) if run.end < Seq::MAX => run.end,
        _ => old_root.end()?,
    };
    // The parent's checkpoint stands for nearly all of its events, so no shorter fork can use it.
    let keeps_all = root_end == old_root.end()?;
    let load = || match keeps_all {
        true => load_before(tree, &old_root, root_end),
        false => {
            let mut state = SessionState { history: History::hollow(), ..SessionState::default() };
            fold(&old_root, &mut state, root_end, |_, _, _| Ok(())).map(|()| state)
        }
    };
    let (loaded, copied) = thread::scope(|scope| {
        let copying = scope.spawn(|| {
            // The order of a tree's events is kept by writing them in that order.
            let writer = claim.create_journal()?;
            let cut = copy(parent, runs, &writer)?;
            writer.tidy()?;
            anyhow::Ok((writer, cut))
        });
        (load(), copying.join())
    });
    let mut root = loaded?;
    let (writer, cut) = copied.unwrap_or_else(|panic| resume_unwind(panic))?;
    extend(
        &writer,
        &writer,
        &mut root,
        vec![Event::EndSeed(EndSeed { parent_session: parent.id().relative(ROOT), undo })],
    )?;
    let notice = |(member, end): (Member, Seq)| {
        let text = format!(
            "subagent {member} is damaged in the parent, and lacks its events from {end} on"
        );
        Event::Notice(Notice { text })
    };
    extend(&writer, &writer, &mut root, cut.into_iter().map(notice).collect())?;
    let reader = writer.relative(forked)?;
    let mut child = (forked != ROOT).then(|| crate::load(claim, &reader)).transpose()?;
    let state = child.as_mut().unwrap_or(&mut root);
    let (events, workspace) = (more(state)?, state.settings.workspace.clone());
    let moved = events.iter().find(|event| matches!(event, Event::WorkspaceMove(_))).cloned();
    extend(&writer, &reader, state, events)?;
    // The sessions that shared its workspace move with it, or they would go on in the old one.
    if let Some(moved) = moved {
        for member in Member::through(writer.last_member()?).filter(|member| *member != forked) {
            let Ok(reader) = writer.relative(member) else { continue };
            let mut child = (member != ROOT).then(|| crate::load(claim, &reader)).transpose()?;
            let state = child.as_mut().unwrap_or(&mut root);
            if state.settings.workspace == workspace {
                extend(&writer, &reader, state, vec![moved.clone()])?;
            }
        }
    }

    writer.append(&[], true)?;
    writer.tidy()?;
    // Making a checkpoint costs more than it would save the first resume, which makes one anyway.
    if keeps_all {
        claim.inherit_checkpoint(tree).ok();
    }
    let listing = Listing::of(claim.id(), &root);
    // Freeing a long history takes a while.
    thread::spawn(move || drop(root));
    Ok(listing)
}

/// Returns the subagents that are damaged, with the first event of each that could not be copied.
fn copy(
    parent: &Reader,
    runs: Vec<(Member, Range<Seq>)>,
    writer: &Writer,
) -> Result<BTreeMap<Member, Seq>> {
    let (mut batch, mut bytes, mut cut) = (Vec::new(), 0, BTreeMap::<_, Seq>::new());
    for (member, run) in runs {
        let (source, mut next) = (parent.relative(member)?, run.start);
        let link = source.link(member)?;
        let is_orphan =
            link.is_some_and(|it| cut.get(&it.parent).is_some_and(|&end| end < it.start));
        if is_orphan || cut.contains_key(&member) {
            cut.entry(member).or_insert(Seq::FIRST);
            continue;
        }
        // The root and the session that is forked are validated when they are loaded.
        let is_bystander = member != ROOT && member != parent.member();
        let mut written = Ok(());
        let read = source.scan(run.clone(), |seq, record| {
            if is_bystander {
                SessionEvent::decode(record)?;
            }
            let link = link.filter(|link| link.start == seq);
            batch.push(Append { member, seq, record: record.into(), link });
            (bytes, next) = (bytes + record.len(), seq + 1);
            if bytes > BATCH_BYTES {
                (bytes, written) = (0, writer.load(&std::mem::take(&mut batch)));
                ensure!(written.is_ok());
            }
            anyhow::Ok(())
        });
        written?;
        match read {
            Err(error) if matches!(error.downcast_ref(), Some(RecordError::Newer(_))) => {
                return Err(error);
            }
            // A session's last run has no end, so it reads on into whatever the tree lost later.
            Err(_) if run.end == Seq::MAX && source.end().is_ok_and(|end| end == next) => {}
            Err(_) if is_bystander => drop(cut.insert(member, next)),
            read => read?,
        }
    }
    writer.append(&batch, false)?;
    Ok(cut)
}
