//! Where a session's money went: on which model, in which turn, and to which subagent.

use std::collections::{BTreeMap, HashMap};

use dsh_events::{Event, HeaderChange, Member, SessionEvent, Source};

use crate::{Projection, Spend, UsageTotals, columns, cost, count, glimpse, tokens_and_cost};

/// How many of its dearest lines a section names.
const NAMED: usize = 5;
const LABEL_CHARS: usize = 30;

/// It shares out exactly what [`UsageTotals`] counts.
#[derive(Default)]
pub struct Bill {
    totals: UsageTotals,
    model: String,
    /// The open turn, or `None` between turns.
    turn: Option<u32>,
    prompts: HashMap<Option<u32>, String>,
    labels: HashMap<Member, String>,
    /// When each subagent was last set going. Its cost belongs there, whenever it ends.
    began: HashMap<Member, Option<u32>>,
    models: BTreeMap<String, Spend>,
    turns: BTreeMap<Option<u32>, Spend>,
    subagents: BTreeMap<Member, Spend>,
}

impl Bill {
    /// Whether events of this kind can be passed over.
    pub fn ignores(kind: &str) -> bool {
        kind.starts_with("tool/") || kind.starts_with("workspace/")
    }

    /// The bill as a table for people.
    pub fn report(&self) -> String {
        let (total, inherited) = (self.totals.tree(), self.totals.inherited);
        let mut text = match total == Spend::default() {
            true => "This session has spent nothing yet.".to_owned(),
            false => format!("In all: {}", tokens_and_cost(&total)),
        };
        let label = |known: Option<&String>| known.cloned().unwrap_or_default();
        let turns = self.turns.iter().map(|(turn, spend)| match turn {
            Some(number) => (format!("{number} {}", label(self.prompts.get(turn))), *spend),
            None => ("between turns".into(), *spend),
        });
        let subagents = (self.subagents.iter())
            .map(|(child, spend)| (format!("{child} {}", label(self.labels.get(child))), *spend));
        let rows = [
            section("The agent itself", self.models.clone().into_iter().collect()),
            section("Subagents", subagents.collect()),
            section("By turn, with subagents", turns.collect()),
        ];
        if rows.iter().any(|it| !it.is_empty()) {
            let heading = ["", "in", "cached", "out", "cost"].map(String::from).to_vec();
            text += &format!("\n{}", columns(&[vec![heading], rows.concat()].concat()));
        }
        if inherited != Spend::default() {
            text +=
                &format!("\nBefore this fork, and not counted: {}", tokens_and_cost(&inherited));
        }
        text
    }
}

fn section(heading: &str, mut lines: Vec<(String, Spend)>) -> Vec<Vec<String>> {
    let size = |it: &Spend| (it.usage.cost.unwrap_or_default(), it.usage.prompt_tokens());
    lines.sort_by(|a, b| size(&b.1).partial_cmp(&size(&a.1)).unwrap_or(std::cmp::Ordering::Equal));
    let rest = lines.split_off(lines.len().min(NAMED));
    lines.extend(
        (!rest.is_empty()).then(|| (count(rest.len(), "other"), rest.iter().map(|it| it.1).sum())),
    );
    let row = |(name, spend): &(String, Spend)| {
        let usage = spend.usage;
        let tokens = [usage.prompt_tokens(), usage.cache_read_tokens, usage.output_tokens];
        let name = format!("  {}", glimpse(name, 40));
        [name].into_iter().chain(tokens.map(|it| it.to_string())).chain([cost(spend)]).collect()
    };
    let heading = (!lines.is_empty()).then(|| vec![heading.to_owned()]);
    heading.into_iter().chain(lines.iter().map(row)).collect()
}

impl Projection for Bill {
    fn apply(&mut self, whole @ SessionEvent { event, .. }: &SessionEvent) {
        let (own, below) = (self.totals.session, self.totals.subagents);
        self.totals.apply(whole);
        match event {
            Event::Branch(_) | Event::EndSeed(_) => {
                (self.models, self.turns, self.subagents) = Default::default();
                return;
            }
            Event::RequestHeader(HeaderChange { header, .. }) => {
                self.model = format!("{}/{}", header.config.provider, header.config.model)
            }
            Event::TurnStart(start) => self.turn = Some(start.turn),
            Event::TurnEnd(_) => self.turn = None,
            Event::UserMessage(message) if message.source == Source::User => {
                let prompt = || glimpse(&message.text(), LABEL_CHARS);
                self.prompts.entry(self.turn).or_insert_with(prompt);
            }
            Event::SubagentStarted(started) => {
                self.labels.insert(started.member, glimpse(&started.label, LABEL_CHARS));
                self.began.insert(started.member, self.turn);
            }
            Event::SubagentResumed(resumed) => drop(self.began.insert(resumed.member, self.turn)),
            _ => {}
        }
        let (spent, line) = match event {
            _ if (own, below) == (self.totals.session, self.totals.subagents) => return,
            Event::SubagentSettled(end) => {
                (self.totals.subagents.beyond(below), self.subagents.entry(end.member).or_default())
            }
            Event::TryEnded(_) => (
                self.totals.subagents.beyond(below),
                self.models.entry("tries".into()).or_default(),
            ),
            Event::ScriptAnswer(answer) => (
                self.totals.session.beyond(own),
                self.models.entry(format!("plugin {}", answer.plugin)).or_default(),
            ),
            Event::Summary(_) | Event::SummaryFailure(_) => (
                self.totals.session.beyond(own),
                self.models.entry("summaries".into()).or_default(),
            ),
            _ => (
                self.totals.session.beyond(own),
                self.models.entry(self.model.clone()).or_default(),
            ),
        };
        *line += spent;
        let turn = match event {
            Event::SubagentSettled(end) => self.began.get(&end.member).copied().flatten(),
            _ => self.turn,
        };
        *self.turns.entry(turn).or_default() += spent;
    }
}
