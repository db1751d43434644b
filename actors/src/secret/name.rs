//! Tells from the words of a name whether its value is a secret.

/// Any word may end in one of these, as `PGPASSWORD` does.
const ENDINGS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE"];
/// What may come before `KEY` in one word. `MONKEY` and `HOTKEY` are no keys.
const KINDS_OF_KEY: &[&str] =
    &["", "API", "ACCESS", "APP", "AUTH", "LICENSE", "MASTER", "PRIVATE", "SECRET", "SSH"];
/// These count only as the last word, since `AUTH_PROVIDER` and `COOKIE_DOMAIN` are harmless.
#[rustfmt::skip]
const LAST_WORDS: &[&str] = &[
    "AUTH", "AUTHORIZATION", "COOKIE", "CREDENTIAL", "CREDENTIALS", "KEYS", "PASS", "PAT", "PWD",
    "SECRETS", "SIG", "SIGNATURE", "SSHPASS",
];
/// A name that ends in one of these is about a secret, and does not hold it.
#[rustfmt::skip]
const ABOUT: &[&str] = &[
    "ALGORITHM", "COMMAND", "DIR", "ENDPOINT", "ENV", "EXPIRY", "FILE", "FINGERPRINT", "HEADER",
    "ID", "LENGTH", "LIMIT", "MODE", "NAME", "PATH", "PREFIX", "SIZE", "STORE", "TIMEOUT", "TTL",
    "TYPE", "URI", "URL",
];

/// Judges the name of a variable, a header, a flag, a field of a query or a key of a config.
pub fn names_a_secret(name: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last().map(String::as_str) else { return false };
    let is_telling = |word: &String| {
        ENDINGS.iter().any(|ending| word.ends_with(ending))
            || word.strip_suffix("KEY").is_some_and(|kind| KINDS_OF_KEY.contains(&kind))
    };
    let is_public = words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE");
    // Alone, `PWD` is the current folder.
    let ends_tellingly = LAST_WORDS.contains(&last) && name != "PWD";
    !is_public && !ABOUT.contains(&last) && (ends_tellingly || words.iter().any(is_telling))
}

/// The name's words in capitals. It is split at everything but letters, and where camel case starts a word.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_uppercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}
