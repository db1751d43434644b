//! The shipped search engines, a row each: SearXNG, DeepSeek and Exa.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    BoxFuture, Context, Plugin, Scope,
    seams::{Credentials, Llm, Query, SearchEngine, SearchHit, SearchProvider},
    tool::ToolError,
};
use dsh_events::ToolCode;
use reqwest::{Client, RequestBuilder, StatusCode, Url, header::CONTENT_TYPE};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::transfer;

/// This is shorter than the tool's own limit, so that one slow query does not lose the others'
/// hits.
const PATIENCE: Duration = Duration::from_secs(45);
const LONGEST_DEEPSEEK_QUERY: usize = 128;
const DEEPSEEK: &str = "https://api.deepseek.com";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Where the engine is, in place of its variable and its default.
    #[serde(rename = "baseURL")]
    base_url: Option<String>,
    /// The name of the key to send.
    #[serde(rename = "apiKeyEnv")]
    key_name: Option<String>,
    /// What a query costs in US dollars, for an engine that does not say.
    price: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Searxng,
    DeepSeek,
    Exa,
}

pub fn plugins() -> [Plugin; 3] {
    let rows = [
        ("web-search-searxng", Api::Searxng),
        ("web-search-deepseek", Api::DeepSeek),
        ("web-search-exa", Api::Exa),
    ];
    rows.map(|(row, api)| {
        Plugin::new(row, move |config: Config, context: &Context| {
            let (credentials, scope) = (context.inject()?, context.scope.clone());
            let engine = Engine { api, config, credentials, scope, client: OnceCell::new() };
            context.register(SearchProvider { name: api.name().into(), engine: Box::new(engine) });
            Ok(())
        })
        .injects::<Credentials>()
    })
}

impl Api {
    fn name(self) -> &'static str {
        match self {
            Self::Searxng => "searxng",
            Self::DeepSeek => "deepseek",
            Self::Exa => "exa",
        }
    }

    fn base_variable(self) -> &'static str {
        match self {
            Self::Searxng => "SEARXNG_BASE_URL",
            Self::DeepSeek => "DEEPSEEK_SEARCH_BASE_URL",
            Self::Exa => "EXA_BASE_URL",
        }
    }

    fn key_name(self) -> Option<&'static str> {
        match self {
            Self::Searxng => None,
            Self::DeepSeek => Some("DEEPSEEK_API_KEY"),
            Self::Exa => Some("EXA_API_KEY"),
        }
    }

    fn endpoint(self, base: &str) -> Result<Url> {
        let base = base.trim().trim_end_matches('/');
        let url = match self {
            Self::DeepSeek => {
                let root = base.trim_end_matches("/v1").trim_end_matches("/anthropic");
                format!("{root}/v1/tools/search")
            }
            Self::Searxng | Self::Exa => format!("{}/search", base.trim_end_matches("/search")),
        };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.context("its base URL is not valid; it must start with http:// or https://")
    }

    fn request(self, client: &Client, mut url: Url, query: &str, count: usize) -> RequestBuilder {
        let body = match self {
            Self::Searxng => {
                url.query_pairs_mut().append_pair("q", query).append_pair("format", "json");
                return client.get(url);
            }
            Self::DeepSeek => json!({ "query": query, "count": count, "need_content": false }),
            Self::Exa => json!({
                "query": query,
                "numResults": count,
                "contents": { "text": { "maxCharacters": 800 } },
            }),
        };
        client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
    }
}

struct Engine {
    api: Api,
    config: Config,
    credentials: Credentials,
    scope: Scope,
    client: OnceCell<Client>,
}

