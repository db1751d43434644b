//! Keeps a server's tokens with the user's other keys, so they are as private and are redacted alike.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use dsh_actors::seams::Credentials;
use reqwest::Url;
use ring::digest::{SHA256, digest};
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde_json::Value;

/// Each of these is stored as a key of its own. The refresh token is saved first, as it cannot be
/// had again.
const SECRET_FIELDS: [&str; 2] = ["refresh_token", "access_token"];
/// The key that holds all else, such as the client's id and when the token runs out.
const REST: &str = "grant";

#[derive(Clone)]
pub struct Tokens {
    credentials: Credentials,
    /// This is a hash of the whole URL. If it were the server's name, a project's server of that
    /// name would get the tokens.
    server: String,
    lock: PathBuf,
}

fn failed(error: impl Into<anyhow::Error>) -> AuthError {
    AuthError::CredentialStoreError(format!("{:#}", error.into()))
}

impl Tokens {
    pub fn new(url: &Url, credentials: Credentials, home: &Path) -> Self {
        let hash = digest(&SHA256, url.as_str().as_bytes());
        let server = hash.as_ref()[..16].iter().map(|byte| format!("{byte:02X}")).collect();
        Self { credentials, server, lock: home.join(".mcp-tokens.lock") }
    }

    fn name(&self, field: &str) -> String {
        format!("MCP_{}_{}", self.server, field.to_uppercase())
    }

    async fn read(&self) -> Result<Option<StoredCredentials>> {
        let Some(rest) = self.credentials.key(self.name(REST)).await? else { return Ok(None) };
        let mut stored: Value = serde_json::from_slice(&BASE64.decode(rest)?)?;
        for field in SECRET_FIELDS {
            let token = self.credentials.key(self.name(field)).await?;
            if let Some((token, fields)) = token.zip(stored["token_response"].as_object_mut()) {
                fields.insert(field.into(), token.into());
            }
        }
        // With a key missing, the user is simply not signed in.
        Ok(serde_json::from_value(stored).ok())
    }

    async fn write(&self, stored: Option<StoredCredentials>) -> Result<()> {
        let mut stored = serde_json::to_value(stored)?;
        let mut answer = stored.get_mut("token_response").and_then(Value::as_object_mut);
        for field in SECRET_FIELDS {
            let token = answer.as_ref().and_then(|fields| fields.get(field)?.as_str());
            self.credentials.store(self.name(field), token.map(String::from)).await?;
        }
        if let Some(fields) = &mut answer {
            fields.retain(|name, _| ["token_type", "expires_in", "scope"].contains(&name.as_str()));
        }
        let rest = stored.is_object().then(|| BASE64.encode(stored.to_string()));
        self.credentials.store(self.name(REST), rest).await
    }
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.read().await.map_err(failed)
    }

    async fn save(&self, stored: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(stored)).await.map_err(failed)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None).await.map_err(failed)
    }

    /// A refresh token may work only once, so two processes must not both use it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.lock.clone();
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let file = tokio::task::spawn_blocking(lock).await.map_err(failed)?.map_err(failed)?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}
