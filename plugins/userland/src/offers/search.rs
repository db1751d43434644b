//! A plugin's search engine, for `web_search`.

use std::sync::Arc;

use anyhow::Context;
use dsh_actors::{
    BoxFuture,
    seams::{Query, SearchEngine, SearchHit, SearchProvider},
    tool::ToolError,
};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::json;

use crate::{instance::Instance, link::parse, visit::Visit};

struct Engine {
    instance: Arc<Instance>,
    handler: u32,
}

#[derive(Deserialize)]
struct Found {
    hits: Vec<Hit>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct Hit {
    url: String,
    title: String,
    #[serde(default)]
    excerpt: String,
    date: Option<String>,
}

pub fn register(instance: &Arc<Instance>, handler: u32, name: String) {
    let engine = Box::new(Engine { instance: instance.clone(), handler });
    instance.scope.register(SearchProvider { name, engine });
}

impl SearchEngine for Engine {
    fn search<'a>(&'a self, query: Query<'a>) -> BoxFuture<'a, Result<Vec<SearchHit>, ToolError>> {
        async move {
            let (plugin, visit) = (self.instance.name(), Visit::new(&self.instance, None));
            let said =
                visit.run(self.handler, json!({"query": query.text, "count": query.count})).await;
            let Found { hits, cost } = said
                .and_then(parse)
                .with_context(|| format!("the search of the plugin {plugin} failed"))?;
            cost.into_iter().filter(|cost| *cost > 0.0).for_each(query.charge);
            let hit = |Hit { url, title, excerpt, date }| SearchHit { url, title, excerpt, date };
            Ok(hits.into_iter().map(hit).collect())
        }
        .boxed()
    }

    fn is_added(&self) -> bool {
        true
    }
}
