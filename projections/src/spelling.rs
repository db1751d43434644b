//! Finds what a mistyped name was meant to be.

/// The known name that `given` is probably a slip for.
pub fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = known
        .filter(|name| name.len().abs_diff(given.len()) <= 2)
        .map(|name| (strsim::damerau_levenshtein(given, name), name));
    distances
        .filter(|(distance, name)| *distance <= name.len().div_ceil(4).min(2))
        .min()
        .map(|(_, name)| name)
}

/// The words of a shell command that may name a file. It is no parser: a quoted space divides too.
pub fn words_in(command: &str) -> impl Iterator<Item = &str> {
    let divides = |c: char| c.is_whitespace() || "\"'`;&|<>()=,".contains(c);
    command.split(divides).filter(|word| !word.is_empty())
}
