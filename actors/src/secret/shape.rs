//! Tells from a value alone whether it can be a secret, and whether it is one.

/// How the keys of well-known issuers start.
#[rustfmt::skip]
const ISSUERS: &[&str] = &[
    "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_",
    "github_pat_", "glpat-", "xoxb-", "xoxp-", "xapp-", "AIza", "ya29.", "hf_", "gsk_", "xai-",
    "npm_", "pypi-", "dop_v1_", "shpat_", "hvs.", "AGE-SECRET-KEY-",
];
/// What people write where a secret is still to go.
const DUMMIES: &[&str] = &["your", "xxxx", "example", "change", "placeholder", "<", "${"];

/// The secrets that show what they are, whatever text they are in.
pub fn in_text(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let is_issued = |word: &&str| {
        word.len() >= 20
            && ISSUERS.iter().filter_map(|start| word.strip_prefix(start)).any(has_long_random_run)
            && !is_dummy(word)
    };
    let blocks = text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (kind, body) = block.split_once("-----")?;
        Some(body.split_once("-----END")?.0).filter(|_| kind.contains("PRIVATE KEY"))
    });
    // A private key's lines may be parted by real line breaks or by escaped ones.
    let lines = blocks.flat_map(|body| body.split("\\n")).flat_map(str::split_whitespace);
    let lines = lines.filter(|line| line.len() >= 32 && is_base64(line));
    words
        .map(|word| word.trim_end_matches('.'))
        .filter(is_issued)
        .chain(lines)
        .map(String::from)
        .collect()
}

/// A path, an address or a sentence cannot be a key.
pub fn may_be_key(value: &str) -> bool {
    !is_path(value) && !value.contains("://") && !value.contains(char::is_whitespace)
}

pub(super) fn is_path(value: &str) -> bool {
    // One key in 64 that is written in base 64 starts with a slash.
    let is_key = value.len() >= 32 && is_base64(value) && value.split('/').any(is_random);
    ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && !is_key
}

/// Whether a machine seems to have made it, unlike `change-me-in-production` or `deepseek-v4-pro`.
pub fn looks_issued(value: &str) -> bool {
    let is_hex = value.len() >= 32 && value.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    (value.starts_with("sk-") || is_hex || runs(value).any(is_random)) && !is_dummy(value)
}

pub(super) fn is_dummy(value: &str) -> bool {
    let is_there = |word: &&str| value.contains(word) || value.contains(&word.to_ascii_uppercase());
    // A generated password may hold any sign.
    DUMMIES.iter().any(|word| if word.len() < 3 { value.starts_with(word) } else { is_there(word) })
}

/// So long a random run marks a secret even where no name does.
pub(super) fn has_long_random_run(text: &str) -> bool {
    runs(text).any(|run| run.len() >= 20 && is_random(run))
}

pub(super) fn mixes_letters_and_digits(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(|c: char| c.is_ascii_alphabetic())
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_random(run: &str) -> bool {
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let mixed_case = (run.len() / 3..=run.len() * 2 / 3).contains(&capitals);
    run.len() >= 12 && (mixes_letters_and_digits(run) || mixed_case)
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