impl SearchEngine for Engine {
    fn search<'a>(&'a self, query: Query<'a>) -> BoxFuture<'a, Result<Vec<SearchHit>, ToolError>> {
        Box::pin(async move {
            let lacks =
                |name: &str| ToolError::new(ToolCode::SEARCH_NOT_SET_UP, format!("set {name}"));
            let key_name = self.config.key_name.as_deref().or(self.api.key_name());
            let destinations = self.destinations(key_name).await?;
            let own = destinations.iter().find(|(provider, _)| provider == query.provider);
            let is_configured = self.config.base_url.is_some() || self.config.key_name.is_some();
            // SearXNG has no address but the one that the user gives it.
            if !(query.is_named || is_configured || own.is_some() || self.api == Api::Searxng) {
                return Err(lacks(&format!("DSH_WEB_SEARCH_PROVIDER={}", self.api.name())));
            }
            let key = match key_name {
                Some(name) => {
                    Some(self.credentials.key(name.into()).await?.ok_or_else(|| lacks(name))?)
                }
                None => None,
            };
            // Only the launch environment is read, so a project cannot redirect an engine.
            let variable = self.api.base_variable();
            let set = std::env::var(variable).ok().filter(|url| !url.trim().is_empty());
            let base = match (self.config.base_url.clone().or(set), self.api) {
                (Some(base), _) => base,
                (None, Api::Searxng) => return Err(lacks(variable)),
                (None, Api::Exa) => "https://api.exa.ai".into(),
                // A key that a model sends to a gateway is the gateway's, and must not reach DeepSeek.
                (None, Api::DeepSeek) => {
                    let server = own.or(destinations.first()).filter(|it| is_gateway(&it.1));
                    server.map_or(DEEPSEEK.into(), |(_, base)| base.clone())
                }
            };
            self.ask(&base, key, query).await.map_err(|error| {
                let message = format!("the search engine {} failed: {error:#}", self.api.name());
                ToolError::new("SEARCH_FAILED", message)
            })
        })
    }
}

impl Engine {
    /// Lists each provider whose models use the key of DeepSeek's engine, with the base URL that
    /// gets the key. Gateways come first, and the other engines have none.
    async fn destinations(&self, key_name: Option<&str>) -> Result<Vec<(String, String)>> {
        if self.api != Api::DeepSeek {
            return Ok(Vec::new());
        }
        let llm = self.scope.lookup::<Llm>().context("the row \"llm\" is not running")?;
        let mut found = Vec::new();
        for provider in llm.providers().await? {
            let uses = provider.key_destinations.into_iter().filter(|it| Some(&*it.0) == key_name);
            found.extend(uses.map(|(_, base)| (provider.name.clone(), base)));
        }
        found.sort_by_key(|(_, base)| !is_gateway(base));
        Ok(found)
    }

    async fn ask(
        &self,
        base: &str,
        key: Option<String>,
        Query { text: query, count, charge, .. }: Query<'_>,
    ) -> Result<Vec<SearchHit>> {
        ensure!(
            self.api != Api::DeepSeek || query.chars().count() <= LONGEST_DEEPSEEK_QUERY,
            "it takes queries of at most {LONGEST_DEEPSEEK_QUERY} characters"
        );
        let url = self.api.endpoint(base)?;
        let client = self
            .client
            .get_or_try_init(|| transfer::client(dsh_actors::http::builder(&url)))
            .await?;
        let request = self.api.request(client, url, query, count).timeout(PATIENCE);
        let request = match (key, self.api) {
            (Some(key), Api::Exa) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        let response = request.send().await?;
        let status = response.status();
        let (body, _) = transfer::body(response).await?;
        if !status.is_success() {
            let secrets = self.credentials.secrets().await?;
            let said = secrets.redact(String::from_utf8_lossy(&body).into_owned());
            bail!("HTTP {status}{} {}", self.advice(status), transfer::start_of(said.trim(), 300));
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let cost = body["costDollars"]["total"].as_f64().or(self.config.price);
        cost.filter(|it| *it > 0.0).into_iter().for_each(charge);
        let results = body["results"].as_array();
        let results = results.context("its answer is not a list of results; check its base URL")?;
        Ok(results.iter().filter_map(hit).take(count).collect())
    }

    fn advice(&self, status: StatusCode) -> &'static str {
        match (status.as_u16(), self.api) {
            (300..=399, _) => " (redirects are not followed; set the base URL to the new address)",
            (403, Api::Searxng) => " (the instance must list json under search.formats)",
            (401 | 403, _) => " (the key was refused)",
            _ => "",
        }
    }
}

fn is_gateway(base: &str) -> bool {
    !base.starts_with(&format!("{DEEPSEEK}/"))
}

/// The three engines answer in one shape, and differ in a few names.
fn hit(result: &Value) -> Option<SearchHit> {
    let first = |names: &[&str]| {
        let mut texts = names.iter().filter_map(|name| result[name].as_str());
        texts.find(|text| !text.trim().is_empty()).map(String::from)
    };
    Some(SearchHit {
        url: first(&["url"])?,
        title: first(&["title"]).unwrap_or_else(|| "(untitled)".into()),
        excerpt: first(&["summary", "snippet", "text", "content"]).unwrap_or_default(),
        date: first(&["date", "publishedDate"]),
    })
}
