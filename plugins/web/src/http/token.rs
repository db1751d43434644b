//! The secret that every request must show.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

const FILE: &str = "web-token";
const SHORTEST: usize = 32;

pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        Ok(Self(blake3::Hash::from_bytes(bytes).to_string()))
    }

    /// The token is made at the first start, and kept in the home, which the sandbox cannot read.
    pub fn of_home(home: &Path) -> Result<Self> {
        let (file, mut token) = (home.join(FILE), Self::random()?);
        dsh_store::rewrite(&file, |kept| {
            if !kept.trim().is_empty() {
                token = Self(kept.trim().into());
            }
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            ensure!(
                token.0.len() >= SHORTEST && token.0.bytes().all(is_plain),
                "{} must hold {SHORTEST} or more letters, digits, - and _; delete it to get a new token",
                file.display()
            );
            Ok(format!("{}\n", token.0))
        })?;
        Ok(token)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Hashes are compared in constant time.
    pub fn is(&self, shown: &str) -> bool {
        blake3::hash(shown.as_bytes()) == blake3::hash(self.0.as_bytes())
    }

    /// A secret from which the token cannot be worked out.
    pub fn derived(&self, purpose: &str) -> Self {
        Self(blake3::Hash::from_bytes(blake3::derive_key(purpose, self.0.as_bytes())).to_string())
    }

    /// A browser keeps one cookie of a name for all of a host's ports, so each home has its own name.
    pub fn cookie_name(&self) -> String {
        format!("dsh-{}", &blake3::hash(self.0.as_bytes()).to_hex()[..8])
    }
}
