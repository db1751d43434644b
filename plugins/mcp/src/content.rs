//! Turns what a server returns into what the model is shown.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use dsh_actors::{
    Scope,
    seams::{Fs, Images, Sandbox},
    tool::{Invocation, Outcome, Output, ToolError},
};
use dsh_events::{Block, ToolCode};
use dsh_projections::{bytes, start_and_end};
use serde_json::Value;

const SHOWN_BYTES: usize = 50_000;
/// A script reads a result itself, and could not parse one that was cut.
const SCRIPT_BYTES: usize = 4 << 20;
const MOST_IMAGES: usize = 20;

pub async fn of_call(scope: &Scope, call: &Invocation, result: &Value) -> Outcome {
    let (structured, content) = (&result["structuredContent"], &result["content"]);
    if !content.is_array() && structured.is_null() && result["isError"].is_null() {
        let message = match result["resultType"].as_str() {
            Some("input_required") => "the server asks for input that dsh cannot give it",
            _ => "the server answered with no content. The call may have had its effect",
        };
        return Err(ToolError::new(ToolCode::MCP_NO_ANSWER, message));
    }
    let mut items = content.as_array().cloned().unwrap_or_default();
    if !structured.is_null() && !repeats(structured, &items) {
        items.push(serde_json::json!({"type": "text", "text": structured.to_string()}));
    }
    if result["isError"] == true {
        let text = bounded(scope, call, words_of(&items)).await;
        return Err(ToolError::new("MCP_TOOL_ERROR", text));
    }
    Ok(output(scope, call, &items).await)
}

/// Whether the texts say all that the data does. SDKs wrap a lone value, or a list, in one field.
fn repeats(data: &Value, items: &[Value]) -> bool {
    let texts: Vec<_> = items.iter().filter_map(|item| item["text"].as_str()).collect();
    let says = |text: &str, value: &Value| {
        value == text || text.parse().is_ok_and(|it: Value| it == *value)
    };
    let is_said = |value: &Value| texts.iter().any(|text| says(text, value));
    let is_listed = |list: &Vec<Value>| {
        !list.is_empty()
            && list.len() == texts.len()
            && texts.iter().zip(list).all(|(text, item)| says(text, item))
    };
    let lone =
        data.as_object().filter(|fields| fields.len() == 1).and_then(|it| it.values().next());
    is_said(data)
        || lone.is_some_and(|value| is_said(value) || value.as_array().is_some_and(is_listed))
}

/// `items` are content blocks, or the contents of a resource.
pub async fn output(scope: &Scope, call: &Invocation, items: &[Value]) -> Output {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for item in items {
        let inner = item.get("resource").unwrap_or(item);
        let is_image = item["type"] == "image"
            || inner["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/"));
        match inner["data"].as_str().or(inner["blob"].as_str()) {
            Some(data) if is_image && images.len() < MOST_IMAGES => {
                match image(scope, data).await {
                    Ok(image) => images.push(image),
                    Err(why) => texts.push(format!("[an image that cannot be shown: {why:#}]")),
                }
            }
            _ => texts.push(in_words(item)),
        }
    }
    let text = match texts.join("\n") {
        text if !text.trim().is_empty() => bounded(scope, call, text).await,
        _ if images.is_empty() => "(no output)".into(),
        _ => "(an image)".into(),
    };
    let mut output = Output::text(text);
    output.content.extend(images);
    output
}

async fn image(scope: &Scope, data: &str) -> Result<Block> {
    let images: Images = scope.lookup().context("this profile stores no images")?;
    let data: Vec<u8> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let bytes = BASE64_STANDARD.decode(data).context("it is not base 64")?;
    Ok(Block::Image { attachment: images.attach(bytes.into()).await? })
}

pub fn words_of<'a>(items: impl IntoIterator<Item = &'a Value>) -> String {
    items.into_iter().map(in_words).collect::<Vec<_>>().join("\n")
}

fn in_words(item: &Value) -> String {
    let inner = item.get("resource").unwrap_or(item);
    let field = |name: &str| inner[name].as_str().unwrap_or_default();
    let about = |names: &[&str]| {
        let parts = names.iter().map(|name| field(name)).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join(", ")
    };
    match (item["type"].as_str(), inner["text"].as_str()) {
        (Some("resource"), Some(text)) => format!("[resource {}]\n{text}", field("uri")),
        (_, Some(text)) => text.into(),
        (Some("resource_link"), _) => {
            format!("[resource link: {}]", about(&["uri", "name", "description"]))
        }
        (kind, None) => {
            let size = bytes((field("data").len() + field("blob").len()) / 4 * 3);
            let (kind, about) = (kind.unwrap_or("resource"), about(&["uri", "mimeType"]));
            format!("[{kind} of {size}, not shown: {about}]")
        }
    }
}

/// Keeps what does not fit in a file that the model can read.
async fn bounded(scope: &Scope, call: &Invocation, text: String) -> String {
    let is_for_script = call.session.read(|it| it.position.caller_of(&call.call_id).is_some());
    let most = if is_for_script { SCRIPT_BYTES } else { SHOWN_BYTES };
    if text.len() <= most {
        return text;
    }
    // Keys are replaced here, because the file is not redacted as an event is, and the cut could
    // halve one.
    let text = call.session.secrets().redact(text);
    let spill = async {
        let policy = scope.lookup::<Sandbox>()?.policy(call.session.clone(), None).await.ok()?;
        scope.lookup::<Fs>()?.spill(policy, text.clone()).await.ok()
    };
    let rest = spill.await.map(|path| format!("; all of it is in {}", path.display()));
    let note = format!("\n[… cut from {}{} …]\n", bytes(text.len()), rest.unwrap_or_default());
    start_and_end(&text, most, &note).into()
}
