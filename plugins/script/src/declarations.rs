//! Tools as TypeScript declarations, for a model that calls them from code.

use dsh_events::ToolSpec;
use serde_json::Value;

/// Without `described` it gives only the types, for a model that has the tools' own descriptions too.
pub fn declare(tools: &[ToolSpec], described: bool) -> String {
    let style = Style { described };
    let methods = tools.iter().map(|tool| {
        let args = style.type_of(&tool.parameters.parse().unwrap_or_default());
        format!(
            "{}{}(args: {args}): Promise<string>;\n",
            style.comment(&tool.description),
            key(&tool.name)
        )
    });
    format!(
        "Code given to run_code has these:\n```ts\ndeclare const tools: {{\n{}}};\n```",
        methods.collect::<String>()
    )
}

struct Style {
    described: bool,
}

fn key(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit());
    if is_plain { name.into() } else { Value::from(name).to_string() }
}

impl Style {
    fn comment(&self, text: &str) -> String {
        match self.described && !text.is_empty() {
            true => format!("/** {} */ ", text.replace("*/", "*\\/")),
            false => String::new(),
        }
    }

    fn type_of(&self, schema: &Value) -> String {
        let union = |parts: Vec<String>| parts.join(" | ");
        if let Some(only) = schema.get("const") {
            only.to_string()
        } else if let Some(choices) = schema["enum"].as_array() {
            union(choices.iter().map(Value::to_string).collect())
        } else if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            union(choices.iter().map(|choice| self.type_of(choice)).collect())
        } else if let Some(kinds) = schema["type"].as_array() {
            union(kinds.iter().map(|kind| self.of_kind(kind, schema)).collect())
        } else {
            self.of_kind(&schema["type"], schema)
        }
    }

    fn of_kind(&self, kind: &Value, schema: &Value) -> String {
        match (kind.as_str().unwrap_or_default(), schema["properties"].as_object()) {
            (plain @ ("string" | "number" | "boolean" | "null"), _) => plain.into(),
            ("integer", _) => "number".into(),
            ("array", _) => format!("Array<{}>", self.type_of(&schema["items"])),
            (_, Some(properties)) => {
                let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
                let fields = properties.iter().map(|(name, field)| {
                    let comment = self.comment(field["description"].as_str().unwrap_or_default());
                    let mark = if required.iter().any(|it| it == name) { "" } else { "?" };
                    format!("{comment}{}{mark}: {}", key(name), self.type_of(field))
                });
                format!("{{{}}}", fields.collect::<Vec<_>>().join("; "))
            }
            ("object", None) => "object".into(),
            _ => "unknown".into(),
        }
    }
}
