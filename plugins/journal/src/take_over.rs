//! Opens a stored tree for writing. One that is damaged, or of a newer format, is refused unchanged.

use std::{panic::resume_unwind, sync::Arc, thread};

use anyhow::Result;
use dsh_events::*;
use dsh_projections::SessionState;
use dsh_records::{Claim, Loss, Reader, Tree, Writer};

use crate::{
    amend::extend,
    checkpoint::{Checkpoint, Schedule},
    load,
    read::{load_until, load_with_schedule},
};

const MAY_HAVE_RUN: &str = "Error: the outcome of this call is unknown, because the end of the \
session's record was lost. It has not been run again. Check before you repeat it.";

const MAY_HAVE_GONE_ON: &str = "The end of this session's record was lost in a storage fault. You \
may have done more than the history shows: check before you repeat anything that has an effect.";

pub struct Stored {
    pub root: (SessionState, Schedule),
    pub last_member: Member,
    /// The tree as it was found.
    pub found: Reader,
    /// What the user must be told about it.
    pub warning: Option<String>,
}

pub fn take_over(tree: Tree) -> Result<(Claim, (Writer, Stored))> {
    let claim = tree.claim()?.take_over()?;
    match open(&claim) {
        Ok(stored) => Ok((claim, stored)),
        Err(error) => {
            claim.release();
            Err(error)
        }
    }
}

fn open(claim: &Claim) -> Result<(Writer, Stored)> {
    // Decoding the checkpoint takes about as long as opening the database, so the two overlap.
    let tree = Tree::clone(claim);
    let decoding = thread::Builder::new().spawn(move || Checkpoint::read(&tree, ROOT))?;
    // A writer changes the database just by opening it, so a reader goes first.
    let found = claim.read()?.relative(ROOT)?;
    let checkpoint = decoding.join().unwrap_or_else(|panic| resume_unwind(panic));
    let mut root = load_until(checkpoint, &found, Seq::MAX)?;
    let (writer, warning) = match found.loss() {
        None => (claim.open_journal()?, None),
        Some(loss) => {
            let (writer, aside) = claim.open_journal_past_loss()?;
            let (id, last) = (found.id(), root.0.position.next_seq() - 1);
            let text = format!(
                "{loss}. Session {id} goes on from event {last}; the files as they were are kept in {}",
                aside.display()
            );
            if let Loss::Cut(..) = loss {
                guard_against_repeats(claim, &writer)?;
            }
            root = load_with_schedule(claim, &writer)?;
            let notice = Event::Notice(Notice { text: text.clone() });
            extend(&writer, &writer, &mut root.0, vec![notice])?;
            writer.append(&[], true)?;
            (writer, Some(text))
        }
    };
    let last_member = writer.last_member()?;
    Ok((writer, Stored { root, last_member, found, warning }))
}

/// Any call may have started in the part that is lost, so none that is open is run.
fn guard_against_repeats(claim: &Claim, writer: &Writer) -> Result<()> {
    for member in Member::through(writer.last_member()?) {
        // A subagent that cannot be loaded cannot run either.
        let Ok(reader) = writer.relative(member) else { continue };
        let Ok(mut state) = load(claim, &reader) else { continue };
        if member != ROOT && state.position.phase() == Phase::Idle {
            continue;
        }
        let Step { turn, step } = state.position.at();
        let unknown = |open: &OpenCall| {
            let text = vec![Block::text(MAY_HAVE_RUN)];
            Event::ToolResult(ToolResult {
                turn,
                step,
                message: Arc::new(Message::tool_result(open.call.id.clone(), text, true)),
                error: Some(ToolFailure { code: ToolCode::TOOL_OUTCOME_UNKNOWN }),
                meta: ToolMeta::default(),
            })
        };
        let mut events: Vec<_> = state.position.open_calls().iter().map(unknown).collect();
        let source = Source::Plugin { plugin: "journal".into() };
        let message = Message::new(Role::User, source, vec![Block::text(MAY_HAVE_GONE_ON)]);
        events.push(Event::InboxSplice(InboxSplice {
            target: Queue::NextStep,
            start: state.inbox.queue(Queue::NextStep).len(),
            removed_count: 0,
            inserted: vec![Arc::new(message)],
        }));
        extend(writer, &reader, &mut state, events)?;
    }
    Ok(())
}
