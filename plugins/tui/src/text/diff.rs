//! The hunks of a unified diff, in colour and with their line numbers.

use super::{Lines, line, span, theme::*, wrap};

/// How many lines it adds, and how many it removes.
pub fn diff_counts(hunks: &str) -> (usize, usize) {
    let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count();
    (count('+'), count('-'))
}

/// Lines before any hunk's header have no numbers.
pub fn diff(hunks: &str, width: usize) -> Lines {
    let (mut lines, mut numbers) = (Vec::new(), None::<(usize, usize)>);
    for text in hunks.lines() {
        if let Some(starts) = header(text) {
            lines.extend(numbers.replace(starts).map(|_| line("     ⋮", DIM)));
            continue;
        }
        let (sign, rest) = text.split_at(text.ceil_char_boundary(1));
        let (style, old_step, new_step) = match sign {
            "+" => (GOOD, 0, 1),
            "-" => (BAD, 1, 0),
            " " | "" => (PLAIN, 1, 1),
            _ => (DIM, 0, 0),
        };
        let number = match numbers {
            Some((old, _)) if sign == "-" => format!("{old:>6} "),
            Some((_, new)) if new_step > 0 => format!("{new:>6} "),
            Some(_) => " ".repeat(7),
            None => "  ".into(),
        };
        numbers = numbers.map(|(old, new)| (old + old_step, new + new_step));
        let hanging = [span(" ".repeat(number.len() + 1), PLAIN)];
        lines.extend(wrap(
            &line(rest, style),
            &[span(number, DIM), span(sign, style)],
            &hanging,
            width,
        ));
    }
    lines
}

fn header(text: &str) -> Option<(usize, usize)> {
    let (old, new) = text.strip_prefix("@@ -")?.split_once(" +")?;
    let start = |range: &str| range.split([',', ' ']).next()?.parse::<u32>().ok();
    Some((start(old)? as usize, start(new)? as usize))
}
