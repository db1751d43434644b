//! Fits what a model wrote to a tool's schema, before any hook sees it.
//!
//! What can mean only one thing is taken. Anything else is refused, so no field is ever dropped.

mod form;
mod written;

use dsh_actors::tool::{ToolEntry, ToolError};
use dsh_projections::{glimpse, is_field_synonym, is_spelled_alike};
use serde_json::{Map, Value};

pub use written::fields_of;

pub type Fields = Vec<(String, Value)>;

/// Fields that other harnesses take, and that change nothing in what the tool does. They stay in
/// the call, for whoever reads it. `*` is any tool of ours.
const REMARKS: [(&str, &[&str]); 4] = [
    ("*", &["description", "explanation"]),
    ("todo_write", &["activeForm", "id", "priority"]),
    ("web_fetch", &["prompt"]),
    ("grep", &["-n"]),
];

/// The optional fields of ours for which an empty text is a value.
const MAY_BE_EMPTY: [&str; 2] = ["file_text", "new_str"];

/// Harnesses give `timeout` in seconds or in milliseconds, and nobody asks for under a second.
const LEAST_MILLISECONDS: f64 = 1000.0;

pub fn fit(tool: &ToolEntry, fields: Fields) -> Result<Value, ToolError> {
    let schema: Value = tool.spec.parameters.parse().unwrap_or_default();
    let fitting = Fitting { tool: &tool.spec.name, is_typed: tool.body.is_typed() };
    fitting.object(&schema, fields, "").map_err(|fault| refusal(tool, &fault))
}

pub fn refusal(tool: &ToolEntry, fault: &str) -> ToolError {
    let form = form::of(&tool.spec.parameters.parse().unwrap_or_default());
    let name = &tool.spec.name;
    ToolError::invalid_arguments(format!("{fault}, so nothing was done. {name} takes {form}"))
}

struct Fitting<'a> {
    tool: &'a str,
    /// A server's or a script's tool has its own names, and judges its own values.
    is_typed: bool,
}

