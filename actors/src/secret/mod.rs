//! The one classifier of secrets: which names announce one, and which parts of a value are one.
//!
//! What it finds is replaced wherever it appears, so a wrong guess would wreck ordinary text. That
//! is why a variable that nobody gave to dsh needs more evidence than a setting of a server does.

mod name;
mod shape;
#[cfg(test)]
mod tests;
mod url;

pub use name::names_a_secret;
pub use shape::{in_text, looks_issued, may_be_key};

use self::url::Url;

const SHORTEST_PASSWORD: usize = 8;
/// What tutorials and the images of databases use.
const USUAL_PASSWORDS: [&str; 5] =
    ["password", "postgres", "development", "minioadmin", "rabbitmq"];

/// The secrets in a variable of the environment or of a `.env`.
pub fn in_variable(name: &str, value: &str) -> Vec<String> {
    let (value, upper) = (value.trim(), name.to_ascii_uppercase());
    let mut found = in_text(value);
    for url in Url::all_in(value) {
        found.extend(url.password().filter(|_| !url.has_dummy_password()));
        found.extend(url.tokens(upper.contains("WEBHOOK")));
    }
    let is_convincing = upper.ends_with("API_KEY") && !shape::is_dummy(value)
        || looks_issued(value)
        || looks_chosen(name, value);
    if names_a_secret(name) && may_be_key(value) && is_convincing {
        found.push(value.into());
    }
    // A connection string, as .NET and Azure have them.
    let fields =
        value.split(';').filter(|_| value.contains(';')).filter_map(|it| it.split_once('='));
    for (key, part) in fields.filter(|(key, _)| names_a_secret(key) || key.trim() == "AccountKey") {
        found.extend(
            in_variable("PASSWORD", part)
                .into_iter()
                .chain(is_password(key, part).then(|| format!("{key}={part}"))),
        );
    }
    found
}

/// Whether its name says that it is a password, whatever it looks like. As it may be a plain word,
/// look for it only together with its name.
pub fn is_password(name: &str, value: &str) -> bool {
    let name = name.trim().to_ascii_uppercase();
    ["PASSWORD", "PASSWD", "PASSPHRASE", "_PASS", "_PWD", "_SECRET"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && value.len() >= SHORTEST_PASSWORD
        && !shape::is_dummy(value)
        && !shape::is_path(value)
        && !USUAL_PASSWORDS.contains(&&*value.to_ascii_lowercase())
}

/// Whether it is a password such as people make up, which may be too short to look issued.
pub fn looks_chosen(name: &str, value: &str) -> bool {
    let is_unusual =
        |c: char| c.is_ascii_uppercase() || !c.is_alphanumeric() && !"-_./".contains(c);
    names_a_secret(name)
        && shape::mixes_letters_and_digits(value)
        && (value.contains(is_unusual) || name.to_ascii_uppercase().contains("PASS"))
        && !shape::is_dummy(value)
}

/// Whether commands must go without this variable. Its name is enough, as nothing is rewritten.
pub fn is_withheld(name: &str, value: &str) -> bool {
    let is_switch = ["", "0", "1", "true", "false", "yes", "no", "on", "off"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    let is_file = || value.starts_with('/') && std::path::Path::new(value).exists();
    names_a_secret(name) && !is_switch && !is_file() || !in_variable(name, value).is_empty()
}

/// The secrets in an argument, a variable or an address that the user has set for a program.
pub fn in_setting(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    let mut found = in_text(value);
    for url in Url::all_in(value) {
        found.extend(url.password().into_iter().chain(url.bare_password()));
        found.extend(url.tokens(true));
    }
    if !value.contains("://") && !shape::is_path(value) {
        // A server repeats a token without the `Bearer` before it.
        let last = value.split(' ').next_back().filter(|_| names_a_secret(name));
        let random = value.split([' ', ';', '"']).filter(|word| shape::has_long_random_run(word));
        found.extend(last.into_iter().chain(random).map(String::from));
    }
    // What refers to a variable is not yet its value.
    found.retain(|it| !it.is_empty() && !it.contains("${"));
    found
}

/// As [`in_setting`]. Each service has a name of its own for the header that carries its key.
pub fn in_header(name: &str, value: &str) -> Vec<String> {
    let last = value.split(' ').next_back().filter(|it| may_be_key(it) && looks_issued(it));
    in_setting(name, value).into_iter().chain(last.map(String::from)).collect()
}

/// The secrets on a command line, where a flag names the word after it.
pub fn in_arguments<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let (mut found, mut flag) = (Vec::new(), "");
    for argument in arguments {
        let is_name =
            |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        match argument.split_once(['=', ':']).filter(|it| is_name(it.0) && !it.1.starts_with("//"))
        {
            Some((name, value)) => found.extend(in_setting(name, value)),
            None if argument.starts_with('-') => {}
            None => found.extend(in_setting(flag, argument)),
        }
        flag = if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
    }
    found
}
