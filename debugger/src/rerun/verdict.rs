//! Finds the first thing that differs between a recording and its rerun.

use std::collections::{BTreeSet, HashMap};

use dsh_events::{Event, Member, Occasion, Seq};
use dsh_snapshots::Archive;
use dsh_store::Reader;

use crate::compare::{
    brief,
    facts::{Delta, Fact, Kind, delta, facts, first_difference, whole_delta},
    mask::Mask,
    parting,
    run::Run,
};

pub struct Side<'a> {
    pub run: &'a Run,
    pub root: &'a Reader,
    pub archive: &'a Archive,
}

pub struct Comparison<'a> {
    pub sides: [Side<'a>; 2],
    pub mask: Mask,
    /// Context that a rerun cannot have as the recording had it.
    pub unlike_topics: Vec<&'static str>,
    /// Whether each change to a file can be put down to one call.
    pub by_call: bool,
}

impl Comparison<'_> {
    pub fn in_steps(&self) -> Option<String> {
        let recorded = self.sides[0].run;
        let in_members = recorded.members().into_iter().filter_map(|member| {
            let found = [self.in_conversation(member), self.in_calls_files(member)];
            let (seq, text) = found.into_iter().flatten().min_by_key(|(seq, _)| *seq)?;
            let order = recorded.events.iter().position(|it| (it.0, it.1.seq) == (member, seq));
            let id = self.sides[0].root.id().relative(member);
            Some((order, format!("at event {seq} of session {id}, {text}")))
        });
        in_members.min().map(|(_, text)| text)
    }

    pub fn at_the_end(&self) -> Option<String> {
        self.has_snapshots().then_some(())?;
        let [a, b] = self.sides.each_ref().map(|it| whole_delta(it.archive, it.root, &self.mask));
        Some(format!("at the end, {}", in_files(&a, &b)?))
    }

    fn has_snapshots(&self) -> bool {
        let mut events = self.sides[0].run.events.iter();
        events.any(|(_, it)| matches!(&it.event, Event::Snapshot(it) if it.tree.is_some()))
    }

    fn in_conversation(&self, member: Member) -> Option<(Seq, String)> {
        let [then, now] = self.sides.each_ref().map(|side| {
            let mut facts = facts(side.run.of(member), &self.mask);
            let is_unlike = |it: &Fact| {
                it.what
                    .strip_prefix("the context ")
                    .is_some_and(|it| self.unlike_topics.contains(&it))
            };
            facts.retain(|it| !is_unlike(it));
            // What follows the last answer was never seen to be answered.
            facts.truncate(
                facts.iter().rposition(|it| it.kind != Kind::Request).map_or(0, |it| it + 1),
            );
            facts
        });
        let place = first_difference(&then, &now)?;
        let (old, new) = (then.get(place)?, now.get(place)?);
        let what = brief(&old.what, 100);
        let heading = match old.kind {
            _ if old.what != new.what => {
                format!("the request differs: it had {what}, and now has {}", brief(&new.what, 100))
            }
            Kind::Request => format!("the request differs in {what}"),
            _ => format!("{what} differs"),
        };
        Some((old.seq, format!("{heading}:\n{}", parting(&old.text, &new.text))))
    }

    fn in_calls_files(&self, member: Member) -> Option<(Seq, String)> {
        (self.by_call && self.has_snapshots()).then_some(())?;
        let [then, now] = self.sides.each_ref().map(|side| {
            let (mut changed, mut results) = (HashMap::new(), Vec::new());
            for event in side.run.of(member) {
                match &event.event {
                    Event::Snapshot(it) => {
                        if let Occasion::AfterCall { call_id } = &it.occasion {
                            changed.insert(call_id, it);
                        }
                    }
                    Event::ToolResult(it) if it.meta.within.is_none() => {
                        let snapshot =
                            it.message.tool_call_id.as_ref().and_then(|id| changed.remove(id));
                        results.push((event.seq, it.error.is_some(), snapshot));
                    }
                    _ => {}
                }
            }
            results
        });
        then.into_iter().zip(now).filter(|(old, _)| !old.1).find_map(|(old, new)| {
            let [a, b] = [(0, old.2), (1, new.2)].map(|(side, snapshot)| {
                let archive = self.sides[side].archive;
                snapshot.map(|it| delta(archive, it.parent.as_ref(), it.tree.as_ref(), &self.mask))
            });
            Some((old.0, in_files(&a.unwrap_or_default(), &b.unwrap_or_default())?))
        })
    }
}

fn in_files(then: &Delta, now: &Delta) -> Option<String> {
    let paths: BTreeSet<_> = then.keys().chain(now.keys()).collect();
    let path = paths.into_iter().find(|path| then.get(*path) != now.get(*path))?;
    let [old, new] = [then, now].map(|it| it.get(path).map_or("(unchanged)", |(_, text)| text));
    Some(format!("the file {} differs:\n{}", brief(path, 200), parting(old, new)))
}
