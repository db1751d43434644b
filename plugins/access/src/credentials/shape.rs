//! Tells keys from other values. A secret is replaced wherever it appears, so a wrong guess
//! would wreck ordinary text.

/// Whether a variable that nobody has asked for holds a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let has = |words: &[&str]| name.split(['_', '.']).any(|word| words.contains(&word));
    let last = name.rsplit('_').next().unwrap_or_default();
    let names_something_else = has(&["PUBLIC", "PUBLISHABLE"])
        || ["ID", "FILE", "PATH", "DIR", "URL", "NAME", "FINGERPRINT"].contains(&last);
    if !may_be_key(value) || names_something_else {
        return false;
    }
    name.ends_with("API_KEY")
        || has(&["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD", "PAT"])
            && looks_issued(value)
}

/// False for paths, addresses and sentences.
pub fn may_be_key(value: &str) -> bool {
    // One key in 64 that is written in base 64 starts with a slash.
    let base64 = value.len() >= 32
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && value.split('/').any(is_random);
    let path = ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start)) && !base64;
    !path && !value.contains("://") && !value.contains(char::is_whitespace)
}

/// Whether a machine seems to have made it, unlike `change-me-in-production` or `deepseek-v4-pro`.
pub fn looks_issued(value: &str) -> bool {
    value.starts_with("sk-")
        || value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        || value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

fn is_random(run: &str) -> bool {
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let mixed_case = (run.len() / 3..=run.len() * 2 / 3).contains(&capitals);
    run.len() >= 12 && (mixes_letters_and_digits(run) || mixed_case)
}

fn mixes_letters_and_digits(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_other_values() {
        for (name, value, secret) in [
            ("OPENAI_API_KEY", "made-up-words-only", true),
            ("GITHUB_TOKEN", "ghp_madeUp0123456789abcdef", true),
            ("AWS_SECRET_ACCESS_KEY", "/madeUp0123456789/abcdefGHIJKLmnopqrstuv", true),
            ("AWS_BEARER_TOKEN_BEDROCK", "bWFkZSB1cCBrZXkgMDEyMw==", true),
            ("db_password", "hunter2hunter2", true),
            ("SSH_KEY", "/home/ana/.ssh/id_ed25519", false),
            ("SOME_API_KEY", "~/keys/service-2024.json", false),
            ("KEY_FILE", "certificates/server-2024.pem", false),
            ("TOKEN_ENDPOINT", "https://example.com/oauth2/token", false),
            ("SECRET_KEY", "change-me-in-production", false),
            ("CACHE_KEY", "claude-sonnet-4-5-20250929", false),
            ("APP_TOKEN", "0a1b2c3d-0000-4000-8000-123456789012", true),
            ("KEYBOARD_LAYOUT", "pc105intlwinkeys", false),
            ("STRIPE_PUBLISHABLE_KEY", "pk_test_0123456789abcdef", false),
            ("GIT_COMMIT", "0123456789abcdef0123456789abcdef01234567", false),
        ] {
            assert_eq!(is_secret(name, value), secret, "{name}={value}");
        }
    }
}
