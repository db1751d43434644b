//! A session's place in its tree: what it was made as, its children, and the results it is owed.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use dsh_events::*;
use serde::{Deserialize, Serialize};

use crate::Projection;

const REPORT_PREFIX: &str = "subagent-report-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// A root has no parent.
    pub parent: Option<Member>,
    /// A root has the default, unless it works in a worktree.
    pub descriptor: SubagentDescriptor,
    pub children: BTreeMap<Member, Child>,
    pub keys: BTreeMap<String, Member>,
    pub running: BTreeSet<Member>,
    /// The children that are paused, and whose results the model awaits.
    pub paused: BTreeSet<Member>,
    /// The children that have settled, and whose results have yet to be put in the inbox.
    pub unreported: BTreeSet<Member>,
    /// How many steps of this turn had a call refused with [`ToolCode::SUBAGENT_LIMIT`].
    pub refused_steps: u32,
    latest_refused_step: u32,
    /// The open calls whose result will be a child's.
    awaited: BTreeMap<CallId, Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub label: String,
    pub status: SubagentStatus,
    pub handover: Handover,
    /// The event that gave it its status. Results are read from there, so that they take no memory.
    pub since: Seq,
}

impl Family {
    /// For a root that works in a copy of its own: the folder that was copied.
    pub fn worktree_of(&self) -> Option<&Path> {
        let is_one = self.parent.is_none() && self.descriptor.copy_of.is_some();
        self.descriptor.originals.first().filter(|_| is_one).map(|it| &**it)
    }

    /// The id of the message that reports what settled at `since`.
    pub fn report_id(member: Member, since: Seq) -> MessageId {
        format!("{REPORT_PREFIX}{member}-{since}").into()
    }

    /// Whether a child has work, or a result that the session has not been given.
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty() || !self.unreported.is_empty()
    }

    fn change(&mut self, member: Member, change: impl FnOnce(&mut Child)) {
        let Some(child) = self.children.get_mut(&member) else { return };
        change(child);
        let (running, paused) =
            (child.status == SubagentStatus::Running, child.status == SubagentStatus::Paused);
        for (set, belongs) in [
            (&mut self.running, running),
            (&mut self.paused, paused && child.handover != Handover::Plugin),
            (&mut self.unreported, !running && !paused && child.handover == Handover::Message),
        ] {
            if belongs {
                set.insert(member);
            } else {
                set.remove(&member);
            }
        }
    }

    fn set_going(&mut self, member: Member, handover: &Handover, seq: Seq) {
        if let Handover::Call(call) = handover {
            self.awaited.insert(call.clone(), member);
        }
        self.change(member, |child| {
            (child.status, child.handover, child.since) =
                (SubagentStatus::Running, handover.clone(), seq);
        });
    }

    fn note_result(&mut self, result: &ToolResult) {
        if result.failed_with(ToolCode::SUBAGENT_LIMIT) && result.step != self.latest_refused_step {
            (self.refused_steps, self.latest_refused_step) = (self.refused_steps + 1, result.step);
        }
        let call = result.message.tool_call_id.as_ref();
        if let Some(member) = call.and_then(|call| self.awaited.remove(call))
            && result.is_cut_off()
        {
            self.change(member, |child| child.handover = Handover::Message);
        }
    }
}

fn reported(message: &Message) -> Option<Member> {
    message.id.as_str().strip_prefix(REPORT_PREFIX)?.split_once('-')?.0.parse().ok()
}

impl Projection for Family {
    fn apply(&mut self, SessionEvent { seq, event, .. }: &SessionEvent) {
        match event {
            Event::Branch(branch) => self.parent = Some(branch.parent),
            // A try that moves, or a fork of one, is no longer in its copy.
            Event::WorkspaceMove(_) if self.parent.is_none() => {
                self.descriptor = Default::default()
            }
            Event::SubagentDescriptor(descriptor) => self.descriptor = (**descriptor).clone(),
            Event::SubagentStarted(SubagentStarted { member, key, label, handover, .. }) => {
                let child = Child {
                    label: label.clone(),
                    status: SubagentStatus::Running,
                    handover: handover.clone(),
                    since: *seq,
                };
                self.children.insert(*member, child);
                self.keys.insert(key.clone(), *member);
                self.set_going(*member, handover, *seq);
            }
            Event::SubagentResumed(resumed) => {
                self.set_going(resumed.member, &resumed.handover, *seq)
            }
            Event::SubagentSettled(settled) => self.change(settled.member, |child| {
                (child.status, child.since) = (settled.status, *seq);
            }),
            Event::InboxSplice(splice) => {
                for member in splice.inserted.iter().filter_map(|message| reported(message)) {
                    self.unreported.remove(&member);
                }
            }
            Event::TurnStart(_) => (self.refused_steps, self.latest_refused_step) = (0, 0),
            Event::ToolResult(result) => self.note_result(result),
            _ => {}
        }
    }
}
