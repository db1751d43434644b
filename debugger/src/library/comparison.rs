//! Where two runs part, and what each did and cost.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use dsh_actors::seams::{ComparedRun, Comparison, Parting};
use dsh_events::{Event, ROOT, Seq, SessionEvent, SessionId, Source};
use dsh_projections::{Projection, Spend, UsageTotals, WorkingTime};
use dsh_store::Reader;
use serde_json::Value;

use super::Home;
use crate::compare::{
    facts::{Delta, Fact, facts, first_difference, own_delta},
    mask::Mask,
    run::Run,
};

struct Side {
    id: SessionId,
    events: Vec<SessionEvent>,
    facts: Vec<Fact>,
    files: Delta,
    spend: Spend,
    inherited: Spend,
    time: WorkingTime,
    model: String,
}

impl Home {
    pub fn compare(&self, a: &Reader, b: &Reader) -> Result<Comparison> {
        let (a, b) = (Side::read(self, a)?, Side::read(self, b)?);
        let place = first_difference(&a.facts, &b.facts);
        let paths: BTreeSet<_> = a.files.keys().chain(b.files.keys()).collect();
        let differing = paths.into_iter().filter(|it| a.files.get(*it) != b.files.get(*it));
        let differing = differing.cloned().collect();
        Ok(Comparison { same: place.is_none(), a: a.sum_up(place), b: b.sum_up(place), differing })
    }
}

impl Side {
    fn read(home: &Home, reader: &Reader) -> Result<Self> {
        let (run, own) = (Run::read(reader)?, reader.member());
        let mask = Mask::new(run.workspaces().map(|(_, path)| path), &[&home.launch.home])?;
        let events: Vec<_> = run.of(own).cloned().collect();
        let spend_of = |member| {
            let paid = run.of(member).filter(|it| !matches!(it.event, Event::EndSeed(_)));
            UsageTotals::fold(paid).session
        };
        let model = events.iter().rev().find_map(|it| match &it.event {
            Event::ModelSelection(model) => Some(model.to_string()),
            _ => None,
        });
        Ok(Self {
            id: reader.id().clone(),
            facts: facts(events.iter().filter(|it| !is_fork_note(it)), &mask),
            files: own_delta(&home.archive, reader, &mask),
            // A root's members are read themselves, so that those which never settled count too.
            spend: match own == ROOT {
                true => run.members().into_iter().map(spend_of).sum(),
                false => UsageTotals::fold(&events).tree(),
            },
            inherited: UsageTotals::fold(&events).inherited,
            time: WorkingTime::fold(&events),
            model: model.unwrap_or_default(),
            events,
        })
    }

    /// Each call from this event on, as its tool and its arguments.
    fn calls(&self, from: Seq) -> Vec<(&str, String)> {
        let messages = self.events.iter().filter(|it| it.seq >= from);
        let calls = messages.filter_map(|it| it.event.history_message()).flat_map(|it| it.calls());
        let gist = |arguments: &str| {
            let parsed: Value = serde_json::from_str(arguments).unwrap_or_default();
            let first = parsed.as_object().and_then(|it| it.values().find_map(Value::as_str));
            first.unwrap_or(arguments).to_owned()
        };
        calls.map(|call| (call.name.as_str(), gist(&call.arguments))).collect()
    }

    /// `place` is that of the first fact that differs.
    fn sum_up(self, place: Option<usize>) -> ComparedRun {
        let parting = place.and_then(|place| self.facts.get(place));
        let mut calls = BTreeMap::new();
        self.calls(Seq::FIRST)
            .into_iter()
            .for_each(|(name, _)| *calls.entry(name.into()).or_default() += 1);
        let since = self.calls(parting.map_or(Seq::MAX, |it| it.seq));
        ComparedRun {
            calls,
            calls_since: since.into_iter().map(|(name, gist)| format!("{name} {gist}")).collect(),
            parts_at: parting.map(|it| Parting {
                seq: it.seq,
                what: it.what.clone(),
                text: it.text.clone(),
            }),
            session: self.id,
            model: self.model,
            files: self.files.into_iter().map(|(path, (kind, _))| (path, kind)).collect(),
            spend: self.spend,
            inherited: self.inherited,
            time_ms: self.time.total,
            inherited_time_ms: self.time.inherited,
        }
    }
}

/// That a fork is told that it is one says nothing of where it went another way.
fn is_fork_note(event: &SessionEvent) -> bool {
    matches!(&event.event, Event::UserMessage(message)
        if matches!(&message.source, Source::Plugin { plugin } if plugin == dsh_snapshots::PLUGIN))
}
