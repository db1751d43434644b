//! Keys: where they come from, and keeping them out of journals and requests.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::{Stopped, seam};

seam! {
    /// The keys that the user has given to dsh.
    pub Credentials: CredentialsProvider = "credentials" {
        /// The key with this name, such as `DEEPSEEK_API_KEY`. From then on it is one of the secrets.
        fn key(name: String) -> Result<Option<String>, anyhow::Error>;
        fn secrets() -> Result<Secrets, Stopped>;
    }
}

/// The values of the keys that we hold. Clones share one set.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<Secret>>>);

struct Secret {
    value: String,
    /// As it appears inside a JSON string.
    escaped: String,
}

impl Secrets {
    /// What stands in a secret's place.
    pub const PLACEHOLDER: &str = "[secret removed by dsh]";

    /// Anything shorter is a dummy, such as `ollama`, and is left alone.
    const SHORTEST: usize = 12;

    pub fn add(&self, value: &str) {
        let mut secrets = self.0.write();
        if value.len() >= Self::SHORTEST && secrets.iter().all(|secret| secret.value != value) {
            let quoted = serde_json::Value::from(value).to_string();
            secrets
                .push(Secret { value: value.into(), escaped: quoted[1..quoted.len() - 1].into() });
        }
    }

    pub fn redact(&self, text: String) -> String {
        self.0.read().iter().fold(text, |text, secret| replace(text, &secret.value))
    }

    pub fn redact_json(&self, json: String) -> String {
        self.0.read().iter().fold(json, |json, secret| replace(json, &secret.escaped))
    }
}

fn replace(text: String, secret: &str) -> String {
    if text.contains(secret) { text.replace(secret, Secrets::PLACEHOLDER) } else { text }
}
