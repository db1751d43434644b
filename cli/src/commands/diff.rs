//! `dsh diff`: where two runs part, and what each did and cost.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Write, stdout},
};

use anyhow::Result;
use dsh_events::{Event, Millis, ROOT, Seq, SessionEvent, SessionId, Source};
use dsh_projections::{Projection, Spend, UsageTotals, cost, duration};
use serde_json::{Value, json};

use crate::{
    compare::{
        brief,
        facts::{Delta, Fact, facts, first_difference, whole_delta},
        mask::Mask,
        parting,
        run::Run,
    },
    shell::Shell,
};

const COLUMN: usize = 42;
const SHOWN_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct Diff {
    /// A session
    a: String,
    /// Another, such as a fork of it
    b: String,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

struct Side {
    id: SessionId,
    events: Vec<SessionEvent>,
    facts: Vec<Fact>,
    files: Delta,
    /// Of its subagents too, and of what a fork copied.
    spend: Spend,
    time: Millis,
    model: String,
}

impl Diff {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let sides = [Side::read(shell, &self.a)?, Side::read(shell, &self.b)?];
        let place = first_difference(&sides[0].facts, &sides[1].facts);
        let mut out = stdout().lock();
        if self.json {
            let [a, b] = sides.each_ref().map(|side| side.json(place));
            writeln!(out, "{}", json!({"same": place.is_none(), "a": a, "b": b}))?;
        } else {
            write!(out, "{}\n{}", where_they_part(&sides, place), table(&sides, place))?;
        }
        Ok(0)
    }
}

impl Side {
    fn read(shell: &Shell, given: &str) -> Result<Self> {
        let reader = shell.session(Some(given))?.read()?;
        let (run, own) = (Run::read(&reader)?, reader.member());
        let mask = Mask::new(run.workspaces().map(|(_, path)| path), &[&shell.launch.home])?;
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
            files: whole_delta(&shell.archive()?, &reader, &mask),
            spend: run
                .members()
                .into_iter()
                .filter(|it| own == ROOT || *it == own)
                .map(spend_of)
                .sum(),
            time: working_time(&events),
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

    fn counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.calls(0).into_iter().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
        counts
    }

    fn parts_at(&self, place: Option<usize>) -> Option<&Fact> {
        self.facts.get(place?)
    }

    fn json(&self, place: Option<usize>) -> Value {
        let parts =
            self.parts_at(place).map(|it| json!({"seq": it.seq, "what": it.what, "text": it.text}));
        let files: BTreeMap<_, _> =
            self.files.iter().map(|(path, (kind, _))| (path, kind)).collect();
        json!({
            "session": self.id, "partsAt": parts, "model": self.model, "calls": self.counts(),
            "files": files, "usage": self.spend.usage, "timeMs": self.time,
        })
    }
}

/// That a fork is told that it is one says nothing of where it went another way.
fn is_fork_note(event: &SessionEvent) -> bool {
    matches!(&event.event, Event::UserMessage(message)
        if matches!(&message.source, Source::Plugin { plugin } if plugin == dsh_snapshots::PLUGIN))
}

/// The time inside turns, without the pause before a fork or before a request that was made again.
fn working_time(events: &[SessionEvent]) -> Millis {
    let (mut total, mut is_open, mut is_stale) = (0 as Millis, false, false);
    for (before, now) in events.iter().zip(events.iter().skip(1)) {
        is_open = match before.event {
            Event::TurnStart(_) => true,
            Event::TurnEnd(_) => false,
            _ => is_open,
        };
        is_stale |= matches!(now.event, Event::EndSeed(_));
        let is_after_crash = matches!(&now.event, Event::ToolResult(result)
            if result.error.iter().any(|error| error.code == "TOOL_OUTCOME_UNKNOWN"));
        if is_open && !is_stale && !is_after_crash && !matches!(now.event, Event::LlmRequest(_)) {
            total = total.saturating_add(now.time.saturating_sub(before.time).max(0));
        }
        is_stale &= !matches!(now.event, Event::LlmRequest(_) | Event::ToolStart(_));
    }
    total
}

fn where_they_part(sides: &[Side; 2], place: Option<usize>) -> String {
    if place.is_none() {
        return "The conversations are the same, but for ids, times and the workspace's path.\n"
            .into();
    }
    let mut text = "The runs part at:\n".to_owned();
    for (mark, side) in ['-', '+'].into_iter().zip(sides) {
        let here =
            side.parts_at(place).map(|it| format!("event {}, {}", it.seq, brief(&it.what, 80)));
        text += &format!("{mark} {}: {}\n", side.id, here.as_deref().unwrap_or("its end"));
    }
    let [a, b] = sides.each_ref().map(|side| side.parts_at(place).map_or("", |it| &it.text));
    text + &parting(a, b)
}

fn table(sides: &[Side; 2], place: Option<usize>) -> String {
    let mut text = String::new();
    let mut row = |label: &str, cell: &dyn Fn(&Side) -> String| {
        let [a, b] = sides.each_ref().map(|side| brief(&cell(side), COLUMN - 2));
        text += format!("{label:<12}{a:<COLUMN$}{b}").trim_end();
        text.push('\n');
    };
    row("", &|side| side.id.to_string());
    row("model", &|side| side.model.clone());
    row("tokens in", &|side| side.spend.usage.prompt_tokens().to_string());
    row("tokens out", &|side| side.spend.usage.output_tokens.to_string());
    row("cost", &|side| cost(&side.spend));
    row("time", &|side| duration(side.time));
    row("calls", &|side| side.calls(0).len().to_string());
    let since = |side: &Side| -> Vec<String> {
        let calls = side.calls(side.parts_at(place).map_or(Seq::MAX, |it| it.seq));
        calls.into_iter().map(|(name, gist)| format!("{name} {gist}")).collect()
    };
    let longest = sides.iter().map(|side| since(side).len()).max().unwrap_or(0);
    for n in 0..longest.min(SHOWN_ROWS) {
        row(if n == 0 { "since then" } else { "" }, &|side| {
            since(side).into_iter().nth(n).unwrap_or_default()
        });
    }
    if longest > SHOWN_ROWS {
        row("", &|side| format!("and {} more", since(side).len().saturating_sub(SHOWN_ROWS)));
    }
    row("files", &|side| format!("{} changed", side.files.len()));
    let mut paths =
        Vec::from_iter(sides.iter().flat_map(|it| it.files.keys()).collect::<BTreeSet<_>>());
    let is_same = |path: &String| sides[0].files.get(path) == sides[1].files.get(path);
    paths.sort_by_key(|path| is_same(path));
    for path in paths.into_iter().take(SHOWN_ROWS) {
        row(if is_same(path) { "  same" } else { "  differs" }, &|side| {
            side.files.get(path).map(|(kind, _)| format!("{kind} {path}")).unwrap_or_default()
        });
    }
    text
}
