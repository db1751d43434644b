//! Where traces go and what they hold: the row's config, else OpenTelemetry's usual variables.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::secret;
use percent_encoding::percent_decode_str;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// An OTLP/HTTP collector, such as `http://localhost:4318`.
    endpoint: Option<String>,
    headers: BTreeMap<String, String>,
    /// Whether spans hold messages, arguments and results.
    capture_content: Option<bool>,
    /// Attributes of the resource, such as `service.name`.
    resource: BTreeMap<String, String>,
    /// How long the process may wait at its end for the last spans to be taken.
    exit_wait_ms: Option<u64>,
}

pub struct Settings {
    pub url: Url,
    pub headers: HeaderMap,
    /// What in the headers may be a key.
    pub keys: Vec<String>,
    pub capture_content: bool,
    pub resource: BTreeMap<String, String>,
    pub exit_wait: Duration,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().into()).filter(|it: &String| !it.is_empty())
}

/// Reads the variable for traces, or else the one for all signals.
fn otlp(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn says(name: &str, values: &[&str]) -> bool {
    variable(name).is_some_and(|value| values.contains(&&*value.to_lowercase()))
}

/// Parses `NAME=VALUE,…`, whose values are percent-encoded.
fn pairs(list: &str) -> BTreeMap<String, String> {
    let decoded = |(name, value): (&str, &str)| {
        (name.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into())
    };
    list.split(',').filter_map(|pair| pair.split_once('=')).map(decoded).collect()
}

impl Settings {
    /// Returns `None` if nothing is to be sent.
    pub fn new(config: Config) -> Result<Option<Self>> {
        let Some(endpoint) = config.endpoint.clone().or_else(|| otlp("ENDPOINT")) else {
            return Ok(None);
        };
        if variable("DSH_TELEMETRY_DISABLED").is_some()
            || says("OTEL_SDK_DISABLED", &["true"])
            || says("OTEL_TRACES_EXPORTER", &["none"])
        {
            return Ok(None);
        }
        let url = Url::parse(&endpoint).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
        let mut url = url.context("the endpoint must be a URL, such as http://localhost:4318")?;
        // The variables' keys go only to the variables' endpoint.
        let is_from_variables = config.endpoint.is_none();
        let is_whole =
            is_from_variables && variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").is_some();
        if !is_whole && !url.path().ends_with("/v1/traces") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        ensure!(
            !is_from_variables || otlp("PROTOCOL").is_none_or(|protocol| protocol != "grpc"),
            "dsh speaks OTLP over HTTP, not gRPC. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf \
             and the collector's HTTP endpoint, or OTEL_TRACES_EXPORTER=none"
        );
        let listed = otlp("HEADERS").filter(|_| is_from_variables).unwrap_or_default();
        let (mut headers, mut keys) = (HeaderMap::new(), Vec::new());
        for (name, value) in pairs(&listed).into_iter().chain(config.headers) {
            let name: HeaderName = name.parse().context("a header's name is not valid")?;
            let mut sent = HeaderValue::from_str(&value)
                .with_context(|| format!("the header {name} holds a control character"))?;
            sent.set_sensitive(true);
            keys.extend(secret::in_header(name.as_str(), &value));
            headers.insert(name, sent);
        }
        // The variable's whole value counts as a key too, so that no command inherits it.
        keys.extend((!keys.is_empty()).then_some(listed));

        let mut resource = pairs(&variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default());
        resource.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name)));
        resource.extend(config.resource);
        for (name, value) in
            [("service.name", "dsh"), ("service.version", env!("CARGO_PKG_VERSION"))]
        {
            resource.entry(name.into()).or_insert_with(|| value.into());
        }
        let capture_content = config.capture_content.unwrap_or_else(|| {
            let yes = ["true", "span_only", "span_and_event"];
            says("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", &yes)
        });
        let exit_wait = Duration::from_millis(config.exit_wait_ms.unwrap_or(1000));
        Ok(Some(Self { url, headers, keys, capture_content, resource, exit_wait }))
    }
}
