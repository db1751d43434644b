//! What a schema asks for: as a test of a value's kind, and in words.

use serde_json::Value;

fn texts(list: &Value) -> Vec<&str> {
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    items.iter().filter_map(Value::as_str).collect()
}

pub fn required(schema: &Value) -> Vec<&str> {
    texts(&schema["required"])
}

/// Whether the value is of the right kind. What is inside it is not looked at.
pub fn admits(schema: &Value, value: &Value) -> bool {
    let is_a = |kind: &&str| match *kind {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => value.is_null(),
    };
    let kinds = texts(&schema["type"]);
    (kinds.is_empty() || kinds.iter().any(is_a))
        && schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
        && branches(schema).is_none_or(|them| them.iter().any(|branch| admits(branch, value)))
}

fn branches(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// Such as `{file_path: a string, offset?: an integer}`.
pub fn of(schema: &Value) -> String {
    let required = required(schema);
    let field = |(name, field): (&String, &Value)| {
        let mark = if required.contains(&name.as_str()) { "" } else { "?" };
        format!("{name}{mark}: {}", of(field))
    };
    let kind = |kind: &str| match (kind, schema["properties"].as_object()) {
        ("object", Some(fields)) => {
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        ("array", _) => format!("[{}, …]", of(&schema["items"])),
        ("object" | "integer", _) => format!("an {kind}"),
        ("boolean", _) => "true or false".into(),
        ("null", _) => kind.into(),
        _ => format!("a {kind}"),
    };
    let choices: Vec<_> = match (schema["enum"].as_array(), branches(schema)) {
        (Some(choices), _) => choices.iter().map(Value::to_string).collect(),
        (_, Some(branches)) => branches.iter().map(of).collect(),
        _ => texts(&schema["type"]).into_iter().map(kind).collect(),
    };
    if choices.is_empty() { "any value".into() } else { choices.join(" or ") }
}
