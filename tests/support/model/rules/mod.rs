//! What hosted servers refuse on every protocol. Each protocol's own rules are beside this file.

/// Refuses the request, with a formatted reason, unless the condition holds.
macro_rules! require {
    ($holds:expr, $($why:tt)+) => {
        match $holds {
            true => {}
            false => return Err(format!($($why)+).into()),
        }
    };
}

mod chat;
mod messages;
mod responses;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::list;
use super::{Dialect, Protocol, Request};

pub use messages::signature;

pub struct Refusal {
    pub status: u16,
    pub why: String,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { status: 400, why }
    }
}

type Verdict = Result<(), Refusal>;

pub fn check(request: &Request, dialect: Dialect, window: Option<usize>) -> Verdict {
    let keys = dialect.key_headers();
    if !keys.is_empty() && !keys.iter().any(|name| request.headers.contains_key(*name)) {
        return Err(Refusal { status: 401, why: format!("no key in {keys:?}") });
    }
    let body = &request.json;
    require!(body.is_object(), "the body is not a JSON object with a Content-Length");
    let model_in_path = request.path.ends_with(":streamRawPredict");
    require!(body["model"].is_string() != model_in_path, "`model` is missing, or given twice");
    require!(body["stream"] == true, "this server only streams");
    let history = body.get("messages").unwrap_or(&body["input"]);
    require!(!list(history).is_empty(), "there are no messages");
    tools(request)?;
    match request.protocol {
        Protocol::Messages => messages::check(request, dialect),
        Protocol::Chat => chat::check(body, dialect),
        Protocol::Responses => responses::check(body),
    }?;
    let (prompt, output) = (request.tokens(), request.output_limit().unwrap_or(0));
    require!(request.output_limit() != Some(0), "the output limit must be positive");
    require!(output <= dialect.most_output(), "the output limit {output} is over the maximum");
    let exceeded = window.filter(|window| prompt + output > *window);
    let overflow = exceeded.and_then(|window| dialect.overflow(prompt, output, window));
    overflow.map_or(Ok(()), |why| Err(why.into()))
}

fn tools(request: &Request) -> Verdict {
    let offered = request.json.get("tools");
    require!(offered.is_none_or(|tools| !list(tools).is_empty()), "`tools` is empty");
    require!(offered.is_some() || request.json["tool_choice"].is_null(), "no tools to choose from");
    let mut seen = HashSet::new();
    for (name, tool) in request.tools().into_iter().zip(list(&request.json["tools"])) {
        require!(is_plain(&name, 64), "invalid tool name {name:?}");
        require!(seen.insert(name.clone()), "tool names must be unique: {name}");
        let tool = tool.get("function").unwrap_or(tool);
        // A tool that the server runs itself, such as web search, has no schema, nor has a freeform one.
        if tool["type"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("web_search") || kind == "custom")
        {
            continue;
        }
        let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
        require!(schema["type"] == "object", "the schema of {name} must be an object");
        require!(schema["properties"].is_object(), "the schema of {name} is missing properties");
        for keyword in ["oneOf", "anyOf", "allOf"] {
            require!(schema.get(keyword).is_none(), "{name} has {keyword} at its schema's root");
        }
    }
    Ok(())
}

/// Whether `name` matches `^[a-zA-Z0-9_-]{1,most}$`.
fn is_plain(name: &str, most: usize) -> bool {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=most).contains(&name.len()) && name.bytes().all(legal)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Refuses a null field, and any field that is not among the space-separated `known`.
fn only_fields(object: &Value, known: &str) -> Verdict {
    for (name, value) in object.as_object().into_iter().flatten() {
        require!(known.split(' ').any(|field| field == name), "property '{name}' is unsupported");
        require!(!value.is_null(), "property '{name}' must not be null");
    }
    Ok(())
}

/// Refuses base64 data that does not begin as a file of `media_type` does.
fn image(media_type: &str, data: &str) -> Verdict {
    let starts = [("png", "iVBORw0KGg"), ("jpeg", "/9j/"), ("gif", "R0lGOD"), ("webp", "UklGR")];
    let agrees = |(kind, start)| media_type == format!("image/{kind}") && data.starts_with(start);
    require!(
        starts.into_iter().any(agrees),
        "the image does not match the media type {media_type}"
    );
    Ok(())
}

fn image_url(url: &Value) -> Verdict {
    let inline = string(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = inline.unwrap_or_default();
    image(media_type, data)
}

/// An opaque token that only `content` gives, so that any server can check it without memory.
pub fn seal(content: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("sealed{:016x}", hasher.finish())
}
