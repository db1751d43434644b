use super::*;

const RANDOM: &str = "madeUp0123456789abcdefGH";

#[test]
fn a_name_is_judged_by_its_words() {
    let secret = "my_token PGPASSWORD apiKey x-api-key --api-key //host/:_authToken MYSQL_PWD \
                  AWS_BEARER_TOKEN_BEDROCK Authorization GITHUB_PAT API_KEY_2 SECRETKEY _auth";
    let harmless = "TOKENIZERS_PARALLELISM KEYCLOAK_URL MONKEY KEYBOARD_LAYOUT PWD maxTokens \
                    apiKeyEnv keyHeader SSH_AUTH_SOCK XAUTHORITY TOKEN_TTL PYTHON_KEYRING_BACKEND \
                    STRIPE_PUBLISHABLE_KEY AUTH_PROVIDER GIT_AUTHOR_NAME GIT_ASKPASS";
    for (names, expected) in [(secret, true), (harmless, false)] {
        names.split_whitespace().for_each(|it| assert_eq!(names_a_secret(it), expected, "{it}"));
    }
}

#[test]
fn the_secret_part_of_a_variable_is_found() {
    for (name, value, secret) in [
        ("OPENAI_API_KEY", "made-up-words-only", "made-up-words-only"),
        ("AWS_SECRET_ACCESS_KEY", "/RANDOM/abcdefghi", "/RANDOM/abcdefghi"),
        ("db_password", "Tr0ub4dor&3", "Tr0ub4dor&3"),
        (
            "APP_TOKEN",
            "0a1b2c3d-0000-4000-8000-123456789012",
            "0a1b2c3d-0000-4000-8000-123456789012",
        ),
        ("PAYMENTS", "sk_live_RANDOM", "sk_live_RANDOM"),
        ("DATABASE_URL", "postgres://app:RANDOM@db/app", "RANDOM"),
        ("DATABASE_URL", "mongodb://app:swordfish@a:1,b:2/app", "app:swordfish@a:1,b:2"),
        ("REDIS_URL", "redis://:p@ss#1@cache", ":p@ss#1@cache"),
        ("OPTIONS", "-Ddb=jdbc:mysql://db/app?user=a&password=tulips -Xmx1g", "password=tulips"),
        ("SENTRY_DSN", "https://RANDOM@sentry.test/1", "RANDOM"),
        ("SLACK_WEBHOOK_URL", "https://hooks.test/services/T1/RANDOM", "RANDOM"),
        (
            "PEM",
            "-----BEGIN PRIVATE KEY-----\\nRANDOMRANDOM\\n-----END PRIVATE KEY-----",
            "RANDOMRANDOM",
        ),
        ("DATABASE_URL", "postgres://postgres:postgres@db/app", ""),
        ("DATABASE_URL", "postgres://user:password@db/app", ""),
        ("DATABASE_URL", "postgres://app:dev@localhost:5432/app", ""),
        ("BUILD_URL", "https://ci.test/commit/RANDOM", ""),
        ("OPENAI_API_KEY", "sk-your-key-goes-here", ""),
        ("SSH_KEY", "/home/ana/.ssh/id_ed25519", ""),
        ("SOME_API_KEY", "~/keys/service-2024.json", ""),
        ("TOKEN_ENDPOINT", "https://auth.test/oauth2/token", ""),
        ("SECRET_KEY", "change-me-in-production", ""),
        ("CACHE_KEY", "claude-sonnet-4-5-20250929", ""),
        ("STRIPE_PUBLISHABLE_KEY", "pk_test_RANDOM", ""),
        ("GIT_COMMIT", "0123456789abcdef0123456789abcdef01234567", ""),
    ] {
        let mut found = in_variable(name, &value.replace("RANDOM", RANDOM));
        found.dedup();
        assert_eq!(found.join(" "), secret.replace("RANDOM", RANDOM), "{name}={value}");
    }
}

#[test]
fn a_flag_names_the_argument_after_it() {
    let line = "serve --token plain --port 80 --api-key=other --key ${KEY} --key-file a.pem";
    assert_eq!(in_arguments(line.split(' ')), ["plain", "other"]);
}
