//! Finds the `@path` references in what a person typed.

use std::ops::RangeInclusive;

/// These end a path even with no space after them.
const WIDE_PUNCTUATION: &str = "，。、；：！？）」";
/// A sentence may put these after a path.
const CLOSERS: [char; 11] = ['.', ',', ';', ':', '!', '?', ')', ']', '}', '"', '\''];

/// One way to read a reference.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub path: String,
    pub lines: Option<RangeInclusive<u64>>,
}

/// Gives the readings of each reference outside code, with the most literal first and the likeliest
/// last.
pub fn references(text: &str) -> impl Iterator<Item = Vec<Reading>> {
    let prose = text.split("```").step_by(2);
    prose.flat_map(|text| text.match_indices('@').filter_map(|(at, _)| reference(text, at)))
}

fn reference(text: &str, at: usize) -> Option<Vec<Reading>> {
    let before = text[..at].chars().next_back();
    if before.is_some_and(|c| c.is_ascii() && !c.is_whitespace() && !"([{\"',;".contains(c)) {
        return None;
    }
    let word = word(&text[at + 1..]);
    let bare = word.trim_end_matches(CLOSERS);
    let whole = |path: &str| Reading { path: path.into(), lines: None };
    let mut readings = vec![whole(&word), whole(bare.strip_suffix("'s").unwrap_or(bare))];
    readings.extend(with_lines(bare));
    if let Some(name) = before_unspaced_words(bare) {
        readings.push(with_lines(name).unwrap_or_else(|| whole(name)));
    }
    readings.retain(|reading| !reading.path.is_empty());
    readings.dedup();
    (!readings.is_empty()).then_some(readings)
}

/// Reads up to the first space that is neither quoted nor escaped.
fn word(text: &str) -> String {
    let mut chars = text.chars().take(4096).peekable();
    let mut quote = chars.next_if(|c| ['"', '\''].contains(c));
    let mut word = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\n' => break,
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => word.push(c),
            '\\' => word.push(chars.next_if_eq(&' ').unwrap_or(c)),
            _ if c.is_whitespace() || WIDE_PUNCTUATION.contains(c) => break,
            _ => word.push(c),
        }
    }
    word
}

/// Chinese and Japanese put no space after a name, so it may end where its extension does.
fn before_unspaced_words(word: &str) -> Option<&str> {
    let is_wide = |c: char| c >= '\u{2e80}';
    let mut names = word.match_indices(is_wide).map(|(end, _)| &word[..end]);
    names.find(|name| {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        !extension.is_empty() && extension.is_ascii() && !extension.contains('/')
    })
}

/// `path:7`, `path:7-9` or `path#L7-L9`.
fn with_lines(word: &str) -> Option<Reading> {
    let (path, lines) = word.rsplit_once([':', '#'])?;
    let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
    let number = |text: &str| text.trim_start_matches('L').parse().ok().filter(|line| *line > 0);
    let (first, last): (u64, u64) = (number(first)?, number(last)?);
    Some(Reading { path: path.into(), lines: Some(first.min(last)..=first.max(last)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str, expected: &[&str]) {
        let likeliest = references(text).filter_map(|mut readings| readings.pop());
        let shown = |Reading { path, lines }| match lines {
            Some(lines) => format!("{path} {lines:?}"),
            None => path,
        };
        assert_eq!(likeliest.map(shown).collect::<Vec<_>>(), expected, "{text}");
    }

    #[test]
    fn references_end_where_a_reader_would_end_them() {
        check("@a.rs, (@src/b.rs) and @c.rs's end.", &["a.rs", "src/b.rs", "c.rs"]);
        check(
            r#"@"my notes/é.md" @my\ file.txt @'a b':2"#,
            &["my notes/é.md", "my file.txt", "a b 2..=2"],
        );
        check("@a.rs:3-5, @a.rs#L9-L7 @a.rs:0", &["a.rs 3..=5", "a.rs 7..=9", "a.rs:0"]);
        check("看看@src/a.rs，然后改", &["src/a.rs"]);
        check(
            "@a.txt这个文件 @文档/说明.md里 @a.rs:3行 @v1.2/说明",
            &["a.txt", "文档/说明.md", "a.rs 3..=3", "v1.2/说明"],
        );
    }

    #[test]
    fn addresses_and_code_hold_no_references() {
        check("me@example.com `@inline` a @ b node_modules/@types\n```\n@app.route\n```", &[]);
    }
}
