//! What two runs are compared by, for `dsh diff` and `dsh replay --rerun`.

pub mod facts;
pub mod mask;
pub mod run;

use dsh_projections::{glimpse, printable};

const SHOWN_LINES: usize = 6;
const SHOWN_CHARS: usize = 160;

/// The lines of two texts from where they part, marked `-` and `+`.
pub fn parting(old: &str, new: &str) -> String {
    let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
    let (old, new): (Vec<_>, Vec<_>) =
        (old.lines().skip(same).collect(), new.lines().skip(same).collect());
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let first = old.first().zip(new.first());
    let shared =
        first.map_or(0, |(a, b)| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count());
    let side = |mark: char, lines: &[&str]| -> String {
        let show = |(place, line): (usize, &&str)| {
            // A long line is shown from shortly before the difference.
            let skip =
                if place == 0 && shared > SHOWN_CHARS / 2 { shared - SHOWN_CHARS / 4 } else { 0 };
            let rest: String = line.chars().skip(skip).take(SHOWN_CHARS).collect();
            format!("  {mark} {}{}\n", if skip > 0 { "…" } else { "" }, printable(&rest))
        };
        lines[..lines.len() - tail].iter().take(SHOWN_LINES).enumerate().map(show).collect()
    };
    side('-', &old) + &side('+', &new)
}

/// One line that is safe for a terminal.
pub fn brief(text: &str, chars: usize) -> String {
    printable(&glimpse(text, chars)).into()
}
