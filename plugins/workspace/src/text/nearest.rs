//! When text is not in a file: finding what is most like it, and showing how that differs.

use dsh_actors::seams::Secrets;

use super::cut;

/// How many runs of lines the rough score passes on to the exact one.
const CANDIDATES: usize = 32;
/// Below this likeness, a match would only mislead.
const LEAST_LIKENESS: f64 = 0.35;
/// Only this many bytes of a candidate are compared exactly.
const COMPARED: usize = 16 << 10;
const LINES_SHOWN: usize = 20;
const LINE_BYTES_SHOWN: usize = 400;

pub fn explain_miss(text: &str, wanted: &str, secrets: &Secrets) -> String {
    const MISS: &str = "the text to replace is not in the file";
    if wanted.contains(Secrets::PLACEHOLDER) {
        return format!(
            "{MISS}: {} stands for a key that you are not shown. Edit the text around it",
            Secrets::PLACEHOLDER
        );
    }
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = wanted.trim_matches('\n').lines().collect();
    let Some(start) = nearest(&lines, &wanted) else {
        return format!("{MISS}, nor is anything like it. Read the file again");
    };
    let found = &lines[start..lines.len().min(start + wanted.len())];
    let how = if squeeze(found).contains(&squeeze(&wanted)) {
        "differs only in whitespace"
    } else {
        "is below"
    };
    // A long match is shown from just before its first difference.
    let same = found.iter().zip(&wanted).take_while(|(a, b)| a == b).count();
    let skipped = same.saturating_sub(3).min(found.len().saturating_sub(LINES_SHOWN));
    let mut message = format!("{MISS}. The nearest match {how} (→ is a tab, · a trailing space):");
    for (n, line) in found.iter().enumerate().skip(skipped).take(LINES_SHOWN) {
        let line = cut(line, LINE_BYTES_SHOWN, secrets).replace('\t', "→");
        let solid = line.trim_end_matches(' ');
        message += &format!("\n{}: {solid}{}", start + n + 1, "·".repeat(line.len() - solid.len()));
    }
    message
}

/// Where the run of lines starts that is most like `wanted`. It takes one pass over the file.
fn nearest(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let length = wanted.len().min(lines.len());
    let target = squeeze(wanted);
    if length == 0 || target.is_empty() {
        return None;
    }
    let mut is_wanted = vec![false; 1 << 16];
    let mut wanted_pairs = 0;
    for pair in wanted.iter().flat_map(|line| pairs(line)) {
        is_wanted[pair] = true;
        wanted_pairs += 1;
    }
    // Running totals of (pairs that the wanted text has too, all pairs).
    let mut totals = vec![(0usize, 0usize)];
    for line in lines {
        let so_far = totals[totals.len() - 1];
        let add = |(hits, all), pair: usize| (hits + usize::from(is_wanted[pair]), all + 1);
        totals.push(pairs(line).fold(so_far, add));
    }
    let rough = |start: &usize| {
        let (from, to) = (totals[*start], totals[start + length]);
        let hits = (to.0 - from.0).min(wanted_pairs);
        (std::cmp::Reverse(hits * 10_000 / (to.1 - from.1 + wanted_pairs + 1)), *start)
    };
    let mut starts: Vec<usize> = (0..=lines.len() - length).collect();
    if starts.len() > CANDIDATES {
        starts.select_nth_unstable_by_key(CANDIDATES, rough);
        starts.truncate(CANDIDATES);
    }
    starts.sort_unstable_by_key(rough);
    let exact = |start: usize| {
        let found = squeeze(&lines[start..start + length]);
        let [a, b] = [&found, &target].map(|text| &text[..text.floor_char_boundary(COMPARED)]);
        (strsim::sorensen_dice(a, b) + f64::from(found.contains(&target)), start)
    };
    let best = starts.into_iter().rev().map(exact).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 >= LEAST_LIKENESS).then_some(best.1)
}

/// Each two neighbouring bytes of a line, whitespace aside.
fn pairs(line: &str) -> impl Iterator<Item = usize> {
    let solid = line.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(usize::from);
    solid.clone().zip(solid.skip(1)).map(|(a, b)| a << 8 | b)
}

fn squeeze(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| line.split_whitespace()).collect()
}
