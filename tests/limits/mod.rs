//! The tables of `docs/limits.md`, against the code and against the binary.

mod cuts;
mod figures;
mod imports;
mod plugins;
mod probe;
mod reach;
mod refusals;
#[cfg(feature = "web")]
mod serving;
mod times;
#[cfg(feature = "web")]
mod web;

use std::fs;

use self::probe::*;
use crate::support::*;

struct Row {
    what: String,
    /// In bytes, milliseconds or as counts.
    figures: Vec<u64>,
}

fn table() -> Vec<Row> {
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| What |"));
    rows.map(|row| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        Row { what: cells[1].into(), figures: figures_in(cells[2]) }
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

/// The first figures of the row that starts with these words.
fn limits<const N: usize>(what: &str) -> [usize; N] {
    let row = table().into_iter().find(|row| row.what.starts_with(what));
    let row = row.unwrap_or_else(|| panic!("docs/limits.md has no row {what:?}"));
    std::array::from_fn(|place| row.figures[place] as usize)
}

pub fn limit(what: &str) -> usize {
    limits::<1>(what)[0]
}