impl Fitting<'_> {
    /// `within` is the path to this object, with its last dot.
    fn object(&self, schema: &Value, fields: Fields, within: &str) -> Result<Value, String> {
        let none = Map::new();
        let known = schema["properties"].as_object().unwrap_or(&none);
        let required = form::required(schema);
        // A schema that lists no fields takes any, unless it is that of a whole typed call.
        let is_whole = self.is_typed && within.is_empty();
        let is_open = takes_any_field(schema) || (known.is_empty() && !is_whole);
        let mut fitted = Map::new();
        let takes_one_edit = is_whole && known.contains_key("old_string");
        let fields = fields.into_iter().flat_map(|(given, value)| {
            match value.as_array().map(Vec::as_slice) {
                // Other harnesses take a list of edits, which most often holds one.
                Some([Value::Object(edit)]) if takes_one_edit && given == "edits" => {
                    edit.clone().into_iter().collect()
                }
                _ => vec![(given, value)],
            }
        });
        for (given, value) in fields {
            let (name, value) = match self.field(known, &given, is_open) {
                Some((name, field)) => {
                    if !required.contains(&name.as_str()) && self.is_unset(name, field, &value) {
                        continue;
                    }
                    let value = self.value(field, value, &format!("{within}{given}"))?;
                    (name.clone(), in_unit(name, &given, value))
                }
                None if is_open || self.is_remark(&given) => (given, value),
                None if value.is_null() => continue,
                None => return Err(format!("there is no field {within}{}", glimpse(&given, 80))),
            };
            if fitted.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(format!("{within}{name} is given twice, with different values"));
            }
            fitted.insert(name, value);
        }
        match required.iter().find(|name| self.is_typed && !fitted.contains_key(**name)) {
            Some(name) => Err(format!("{within}{name} is missing")),
            None => Ok(fitted.into()),
        }
    }

    /// The one field that `given` can mean. Where any name is allowed, it means itself.
    fn field<'k>(
        &self,
        known: &'k Map<String, Value>,
        given: &str,
        is_open: bool,
    ) -> Option<(&'k String, &'k Value)> {
        let sole = |means: fn(&str, &str) -> bool| {
            let mut meant = known.iter().filter(|(name, _)| !is_open && means(name, given));
            meant.next().filter(|_| meant.next().is_none())
        };
        let exact = known.get_key_value(given);
        exact
            .or_else(|| sole(is_spelled_alike))
            .or_else(|| sole(is_field_synonym).filter(|_| self.is_typed))
    }

    fn is_remark(&self, name: &str) -> bool {
        let has = |(tool, names): &(&str, &[&str])| {
            ["*", self.tool].contains(tool) && names.contains(&name)
        };
        self.is_typed && REMARKS.iter().any(has)
    }

    /// Some models fill in every optional field, and say "none" with null or an empty text.
    fn is_unset(&self, name: &str, field: &Value, value: &Value) -> bool {
        let is_empty = *value == "" && !MAY_BE_EMPTY.contains(&name);
        (value.is_null() || is_empty) && (self.is_typed || !form::admits(field, value))
    }

    fn value(&self, schema: &Value, value: Value, path: &str) -> Result<Value, String> {
        let value = match form::admits(schema, &value) {
            true => value,
            false => match readings(schema, &value).find(|it| form::admits(schema, it)) {
                Some(meant) => meant,
                None if self.is_typed => {
                    let (form, given) = (form::of(schema), glimpse(&value.to_string(), 80));
                    return Err(format!("{path} must be {form}, not {given}"));
                }
                None => return Ok(value),
            },
        };
        match value {
            Value::Object(fields) => {
                self.object(schema, fields.into_iter().collect(), &format!("{path}."))
            }
            Value::Array(items) => {
                let item = |(n, item)| self.value(&schema["items"], item, &format!("{path}[{n}]"));
                items.into_iter().enumerate().map(item).collect()
            }
            other => Ok(other),
        }
    }
}

fn takes_any_field(schema: &Value) -> bool {
    let elsewhere = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"];
    schema.get("additionalProperties").is_some_and(|more| *more != false)
        || elsewhere.iter().any(|keyword| schema.get(keyword).is_some())
}

/// What a value of the wrong kind may stand for, the likeliest first.
fn readings(schema: &Value, value: &Value) -> impl Iterator<Item = Value> + use<> {
    let text = value.as_str().map(str::trim);
    let unquoted = text.and_then(|text| match text {
        "True" | "False" => Some((text == "True").into()),
        _ => serde_json::from_str::<Value>(text).ok().filter(|it| !it.is_null()),
    });
    let number = unquoted.as_ref().unwrap_or(value).as_f64();
    let whole = number.filter(|it| *it == *it as i64 as f64).map(|it| Value::from(it as i64));
    let choice = schema["enum"].as_array().into_iter().flatten().find(|choice| {
        choice.as_str().zip(text).is_some_and(|(choice, text)| is_spelled_alike(choice, text))
    });
    let script = match value.as_array().map(Vec::as_slice) {
        Some([shell, flag, script]) if shell == "bash" && (flag == "-c" || flag == "-lc") => {
            Some(script.clone())
        }
        _ => None,
    };
    // A text that starts as a list and does not parse is a broken list, and no item of one.
    let is_item = !value.is_null() && !text.is_some_and(|text| text.starts_with('['));
    let list = is_item.then(|| Value::from(vec![value.clone()]));
    [unquoted, whole, choice.cloned(), script, list].into_iter().flatten()
}

fn in_unit(name: &str, given: &str, value: Value) -> Value {
    let is_unitless = is_spelled_alike(given, "timeout") && is_spelled_alike(name, "timeout_ms");
    let seconds = value.as_f64().filter(|time| is_unitless && *time < LEAST_MILLISECONDS);
    seconds.map_or(value, |seconds| ((seconds * 1000.0) as u64).into())
}
