//! The table of `docs/limits.md`, against the code and against the binary.

mod figures;
mod refusals;

use std::fs;

use crate::support::*;

/// What each row limits, and its figures in bytes, milliseconds or as counts.
fn table() -> Vec<(String, Vec<u64>)> {
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| What |")).skip(2);
    rows.filter(|row| !row.starts_with("| **"))
        .map(|row| {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            (cells[1].into(), figures_in(cells[2]))
        })
        .collect()
}

fn figures_in(cell: &str) -> Vec<u64> {
    let words: Vec<_> = cell.split(' ').map(|word| word.trim_end_matches([',', ';'])).collect();
    let figure = |(place, word): (usize, &&str)| {
        let unit = match words.get(place + 1).copied().unwrap_or_default() {
            "KiB" => 1 << 10,
            "MiB" => 1 << 20,
            "GiB" => 1 << 30,
            "MB" => 1_000_000,
            "GB" => 1_000_000_000,
            "s" => 1000,
            "min" => 60_000,
            _ => 1,
        };
        Some(word.replace(',', "").parse::<u64>().ok()? * unit)
    };
    words.iter().enumerate().filter_map(figure).collect()
}

/// The first figure of the row that starts with these words.
fn limit(what: &str) -> usize {
    let row = table().into_iter().find(|row| row.0.starts_with(what));
    row.unwrap_or_else(|| panic!("docs/limits.md has no row {what:?}")).1[0] as usize
}
