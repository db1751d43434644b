//! Sorts a server's complaint into the class that decides what happens next.

use dsh_events::{Failure, FailureCode};
use dsh_projections::glimpse;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// The status of a request that has too many bytes.
pub const TOO_LARGE: u16 = 413;

const AUTH: &[&str] =
    &["authentication_error", "permission_error", "invalid_api_key", "api key not valid"];

/// Many of these come as a 429, yet no wait clears them.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "insufficient balance",
    "credit balance",
    "code 1113",
    "usage limit",
    "spend limit",
    "monthly ",
];

const RATE_LIMIT: &[&str] =
    &["rate limit", "rate_limit", "too many tokens", "throttl", "resource_exhausted"];

const OVERFLOW: &[&str] = &[
    "maximum context length",
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input token count",
    "reduce the length of the messages",
    "maximum prompt length",
    "prompt exceeds max length",
    "exceeds the available context size",
    "exceed_context_size_error",
    "context size has been exceeded",
    "exceeds the context length",
    "exceed context limit",
    "greater than the context length",
    "exceeded model token limit",
    "range of input length should be",
];

/// Refusals that come without a status, or under a 500, and that no retry would change.
const INVALID: &[&str] = &[
    "invalid_request_error",
    "invalid_prompt",
    "not_found_error",
    "input is not supported",
    "--jinja",
    "bio_policy",
    "policy_violation",
    "invalid_image",
];

/// A rejection with one of these blames the reasoning that was sent back.
pub const ABOUT_REASONING: [&str; 6] = [
    "signature",
    "different conversation",
    "encrypted",
    "not persisted",
    "required following item",
    "required 'reasoning' item",
];

/// Whether the request alone is over an allowance of tokens a minute, so that no wait helps.
pub fn says_never_fits(said: &str) -> bool {
    said.contains("request too large") && said.contains("per min")
}

/// The failure that a response with an error status reports.
pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Failure {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let mut failure = classify(Some(status), body, delay_in_headers(header));
    match (header("x-should-retry"), failure.code) {
        (Some("true"), FailureCode::InvalidRequest) => failure.code = FailureCode::Server,
        (Some("false"), FailureCode::Server) => failure.code = FailureCode::InvalidRequest,
        (Some("false"), FailureCode::RateLimit) => failure.code = FailureCode::Quota,
        _ => {}
    }
    let ids = ["request-id", "x-request-id", "x-deepseek-request-id", "x-ds-trace-id"];
    if let Some(id) = ids.into_iter().find_map(header) {
        failure.message += &format!(" (request {})", excerpt(id));
    }
    failure
}

/// The failure that an event reports after a 200.
pub fn in_stream(data: &str) -> Failure {
    classify(None, data, None)
}

fn classify(status: Option<u16>, body: &str, delay: Option<f64>) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error", "/0/error", "/choices/0/error", ""];
    let error = places.iter().find_map(|at| json.pointer(at).filter(|error| !error.is_null()));
    let error = error.unwrap_or(&Value::Null);
    let message = match error.get("message").or(error.get("detail")).unwrap_or(error) {
        Value::String(text) => text.clone(),
        Value::Null => body.into(),
        other => other.to_string(),
    };
    // A gateway keeps the words of the server behind it in `metadata.raw`.
    let message = format!("{message} {}", error["metadata"]["raw"].as_str().unwrap_or_default());
    let said = format!("{message} {} {} code {}", error["type"], error["status"], error["code"]);
    let said = said.to_lowercase().replace('"', "");
    let coded = error["code"].as_u64().filter(|code| (400..600).contains(code));
    let status = status.or(coded.map(|code| code as u16));
    let delay = delay.or_else(|| delay_in_text(&body.to_lowercase()));
    let param = error["param"].as_str().map(|name| format!(" (param {})", excerpt(name)));
    Failure {
        message: excerpt(&message) + &param.unwrap_or_default(),
        code: class(status.unwrap_or(0), &said, delay.is_some()),
        status,
        // A delay of 0 is kept for a request that we have changed, and so may send at once.
        provider_retry_after_ms: delay.map(|seconds| ((seconds * 1e3).ceil() as u64).max(1)),
    }
}

