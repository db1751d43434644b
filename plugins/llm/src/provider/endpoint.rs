//! Where a provider's requests go.

use dsh_events::Failure;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

use super::misconfigured;
use crate::{catalog::Settings, wire::Api};

pub struct Endpoint {
    /// The base URL has the API's version, and no trailing slash.
    base: Url,
    pub answers: Url,
    pub fallback_port: Option<u16>,
    /// Every header of a request but the one with the key.
    pub headers: HeaderMap,
}

/// `MY_GATEWAY_API_KEY`, for the provider `my-gateway` and the suffix `API_KEY`.
pub fn variable(provider: &str, suffix: &str) -> String {
    let provider = provider.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{provider}_{suffix}")
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The variable that is set, and so wins over the provider's `baseURL`.
pub fn overriding_variable(provider: &str) -> Option<String> {
    Some(variable(provider, "BASE_URL")).filter(|own| environment(own).is_some())
}

/// The base URL as it was given, or else the name of the variable that is needed for it.
pub fn base_url(provider: &str, settings: &Settings) -> Result<String, String> {
    let own = variable(provider, "BASE_URL");
    if let Some(url) = environment(&own) {
        return Ok(url);
    }
    let (mut url, mut rest) = (String::new(), settings.base_url.as_deref().ok_or(own)?);
    while let Some((before, after)) = rest.split_once('{')
        && let Some((placeholder, after)) = after.split_once('}')
    {
        let (name, default) = placeholder.split_once('=').unzip();
        let name = name.unwrap_or(placeholder);
        url = url + before + &environment(name).or(default.map(Into::into)).ok_or(name)?;
        rest = after;
    }
    Ok(url + rest)
}

impl Endpoint {
    pub fn new(provider: &str, settings: &Settings, model: &str) -> Result<Self, Failure> {
        let given = base_url(provider, settings).map_err(|name| {
            misconfigured(format!(
                "{provider} has no address; set {name}, or give the provider a baseURL"
            ))
        })?;
        let mut base = crate::catalog::web_address(&given).ok_or_else(|| {
            let own = variable(provider, "BASE_URL");
            misconfigured(format!(
                "{given:?} is not an http:// or https:// address; correct {own} or the baseURL of {provider}"
            ))
        })?;
        let usual = match settings.api {
            Api::Messages => "/messages",
            Api::Chat => "/chat/completions",
            Api::Responses => "/responses",
        };
        // People paste the whole address as often as its base.
        let path = base.path().trim_end_matches('/');
        let path = path.strip_suffix(usual).unwrap_or(path);
        let versioned = settings.api == Api::Messages && settings.path.is_none();
        let lacks_version = if versioned { !path.ends_with("/v1") } else { path.is_empty() };
        base.set_path(&format!("{path}{}", if lacks_version { "/v1" } else { "" }));
        let fallback_port =
            settings.fallback_port.filter(|_| overriding_variable(provider).is_none());
        let mut endpoint =
            Self { answers: base.clone(), base, fallback_port, headers: headers(settings)? };
        let model = model.replace('%', "%25").replace('/', "%2F").replace('\\', "%5C");
        endpoint.answers =
            endpoint.at(&settings.path.as_deref().unwrap_or(usual).replace("{model}", &model));
        Ok(endpoint)
    }

    /// The address of `path` below the base; each `/..` in it goes one level up.
    pub fn at(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }
}

fn headers(settings: &Settings) -> Result<HeaderMap, Failure> {
    let version = (settings.api == Api::Messages && !settings.habits.model_in_path)
        .then_some(("anthropic-version", "2023-06-01"));
    let own = settings.headers.iter().map(|(name, value)| (&**name, &**value));
    let mut headers = HeaderMap::new();
    for (name, value) in
        [("content-type", "application/json")].into_iter().chain(version).chain(own)
    {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| {
            misconfigured(format!("the header {name:?} holds characters that HTTP does not allow"))
        })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The address without the parts that may hold a secret.
pub fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}
