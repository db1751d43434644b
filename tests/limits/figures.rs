//! Compares each row with the constants, the defaults and the tests that `sources.txt` names for it.

use std::{collections::HashSet, path::Path};

use super::*;

/// The sources of a row's figures, and its tests.
fn named_for(what: &str) -> [Vec<String>; 2] {
    let sources = fs::read_to_string(repository().join("tests/limits/sources.txt")).unwrap();
    let line = sources.lines().find_map(|line| line.strip_prefix(&format!("{what} =")));
    let line = line.unwrap_or_else(|| panic!("sources.txt has no line for {what:?}"));
    let (figures, tests) = line.split_once('|').unwrap_or((line, ""));
    [figures, tests].map(|names| names.split_whitespace().map(String::from).collect())
}

#[test]
fn each_limit_names_its_test() {
    let code = ["tests", "debugger/src"].map(|it| text_under(&repository().join(it))).concat();
    let all: HashSet<_> =
        code.split("#[test]\nfn ").filter_map(|it| it.split('(').next()).collect();
    for Row { what, .. } in table() {
        let [_, tests] = named_for(&what);
        assert!(!tests.is_empty(), "sources.txt names no test for {what:?}");
        for test in tests {
            assert!(all.contains(&*test), "{what}: there is no test {test}");
        }
    }
}

#[test]
fn each_figure_of_the_table_is_that_of_the_code() {
    let mut faults = Vec::new();
    for Row { what, figures } in table() {
        let [named, _] = named_for(&what);
        assert_eq!(named.len(), figures.len(), "the sources of {what:?}");
        for (source, figure) in named.into_iter().zip(figures).filter(|it| it.0 != "-") {
            let values = match source.split_once(':') {
                Some((family, name)) => constants(family, name),
                None => Vec::from_iter(default_of(&source)),
            };
            if !values.contains(&figure) {
                faults.push(format!("{what}: the table has {figure}, and {source} is {values:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The value of each constant of this name in a crate.
fn constants(family: &str, name: &str) -> Vec<u64> {
    let folders = [repository().join("plugins").join(family), repository().join(family)];
    let code = text_under(&folders.iter().find(|it| it.exists()).unwrap().join("src"));
    let start = format!("const {name}");
    let definitions = code.split(&start).skip(1).filter(|rest| rest.starts_with([':', ' ']));
    definitions.filter_map(|rest| evaluate(rest.split(['=', ';']).nth(1)?)).collect()
}

fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}

/// Knows numbers, durations, and `<<`, `*` and `-` from left to right.
fn evaluate(expression: &str) -> Option<u64> {
    let plain = expression.replace("Duration::from_secs", "1000 * ").replace(['(', ')'], "");
    let plain = plain.replace("Duration::from_millis", "").replace('_', "");
    let words: Vec<_> = plain.split_whitespace().collect();
    words[1..].chunks(2).try_fold(words[0].parse().ok()?, |left: u64, step| {
        let right: u64 = step.get(1)?.parse().ok()?;
        match step[0] {
            "<<" => Some(left << right),
            "*" => Some(left * right),
            "-" => Some(left - right),
            _ => None,
        }
    })
}

/// From the catalogue, which another test compares with the code.
fn default_of(source: &str) -> Option<u64> {
    let (plugin, key) = source.split_once('.')?;
    let catalogue = fs::read_to_string(repository().join("docs/catalogues/config.md")).unwrap();
    let section = catalogue.split("\n## ").find(|it| it.lines().next() == Some(plugin))?;
    let (_, rest) = section.split_once(&format!("| `{key}` | integer; `"))?;
    let units = [("Seconds", 1000), ("Mb", 1 << 20)];
    let unit = units.iter().find(|unit| key.ends_with(unit.0)).map_or(1, |unit| unit.1);
    Some(rest.split('`').next()?.parse::<u64>().ok()? * unit)
}
