//! Reads the several shapes in which servers answer.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

/// Its line and character count from 1.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// For something that is no file, such as a class in an archive, this is the URI itself.
    pub path: PathBuf,
    pub line: u64,
    pub character: u64,
}

/// A `Location` or a `LocationLink`.
#[derive(Deserialize)]
struct Target {
    #[serde(alias = "targetUri")]
    uri: Url,
    #[serde(alias = "targetSelectionRange")]
    range: Range,
}

#[derive(Deserialize)]
struct Range {
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
    character: u32,
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

/// Returns the locations in order, and each once.
pub fn locations(result: &Value) -> serde_json::Result<Vec<Location>> {
    let read = |target| {
        let Target { uri, range: Range { start } } = Target::deserialize(target)?;
        let file = uri.to_file_path().ok().filter(|_| uri.scheme() == "file");
        Ok(Location {
            path: file.unwrap_or_else(|| uri.as_str().into()),
            line: u64::from(start.line) + 1,
            character: u64::from(start.character) + 1,
        })
    };
    let mut locations: Vec<_> =
        one_or_many(result).iter().map(read).collect::<serde_json::Result<_>>()?;
    locations.sort();
    locations.dedup();
    Ok(locations)
}

pub fn hover(result: &Value) -> String {
    let parts = one_or_many(&result["contents"]).iter();
    let texts: Vec<_> = parts.filter_map(|part| part.as_str().or(part["value"].as_str())).collect();
    texts.join("\n\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shape_of_location_reads_alike() {
        let range = |line| json!({ "start": { "line": line, "character": 4 } });
        let uri = "file:///a%20b/%C3%A9.c";
        let plain = json!({ "uri": uri, "range": range(1) });
        let link =
            json!({ "targetUri": uri, "targetRange": range(0), "targetSelectionRange": range(1) });
        for result in [plain.clone(), json!([link]), json!([plain, link])] {
            let expected = Location { path: "/a b/é.c".into(), line: 2, character: 5 };
            assert_eq!(locations(&result).unwrap(), [expected]);
        }
        assert_eq!(locations(&Value::Null).unwrap(), []);
    }

    #[test]
    fn every_shape_of_hover_reads_as_text() {
        assert_eq!(hover(&json!({ "contents": { "kind": "markdown", "value": "a" } })), "a");
        assert_eq!(
            hover(&json!({ "contents": ["a", { "language": "c", "value": "b" }] })),
            "a\n\nb"
        );
        assert_eq!(hover(&Value::Null), "");
    }
}
