//! Writes one key into the file of credentials, and leaves its other lines as they are.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::formats;

const LONGEST_KEY: usize = 8 << 10;

pub fn store(path: &Path, name: &str, key: Option<&str>) -> Result<()> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(is_name, "a key's name is letters, digits and _, such as DEEPSEEK_API_KEY");
    let key = key.map(str::trim);
    ensure!(key.is_none_or(|key| key.len() <= LONGEST_KEY), "that key is over {LONGEST_KEY} bytes");
    let is_key = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(key.is_none_or(is_key), "that is not a key: give one word of ASCII, with no spaces");
    ensure!(
        key.is_none() || std::env::var(name).unwrap_or_default().trim().is_empty(),
        "{name} is set in the environment, which would win; change it there, or unset it and start dsh again"
    );
    dsh_store::rewrite(path, |old| {
        let shown = path.display();
        let mut expected = formats::credentials(old).map_err(|why| anyhow!("{shown} {why}"))?;
        expected.retain(|entry| entry.0 != name);
        expected.extend(key.map(|key| (name.into(), key.into())));
        expected.sort();
        let new = with_key(old, name, key);
        ensure!(
            formats::credentials(&new).is_ok_and(|found| found == expected),
            "{shown} does not have each key on a line of its own under \"refs:\"; set {name} there by hand"
        );
        Ok(new)
    })
}

fn with_key(old: &str, name: &str, key: Option<&str>) -> String {
    let mut lines: Vec<String> = old.lines().map(Into::into).collect();
    if old.trim().is_empty() {
        lines = vec!["version: 1".into()];
    }
    let heading = lines.iter().position(|line| line.starts_with("refs:"));
    let heading = heading.unwrap_or_else(|| {
        lines.push("refs:".into());
        lines.len() - 1
    });
    lines[heading] = lines[heading].replace(" {}", "");
    let is_entry = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
    let rest = &lines[heading + 1..];
    let length = rest.iter().position(|line| is_entry(line) && !line.starts_with([' ', '\t']));
    let entries = &rest[..length.unwrap_or(rest.len())];
    let first = entries.iter().find(|line| is_entry(line));
    let indent = first.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]);
    let line = key.map(|key| format!("{indent}{name}: {}", serde_json::Value::from(key)));
    let own = entries.iter().position(|line| line.split(':').next().map(str::trim) == Some(name));
    let place = heading + 1 + own.unwrap_or(0);
    lines.splice(place..place + usize::from(own.is_some()), line);
    lines.join("\n") + "\n"
}
