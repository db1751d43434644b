//! Keys: where they come from, and keeping them out of journals and requests.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::{Scope, Session, Stopped, seam};

seam! {
    /// The keys that the user has given to dsh.
    pub Credentials: CredentialsProvider = "credentials" {
        /// The key with this name, such as `DEEPSEEK_API_KEY`. From then on it is one of the secrets.
        fn key(name: String) -> Result<Option<String>, anyhow::Error>;
        /// Keeps a key for later runs too, or with `None` removes it.
        fn store(name: String, key: Option<String>) -> Result<(), anyhow::Error>;
        fn secrets() -> Result<Secrets, Stopped>;
        /// The same set, once it holds those of the `.env` files in the session's workspace.
        fn secrets_for(session: Session) -> Result<Secrets, Stopped>;
    }
}

/// An extension point: keys that are secrets from the start, whether or not they are ever used.
pub struct KeySource(pub Box<dyn Fn() -> Vec<ConfiguredKey> + Send + Sync>);

#[derive(Clone)]
pub enum ConfiguredKey {
    /// The name of a key, which is looked up as [`Credentials::key`] does.
    Named(String),
    Value(String),
}

impl Scope {
    pub fn configured_keys(&self) -> Vec<ConfiguredKey> {
        self.registered::<KeySource>().iter().flat_map(|source| (source.0)()).collect()
    }
}

/// The values of the keys that we hold. Clones share one set.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<Secret>>>);

struct Secret {
    value: String,
    /// The value as it appears inside a JSON string.
    escaped: String,
}

impl Secrets {
    /// What stands in a secret's place.
    pub const PLACEHOLDER: &str = "[secret removed by dsh]";

    /// Anything shorter is a dummy, such as `ollama`, and is left alone.
    pub const SHORTEST: usize = 12;

    pub fn add(&self, value: &str) {
        let mut secrets = self.0.write();
        // Digits alone would match the numbers in an event.
        let distinctive = value.len() >= Self::SHORTEST && value.contains(char::is_alphabetic);
        if distinctive && secrets.iter().all(|secret| secret.value != value) {
            let quoted = serde_json::Value::from(value).to_string();
            let escaped = quoted[1..quoted.len() - 1].into();
            // The longest comes first, or a key that holds a shorter one would be only partly replaced.
            let place = secrets.partition_point(|secret| secret.value.len() >= value.len());
            secrets.insert(place, Secret { value: value.into(), escaped });
        }
    }

    pub fn extend(&self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        values.into_iter().for_each(|value| self.add(value.as_ref()));
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.read().iter().any(|secret| text.contains(&secret.value))
    }

    pub fn redact(&self, text: String) -> String {
        self.0.read().iter().fold(text, |text, secret| replace(text, &secret.value))
    }

    /// How many bytes at the end of `text` may be the start of a secret that has yet to arrive whole.
    pub fn unfinished(&self, text: &str) -> usize {
        let started = |Secret { value, .. }: &Secret| {
            let mut cuts = value.char_indices().map(|(cut, _)| cut).rev();
            cuts.find(|cut| text.ends_with(&value[..*cut]))
        };
        self.0.read().iter().filter_map(started).max().unwrap_or(0)
    }

    /// The length in bytes of the longest secret.
    pub fn longest(&self) -> usize {
        self.0.read().iter().map(|secret| secret.value.len()).max().unwrap_or(0)
    }

    pub fn redact_json(&self, json: String) -> String {
        self.0.read().iter().fold(json, |json, secret| replace_in_json(json, &secret.escaped))
    }
}

fn replace(text: String, secret: &str) -> String {
    if text.contains(secret) { text.replace(secret, Secrets::PLACEHOLDER) } else { text }
}

/// A match that starts inside an escape, such as at the `n` of `\n`, is not the secret, and
/// replacing it would break the JSON.
fn replace_in_json(json: String, secret: &str) -> String {
    if !json.contains(secret) {
        return json;
    }
    let (mut redacted, mut rest) = (String::with_capacity(json.len()), json.as_str());
    while let Some(found) = rest.find(secret) {
        let mut at = 0;
        while at < found {
            at += match rest.as_bytes()[at..] {
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
        }
        redacted.push_str(&rest[..at]);
        if at == found {
            redacted.push_str(Secrets::PLACEHOLDER);
            at += secret.len();
        }
        rest = &rest[at..];
    }
    redacted + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacting_json_equals_redacting_its_text() {
        let pieces = [
            "n0-made-up\\key",
            "0-made-up\\key",
            "1b-made-up-key",
            "-made-up-key",
            "\n",
            "\\",
            "\x1b",
            "\"",
            "é",
        ];
        let secrets = Secrets::default();
        secrets.add(pieces[0]);
        secrets.add(pieces[2]);
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let json = secrets.redact_json(serde_json::to_string(&text).unwrap());
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), secrets.redact(text));
        }
    }
}
