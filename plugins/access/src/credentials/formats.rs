//! The two formats that keys are written in.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

/// The lines of a `.env` that could hold a key. Each is parsed alone, so a bad one spoils no other.
pub fn dotenv(text: &str) -> Vec<(String, String)> {
    let parse = |line: &str| {
        // With `$` expanded, a project could have any variable of the user's sent as the key.
        let line = line.trim().replace('$', "\0");
        let (name, value) = dotenvy::from_read_iter(line.as_bytes()).next()?.ok()?;
        let value = value.trim().replace('\0', "$");
        let usable = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        usable.then_some((name, value))
    };
    text.split(['\n', '\r']).filter(|line| !line.contains('\0')).filter_map(parse).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CredentialsFile {
    version: Option<String>,
    refs: Option<BTreeMap<String, Option<String>>>,
    /// DeepSeek Harness keeps its sign-ins here.
    #[serde(rename = "records")]
    _records: Option<IgnoredAny>,
}

/// The error completes a sentence about the file. It never quotes the file, as the parser's own would.
pub fn credentials(text: &str) -> Result<Vec<(String, String)>, String> {
    // No key holds either, and YAML does not take them as spaces.
    let text = text.replace(['\t', '\u{a0}'], " ");
    let file: Option<CredentialsFile> = serde_saphyr::from_str(&text).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}", at.line()));
        format!(
            "is not valid{}; write it as \"refs:\" with an indented \"NAME: key\" on each line below",
            place.unwrap_or_default()
        )
    })?;
    let file = file.unwrap_or_default();
    if file.version.is_some_and(|version| version != "1") {
        return Err("is not of version 1, the only one that this dsh reads".into());
    }
    let refs = file.refs.into_iter().flatten();
    let keys = refs.filter_map(|(name, key)| Some((name, key?.trim().to_owned())));
    Ok(keys.filter(|(_, key)| !key.is_empty()).collect())
}
