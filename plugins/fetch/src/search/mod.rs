//! The `web_search` tool: puts queries to one engine, and merges the hits.

pub mod engines;

use std::{collections::HashSet, time::Duration};

use dsh_actors::{
    Context, Plugin, Scope,
    seams::{Query, SearchHit, SearchProvider, Secrets},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Charge, Effects, Event, ToolCode, Usage};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::transfer::start_of;

const MOST_QUERIES: usize = 4;
const MOST_HITS: usize = 8;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The engine to use. Else `$DSH_WEB_SEARCH_PROVIDER`, else one that is set up in its row, or is the model's provider.
    provider: Option<String>,
}

pub fn plugin() -> Plugin {
    Plugin::new("tool-web-search", |config: Config, context: &Context| {
        let named = config.provider.or_else(|| std::env::var("DSH_WEB_SEARCH_PROVIDER").ok());
        let named = named.filter(|name| !name.is_empty());
        context.tool(WebSearch { named, scope: context.scope.clone() })
    })
}

struct WebSearch {
    named: Option<String>,
    scope: Scope,
}

/// Search the web. Gives titles, URLs and excerpts; read a page with web_fetch.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// 1 to 4 short queries
    queries: Vec<String>,
}

impl Tool for WebSearch {
    type Args = Args;
    const NAME: &str = "web_search";
    const EFFECTS: Effects = Effects::ReadOnly;

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(60))
    }

    async fn run(&self, Args { queries }: Args, call: &Invocation) -> Outcome {
        let blank = queries.iter().any(|query| query.trim().is_empty());
        if blank || !(1..=MOST_QUERIES).contains(&queries.len()) {
            let message = format!("give 1 to {MOST_QUERIES} queries, none of them blank");
            return Err(ToolError::invalid_arguments(message));
        }
        let (mut lists, mut failures) = (Vec::new(), Vec::new());
        let provider = call.session.read(|state| state.preamble.header().config.provider.clone());
        let root = self.scope.root_of(&call.session).await?;
        let charge = |cost| {
            let usage = Some(Usage { cost: Some(cost), ..Usage::default() });
            // If the journal has failed, the run is stopping anyway.
            root.append(Event::BudgetCharge(Charge { usage, ..Charge::default() })).ok();
        };
        let outcomes =
            join_all(queries.iter().map(|text| self.search(text.trim(), &provider, &charge))).await;
        for (query, outcome) in queries.iter().zip(outcomes) {
            match outcome {
                Ok(hits) => lists.push(hits),
                Err(error) => failures.push((query, error)),
            }
        }
        if let ([], [(_, error), ..]) = (&lists[..], &failures[..]) {
            return Err(error.clone());
        }
        let secrets = call.session.secrets();
        let mut parts: Vec<_> =
            (1..).zip(merge(&lists)).map(|(number, hit)| describe(number, hit, secrets)).collect();
        if parts.is_empty() {
            parts.push("No results.".into());
        }
        parts.extend(failures.iter().map(|(query, error)| format!("[{query:?} failed: {error}]")));
        Ok(Output::text(parts.join("\n\n")))
    }
}

impl WebSearch {
    /// An engine that fails is not replaced by the next, as the user did not choose to tell that one.
    async fn search(
        &self,
        text: &str,
        provider: &str,
        charge: &(dyn Fn(f64) + Sync),
    ) -> Result<Vec<SearchHit>, ToolError> {
        let query =
            Query { text, count: MOST_HITS, provider, is_named: self.named.is_some(), charge };
        let mut providers = self.scope.registered::<SearchProvider>().to_vec();
        providers.sort_by_key(|provider| !provider.engine.is_added());
        let mut needs = Vec::new();
        for provider in providers.iter() {
            if self.named.as_ref().is_some_and(|named| *named != provider.name) {
                continue;
            }
            let search = async { provider.engine.search(query).await };
            match provider.scope.run(search).await? {
                Err(error) if error.code == ToolCode::SEARCH_NOT_SET_UP => {
                    needs.push(error.message)
                }
                outcome => return outcome,
            }
        }
        if needs.is_empty() {
            let names: Vec<_> = providers.iter().map(|provider| provider.name.as_str()).collect();
            needs.push(format!("choose an engine that exists: {}", names.join(", ")));
        }
        let message = format!("search is not set up; the user can {}", needs.join(", or "));
        Err(ToolError::new(ToolCode::SEARCH_NOT_SET_UP, message))
    }
}

/// Every list's best hit, then every list's second, and so on, each URL once.
fn merge(lists: &[Vec<SearchHit>]) -> impl Iterator<Item = &SearchHit> {
    let mut seen = HashSet::new();
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let ranked =
        (0..longest).flat_map(move |rank| lists.iter().filter_map(move |hits| hits.get(rank)));
    ranked.filter(move |hit| seen.insert(&hit.url)).take(MOST_HITS)
}

fn describe(number: usize, hit: &SearchHit, secrets: &Secrets) -> String {
    let line = |text: &str, most| {
        let text = secrets.redact(text.split_whitespace().collect::<Vec<_>>().join(" "));
        start_of(&text, most).to_owned()
    };
    let date = hit.date.as_deref().map(|date| format!(" ({})", line(date, 10))).unwrap_or_default();
    let (title, url, excerpt) =
        (line(&hit.title, 200), line(&hit.url, 2048), line(&hit.excerpt, 800));
    format!("{number}. {title}{date}\n{url}\n{excerpt}").trim_end().into()
}
