//! Settings files that name mirrors, and may hold passwords too. Commands get them without those.

use std::path::Path;

use dsh_actors::seams::{PathAccess, PathRule, Policy};
use dsh_actors::secret;
use dsh_store::Stamp;
use rustix::fs::CWD;

use crate::rules::resolve;
use crate::wire::Setting;

/// The paths are relative to the home.
#[rustfmt::skip]
pub const SETTINGS: &[&str] = &[
    ".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties", ".condarc",
    ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".yarnrc", ".bundle/config",
];

/// The stamps change when the user changes one of the files.
pub fn stamps(home: &Path) -> Vec<Option<Stamp>> {
    SETTINGS.iter().map(|name| Stamp::of(CWD, &home.join(name))).collect()
}

pub fn without_secrets(policy: &Policy, home: &Path) -> Vec<Setting> {
    let setting = |name: &&str| {
        let bytes = Some(home.join(name)).filter(|it| it.is_file()).map(std::fs::read)?.ok()?;
        let (path, text) = (resolve(&home.join(name)), String::from_utf8_lossy(&bytes));
        let rule = PathRule::governing(&policy.rules, &path)?;
        let text = if name.ends_with(".xml") { clean_xml(&text) } else { clean_lines(&text) };
        (rule.access == PathAccess::Hide && rule.path == path).then(|| Setting {
            name: name.into(),
            path,
            text,
        })
    };
    SETTINGS.iter().filter_map(setting).collect()
}

fn clean_lines(text: &str) -> String {
    let (mut kept, mut dropped_at) = (String::new(), None);
    for line in text.trim_start_matches('\u{feff}').lines().map(without_logins) {
        let indent = line.len() - line.trim_start().len();
        // A value may go on in the lines beneath its name.
        if dropped_at.is_some_and(|above| indent > above)
            || line.trim_start().starts_with(['#', ';'])
        {
            continue;
        }
        // Yarn 1 parts a name from its value by a space, and Bundler names a login after its host.
        let spaced = line
            .trim()
            .split_once(' ')
            .filter(|(_, rest)| rest.starts_with('"') && !line.contains("= "));
        let (name, value) =
            spaced.or(line.split_once('=')).or(line.split_once(':')).unwrap_or(("", &line));
        let is_login = name.starts_with("BUNDLE_")
            && name.contains("__")
            && !value.contains("://")
            && !name.starts_with("BUNDLE_BUILD__");
        let is_secret = is_login
            || secret::is_withheld(name.trim(), value.trim().trim_matches(['"', '\'']))
            || value.trim().is_empty() && secret::names_a_secret(name.trim());
        dropped_at = is_secret.then_some(indent);
        if !is_secret {
            kept.extend([&line, "\n"]);
        }
    }
    kept
}

fn clean_xml(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, tag)) = rest.split_once('<') {
        kept += before;
        let name = tag.split(|c: char| c == '>' || c.is_whitespace()).next().unwrap_or_default();
        let is_open =
            !name.starts_with('/') && tag.split('>').next().is_some_and(|it| !it.ends_with('/'));
        let end = match name {
            _ if tag.starts_with("!--") => "-->".to_owned(),
            _ if is_open && (name == "servers" || secret::names_a_secret(name)) => {
                format!("</{name}>")
            }
            _ => {
                kept.push('<');
                rest = tag;
                continue;
            }
        };
        rest = tag.split_once(&end).unwrap_or_default().1;
    }
    without_logins(&(kept + rest))
}

/// Takes `user:password@` out of each URL.
fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, rest| {
        let authority = rest.split(|c: char| c.is_whitespace() || "/\"'<".contains(c)).next();
        let login = authority.and_then(|it| it.rfind('@')).map_or(0, |at| at + 1);
        format!("{kept}://{}", &rest[login..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_stay_and_passwords_go() {
        for (given, left) in [
            (
                "@a:registry=https://m.test/\n//m.test/:_authToken=abc\n",
                "@a:registry=https://m.test/\n",
            ),
            (
                "[global]\nindex-url = https://u:p@ss@m.test/a@b\n",
                "[global]\nindex-url = https://m.test/a@b\n",
            ),
            ("npmAuthToken: >\n  abc\nnodeLinker: pnp\n# old: abc\n", "nodeLinker: pnp\n"),
            (
                "\"//m.test/:_authToken\" \"abc\"\nregistry \"https://m.test\"\n",
                "registry \"https://m.test\"\n",
            ),
            ("BUNDLE_M__TEST: \"u:p\"\nBUNDLE_JOBS: \"4\"\n", "BUNDLE_JOBS: \"4\"\n"),
            ("repoPassword=abc\norg.gradle.daemon=false\n", "org.gradle.daemon=false\n"),
        ] {
            assert_eq!(clean_lines(given), left);
        }
        let given = "<s><servers><a>abc</a></servers><!-- abc --><password/><password>abc</password><url>http://u:abc@m.test</url></s>";
        assert_eq!(clean_xml(given), "<s><password/><url>http://m.test</url></s>");
    }
}
