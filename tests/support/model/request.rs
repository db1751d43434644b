//! A request as a script sees it, read the same way from every protocol.

use std::collections::HashMap;

use serde_json::Value;

use super::http::Sent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Messages,
    Chat,
    Responses,
}

impl Protocol {
    pub(super) fn at(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Messages),
            (":streamRawPredict", Self::Messages),
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
        ];
        endings.into_iter().find(|(end, _)| path.ends_with(end)).map(|(_, protocol)| protocol)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    System,
    User,
    Assistant,
    Reasoning,
    Call,
    Result,
    Image,
}

/// One entry of the history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub kind: Kind,
    /// For a call, the tool's name; for an image, its base64 data.
    pub text: String,
    /// Empty but for calls and results.
    pub call_id: String,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    /// `Null` if the body is not JSON.
    pub json: Value,
    pub items: Vec<Item>,
}

impl Request {
    pub(super) fn new(protocol: Protocol, Sent { path, headers, body, .. }: Sent) -> Self {
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let mut items = Items::default();
        match protocol {
            Protocol::Messages | Protocol::Chat => list(&json["messages"]),
            Protocol::Responses => list(&json["input"]),
        }
        .iter()
        .for_each(|entry| items.read(entry));
        Self { protocol, path, headers, body, json, items: items.0 }
    }

    /// The text of each item of one kind, in order.
    pub fn texts(&self, kind: Kind) -> Vec<String> {
        self.items.iter().filter(|item| item.kind == kind).map(|item| item.text.clone()).collect()
    }

    /// The text of each tool result, in order.
    pub fn results(&self) -> Vec<String> {
        self.texts(Kind::Result)
    }

    pub fn user_said(&self, text: &str) -> bool {
        self.items.iter().any(|item| item.kind == Kind::User && item.text.contains(text))
    }

    /// All user text, a line break between items.
    pub fn user_text(&self) -> String {
        self.texts(Kind::User).join("\n")
    }

    /// The system prompt.
    pub fn system(&self) -> String {
        match self.protocol {
            Protocol::Messages => text_of(&self.json["system"]),
            Protocol::Responses => text_of(&self.json["instructions"]),
            Protocol::Chat => self.texts(Kind::System).join("\n"),
        }
    }

    /// The names of the tools offered, in order.
    pub fn tools(&self) -> Vec<String> {
        let name = |tool: &Value| text_of(&tool.get("function").unwrap_or(tool)["name"]);
        list(&self.json["tools"]).iter().map(name).collect()
    }

    /// The prompt's size as this server counts it.
    pub fn tokens(&self) -> usize {
        self.body.len() / 4
    }

    /// The output limit, under whichever name it was sent.
    pub fn output_limit(&self) -> Option<usize> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        names.iter().find_map(|name| self.json[name].as_u64()).map(|limit| limit as usize)
    }
}

/// The elements of an array; nothing for any other value.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the joined text of a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.to_owned(),
        None => list(content).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

#[derive(Default)]
struct Items(Vec<Item>);

impl Items {
    fn push(&mut self, kind: Kind, text: &Value, call_id: &Value) {
        self.0.push(Item { kind, text: text_of(text), call_id: text_of(call_id) });
    }

    /// The three protocols' shapes do not collide, so one reader serves them all.
    fn read(&mut self, entry: &Value) {
        let speaker = match entry["role"].as_str() {
            None => return self.read_part(Kind::Assistant, entry),
            Some("tool") => {
                return self.push(Kind::Result, &entry["content"], &entry["tool_call_id"]);
            }
            Some("user") => Kind::User,
            Some("assistant") => Kind::Assistant,
            Some(_) => Kind::System,
        };
        for field in ["reasoning_content", "reasoning", "reasoning_details"] {
            self.push_text(Kind::Reasoning, &entry[field]);
        }
        match &entry["content"] {
            Value::Array(parts) => parts.iter().for_each(|part| self.read_part(speaker, part)),
            text => self.push_text(speaker, text),
        }
        for call in list(&entry["tool_calls"]) {
            self.push(Kind::Call, &call["function"]["name"], &call["id"]);
        }
    }

    fn read_part(&mut self, speaker: Kind, part: &Value) {
        match part["type"].as_str().unwrap_or_default() {
            "thinking" => self.push_text(Kind::Reasoning, &part["thinking"]),
            "reasoning" => self.push_text(Kind::Reasoning, &part["summary"]),
            "tool_use" => self.push(Kind::Call, &part["name"], &part["id"]),
            "function_call" | "custom_tool_call" => {
                self.push(Kind::Call, &part["name"], &part["call_id"])
            }
            "tool_result" => self.push_result(&part["content"], &part["tool_use_id"]),
            "function_call_output" | "custom_tool_call_output" => {
                self.push_result(&part["output"], &part["call_id"])
            }
            "image" => self.push_text(Kind::Image, &part["source"]["data"]),
            "image_url" | "input_image" => {
                let url = text_of(part["image_url"].get("url").unwrap_or(&part["image_url"]));
                self.push_text(Kind::Image, &url.rsplit(',').next().into());
            }
            _ => self.push_text(speaker, &part["text"]),
        }
    }

    fn push_result(&mut self, content: &Value, call_id: &Value) {
        self.push(Kind::Result, content, call_id);
        let images = list(content).iter().filter(|part| part.get("text").is_none());
        images.for_each(|image| self.read_part(Kind::User, image));
    }

    fn push_text(&mut self, kind: Kind, text: &Value) {
        if !text_of(text).is_empty() {
            self.push(kind, text, &Value::Null);
        }
    }
}
