//! Bounded views of text. A cut never falls inside a secret, whose start would escape redaction.

use std::{borrow::Cow, time::Duration};

use dsh_actors::seams::Secrets;
use similar::TextDiff;

use super::replace::shared;

/// How many bytes of one line are shown.
pub const LINE_LIMIT: usize = 2000;
/// How much of a line past the cut is needed to recognise a secret that lies across it.
pub const CUT_MARGIN: usize = 8 << 10;
const DIFF_LIMIT: usize = 16 << 10;

pub fn cut<'a>(line: &'a str, limit: usize, secrets: &Secrets) -> Cow<'a, str> {
    if line.len() <= limit {
        return line.into();
    }
    let [kept, beyond] = [limit, limit + CUT_MARGIN]
        .map(|end| secrets.redact(line[..line.floor_char_boundary(end)].into()));
    // The two part ways where a secret starts that only the longer one holds whole.
    format!("{}… [line cut]", &kept[..shared(kept.chars(), beyond.chars())]).into()
}

/// The hunks of a unified diff.
pub fn diff(before: &str, after: &str, secrets: &Secrets) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_millis(250)).diff_lines(before, after);
    let mut hunks = String::new();
    for line in diff.unified_diff().to_string().lines() {
        if hunks.len() > DIFF_LIMIT {
            return hunks + "\\ The rest of the diff is left out\n";
        }
        hunks += &cut(line, LINE_LIMIT, secrets);
        hunks.push('\n');
    }
    hunks
}
