//! The key that a request carries: a stored one, or a token that a command prints.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use dsh_events::{Failure, FailureCode};
use reqwest::header::{HeaderName, HeaderValue};
use tokio::{process::Command, sync::Mutex, time::timeout};

use super::{Provider, endpoint::variable, misconfigured};
use crate::{catalog::Settings, failure::excerpt, wire::Api};

/// Tokens last about an hour. One that ends sooner is refused, and then renewed.
const TOKEN_LIFE: Duration = Duration::from_secs(30 * 60);
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

/// The lock is held while the command runs, so that parallel requests run it once.
#[derive(Default)]
pub struct Token(Mutex<Option<(String, Instant)>>);

impl Token {
    /// Drops the token, and returns whether there was one.
    pub async fn forget(&self) -> bool {
        self.0.lock().await.take().is_some()
    }
}

fn refused(why: String) -> Failure {
    Failure::new(FailureCode::Auth, why)
}

impl Provider {
    pub fn key_name(&self, settings: &Settings) -> String {
        settings.api_key_env.clone().unwrap_or_else(|| variable(&self.name, "API_KEY"))
    }

    async fn stored_key(&self, settings: &Settings) -> Result<Option<String>, Failure> {
        let key = self.credentials.key(self.key_name(settings)).await.map_err(|error| {
            error.downcast::<dsh_actors::Stopped>().map_or_else(misconfigured, Failure::from)
        })?;
        Ok(key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()))
    }

    fn needs_key(&self, settings: &Settings) -> Result<bool, Failure> {
        let hosted = self.catalog()?.is_shipped && settings.local.is_none();
        Ok(hosted || settings.api_key_env.is_some())
    }

    /// The key's name, if the provider cannot do without it and it is not there.
    pub async fn missing_key(&self, settings: &Settings) -> Result<Option<String>, Failure> {
        let needed = self.needs_key(settings)? && settings.api_key_command.is_empty();
        Ok((needed && self.stored_key(settings).await?.is_none()).then(|| self.key_name(settings)))
    }

    pub async fn key_header(
        &self,
        settings: &Settings,
    ) -> Result<Option<(HeaderName, HeaderValue)>, Failure> {
        let key = match (self.stored_key(settings).await?, settings.api_key_command.split_first()) {
            (Some(key), _) => key,
            (None, Some((program, arguments))) => self.token(program, arguments, settings).await?,
            (None, None) if self.needs_key(settings)? => {
                let (provider, name) = (&self.name, self.key_name(settings));
                return Err(refused(format!(
                    "there is no key for {provider}; set {name} in the environment or in ~/.dsh/.env, or run \"dsh config key {name}\""
                )));
            }
            (None, None) => return Ok(None),
        };
        let usual = if settings.api == Api::Messages { "x-api-key" } else { "authorization" };
        let name = settings.key_header.as_deref().unwrap_or(usual);
        let name = HeaderName::try_from(name).map_err(|_| {
            misconfigured(format!("keyHeader {name:?} is not the name of a header"))
        })?;
        let value = if name == "authorization" { format!("Bearer {key}") } else { key };
        let value = HeaderValue::try_from(value).ok().filter(|value| value.to_str().is_ok());
        let mut value = value.ok_or_else(|| {
            refused(format!(
                "{} holds characters that no key has; copy it again",
                self.key_name(settings)
            ))
        })?;
        value.set_sensitive(true);
        Ok(Some((name, value)))
    }

    async fn token(
        &self,
        program: &str,
        arguments: &[String],
        settings: &Settings,
    ) -> Result<String, Failure> {
        let mut kept = self.token.0.lock().await;
        if let Some((token, _)) = kept.as_ref().filter(|(_, since)| since.elapsed() < TOKEN_LIFE) {
            return Ok(token.clone());
        }
        let run =
            Command::new(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        let why = match timeout(COMMAND_PATIENCE, run).await {
            Ok(Ok(output)) if output.status.success() && !output.stdout.trim_ascii().is_empty() => {
                let token = String::from_utf8_lossy(output.stdout.trim_ascii()).into_owned();
                self.credentials.secrets().await?.add(&token);
                *kept = Some((token.clone(), Instant::now()));
                return Ok(token);
            }
            Ok(Ok(output)) => {
                format!("{}: {}", output.status, excerpt(&String::from_utf8_lossy(&output.stderr)))
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it took over a minute".into(),
        };
        let (provider, name) = (&self.name, self.key_name(settings));
        Err(refused(format!(
            "{program} gave no token for {provider} ({why}); make it work, or set {name}"
        )))
    }
}
