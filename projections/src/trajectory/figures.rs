//! Times, sizes and token counts in a few characters.

use dsh_events::{Millis, Usage};

use crate::Spend;

pub fn duration(millis: Millis) -> String {
    match (millis.max(0), millis / 1000) {
        (millis @ ..1000, _) => format!("{millis} ms"),
        (millis, ..60) => format!("{:.1} s", millis as f64 / 1000.0),
        (_, seconds @ ..3600) => format!("{} min {} s", seconds / 60, seconds % 60),
        (_, seconds) => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn bytes(count: usize) -> String {
    match count {
        ..1000 => format!("{count} B"),
        1000..1_000_000 => format!("{:.1} KB", count as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.1} GB", count as f64 / 1e9),
    }
}

/// Such as "1 line" and "3 lines".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn tokens(usage: &Usage) -> String {
    let prompt = usage.prompt_tokens();
    let cached = match usage.cache_read_tokens {
        0 => String::new(),
        hits => format!(" ({:.0}% cached)", 100.0 * hits as f64 / prompt as f64),
    };
    format!("{prompt} tokens in{cached}, {} out", usage.output_tokens)
}

/// A cost that is not known is never shown as nothing.
pub fn cost(spend: &Spend) -> String {
    match (spend.usage.cost.unwrap_or(0.0), spend.unpriced) {
        (0.0, 0) => "$0".into(),
        (..0.0001, 0) => "under $0.0001".into(),
        (known, 0) => format!("${known:.4}"),
        (..0.0001, _) => "cost unknown".into(),
        (known, _) => format!("${known:.4} plus an unknown cost"),
    }
}

pub fn tokens_and_cost(spend: &Spend) -> String {
    format!("{} · {}", tokens(&spend.usage), cost(spend))
}

/// Rows in columns, the first set to the left and the others to the right.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter(|row| row.len() > 1).filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let cell = |(column, text): (usize, &String)| match column {
        0 => format!("{text:0$}", width(0)),
        _ => format!("  {text:>0$}", width(column)),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