fn class(status: u16, said: &str, has_delay: bool) -> FailureCode {
    let says = |fragments: &[&str]| fragments.iter().any(|fragment| said.contains(fragment));
    match status {
        401 => FailureCode::Auth,
        402 => FailureCode::Quota,
        _ if says_never_fits(said) || (says(QUOTA) && !has_delay) => FailureCode::Quota,
        _ if status == 403 || says(AUTH) => FailureCode::Auth,
        _ if status == 429 || says(RATE_LIMIT) => FailureCode::RateLimit,
        _ if says(OVERFLOW) => FailureCode::ContextWindowExceeded,
        408 => FailureCode::Timeout,
        // `tool_use_failed` is a call that the model botched, and may well get right next time.
        _ if status == 409 || says(&["tool_use_failed"]) => FailureCode::Server,
        400..500 => FailureCode::InvalidRequest,
        0 | 500 if says(INVALID) => FailureCode::InvalidRequest,
        _ => FailureCode::Server,
    }
}

fn delay_in_headers<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<f64> {
    let number = |name| header(name)?.parse::<f64>().ok();
    let date = || {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        let until = parser.parse_timestamp(header("retry-after")?).ok()?;
        Some(until.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let forms = [number("retry-after-ms").map(|ms| ms / 1e3), number("retry-after"), date()];
    forms.into_iter().flatten().find(|seconds| seconds.is_finite() && *seconds >= 0.0)
}

/// Reads `try again in 1m2.5s` and `"retryDelay": "30s"`.
fn delay_in_text(text: &str) -> Option<f64> {
    let (_, rest) = text.split_once("try again in").or(text.split_once("retrydelay"))?;
    let word = rest.trim_start_matches(['"', ':', ' ']).split(['"', ' ', ',']).next()?;
    let delay: jiff::SignedDuration = word.trim_end_matches('.').parse().ok()?;
    Some(delay.as_secs_f64()).filter(|seconds| *seconds >= 0.0)
}

/// The start of a server's text, on one line and safe to print.
pub fn excerpt(text: &str) -> String {
    glimpse(&text.replace(char::is_control, " "), 600)
}

#[cfg(test)]
mod tests {
    use FailureCode::*;

    use super::*;

    #[test]
    fn complaints_get_the_class_that_their_words_and_status_mean() {
        for (status, body, class) in [
            (400, r#"[{"error":{"code":400,"message":"API key not valid."}}]"#, Auth),
            (429, r#"{"error":{"code":"1113","message":"Please recharge."}}"#, Quota),
            (429, r#"{"error":{"type":"insufficient_quota","message":"x"}}"#, Quota),
            (413, "Request too large for model on tokens per minute (TPM)", Quota),
            (400, "Too many tokens, please wait before trying again.", RateLimit),
            (
                500,
                r#"{"error":{"message":"Context size has been exceeded."}}"#,
                ContextWindowExceeded,
            ),
            (400, r#"{"error":"input length exceeds the context length"}"#, ContextWindowExceeded),
            (413, r#"{"error":{"type":"request_too_large"}}"#, InvalidRequest),
            (422, r#"{"object":"error","message":{"detail":"extra_forbidden"}}"#, InvalidRequest),
            (400, r#"{"error":{"code":"tool_use_failed","message":"x"}}"#, Server),
            (503, r#"{"error":{"code":"invalid_request_error","message":"busy"}}"#, Server),
            (502, "<html>Bad gateway</html>", Server),
        ] {
            assert_eq!(of_response(status, &HeaderMap::new(), body).code, class, "{body}");
        }
    }

    #[test]
    fn a_delay_is_read_in_each_of_its_forms() {
        let delay = |name: &'static str, value: &str, body| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            of_response(429, &headers, body).provider_retry_after_ms
        };
        assert_eq!(delay("retry-after-ms", "250", ""), Some(250));
        assert_eq!(delay("retry-after", "86400.5", ""), Some(86_400_500));
        assert!(delay("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT", "") > Some(1 << 30));
        for ignored in ["-3", "inf", "NaN", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"] {
            assert_eq!(delay("retry-after", ignored, ""), None, "{ignored}");
        }
        assert_eq!(delay("x", "", "Please try again in 1m2.5s."), Some(62_500));
        assert_eq!(delay("x", "", r#"{"details":[{"retryDelay": "30s"}]}"#), Some(30_000));
    }
}
