//! Checks a change against a session's state and appends its events, as one act.

use anyhow::{Context, Result, ensure};
use dsh_events::*;
use dsh_projections::{SessionState, glimpse};

use crate::{
    Scope, Session,
    seams::Change,
    session::{Keeper, worktree},
};

const TITLE_CHARS: usize = 200;

pub async fn make(change: Change, scope: &Scope, session: &Session) -> Result<()> {
    let change = match change {
        Change::Options(options) => Change::Options(options.fitted(scope, session).await?.into()),
        other => other,
    };
    let wants_worktree = matches!(&change, Change::Options(options) if options.worktree);
    // All actors share one thread, so nothing comes between the look and the appends.
    for event in session.read(|state| events_for(change, session.id(), state))? {
        session.append(event)?;
    }
    if wants_worktree && !matches!(session.0.keeper, Keeper::Draft) {
        worktree::enter(scope, session).await?;
    }
    Ok(())
}

fn events_for(change: Change, session: &SessionId, state: &SessionState) -> Result<Vec<Event>> {
    let SessionState { settings, inbox, scripts, .. } = state;
    let note = |message| {
        let (target, start) = (Queue::NextStep, inbox.queue(Queue::NextStep).len());
        Event::InboxSplice(InboxSplice { target, start, removed_count: 0, inserted: vec![message] })
    };
    let find = |target, id: &MessageId| {
        let start = inbox.queue(target).iter().position(|it| it.id == *id)?;
        let removal = InboxSplice { target, start, removed_count: 1, inserted: Vec::new() };
        Some((inbox.queue(target)[start].clone(), Event::InboxSplice(removal)))
    };
    let anywhere = |id| find(Queue::NextTurn, id).or_else(|| find(Queue::NextStep, id));
    Ok(match change {
        Change::Options(options) => options.changes(state)?,
        Change::Planning(active) if active == settings.planning => Vec::new(),
        Change::Planning(active) => vec![Event::PlanMode(PlanMode { active })],
        Change::Title(title) => {
            let title = glimpse(&title, TITLE_CHARS);
            ensure!(!title.is_empty(), "a title cannot be empty");
            vec![Event::Title(SessionTitle { title })]
        }
        Change::Name(name) => vec![Event::Name(name)],
        Change::Directory(cwd) if cwd == settings.cwd => Vec::new(),
        Change::Directory(cwd) => vec![Event::WorkingDirectory(DirectoryChange { cwd })],
        Change::Note(message) => vec![note(message.into())],
        Change::Withdraw(id) => anywhere(&id).map(|(_, removal)| removal).into_iter().collect(),
        Change::Promote(id) => {
            let (message, removal) = anywhere(&id).context("that message is no longer queued")?;
            // The first in the queue is what a turn that has only just begun is about to take.
            let can_join =
                state.position.phase() != Phase::Idle && inbox.due().iter().all(|it| it.id != id);
            // It is added first, so that a crash between the two events loses nothing.
            if can_join { vec![note(message), removal] } else { Vec::new() }
        }
        Change::Workflow(_) if scripts.owed.is_some() || scripts.ended.is_some() => Vec::new(),
        Change::Workflow(workflow) => vec![Event::WorkflowStart(workflow.into())],
        Change::Score(scored) => {
            let is_sound = scored.score.is_none_or(|score| (0.0..=1.0).contains(&score));
            ensure!(is_sound, "a score is a number from 0 to 1");
            vec![Event::Scored(scored)]
        }
        Change::Curve(curve) => vec![Event::Curve(curve)],
        Change::Omit(omission) => {
            for seq in &omission.events {
                ensure!(
                    state.history.place_of(*seq).is_some(),
                    "event {seq} of session {session} is no message that the model sees; \"dsh replay {session} --json\" \
                     shows them as user/message, assistant/message and tool/result"
                );
            }
            vec![Event::Omission(omission)]
        }
    })
}
