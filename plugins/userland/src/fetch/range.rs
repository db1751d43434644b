//! npm's ranges of versions, in the words of the `semver` crate.

use semver::{Version, VersionReq};

pub struct Range(Vec<VersionReq>);

impl Range {
    /// Gives `None` for what is no range, such as a tag or a URL.
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(all_of).collect::<Option<_>>().map(Self)
    }

    pub fn admits(&self, version: &str) -> bool {
        Version::parse(version).is_ok_and(|version| self.0.iter().any(|it| it.matches(&version)))
    }
}

fn all_of(text: &str) -> Option<VersionReq> {
    let text = match text.split_once(" - ") {
        Some((least, most)) => format!(">={least} <={most}"),
        None => text.into(),
    };
    let (mut bounds, mut sign) = (Vec::new(), String::new());
    for word in text.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '~', '^']);
        sign.push_str(&word[..word.len() - version.len()]);
        if version.is_empty() {
            continue;
        }
        let parts = version.trim_start_matches('v').split('.');
        let known: Vec<_> = parts.take_while(|part| !["x", "X", "*"].contains(part)).collect();
        // A bare version is exact for npm, and a least one for Cargo.
        let sign =
            Some(std::mem::take(&mut sign)).filter(|it| !it.is_empty()).unwrap_or("=".into());
        bounds.extend((!known.is_empty()).then(|| sign + &known.join(".")));
    }
    if bounds.is_empty() { Some(VersionReq::STAR) } else { bounds.join(",").parse().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_means_what_it_does_to_npm() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("^0.2.1", "0.2.9", "0.3.0"),
            ("~1.2", "1.2.7", "1.3.0"),
            ("1.x", "1.9.0", "2.0.0"),
            ("", "4.0.0", "4.0.0-beta.1"),
            (">= 1.0.0 < 2", "1.5.0", "2.0.0"),
            ("1.0.0 - 2.3", "2.3.9", "2.4.0"),
            ("^1 || ^v3.1", "3.2.0", "2.0.0"),
        ] {
            let parsed = Range::parse(range).unwrap();
            assert!(parsed.admits(inside) && !parsed.admits(outside), "{range}");
        }
        assert!(["latest", "github:a/b", "file:../x"].iter().all(|it| Range::parse(it).is_none()));
    }
}
