//! Makes a tool's input schema one that providers accept, since one bad schema fails every request.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

const MOST_BYTES: usize = 64 << 10;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const UNIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Parts of a regular expression that some providers cannot compile.
const UNPORTABLE: [&str; 4] = [r"\0", r"\p", r"\P", "(?"];

pub fn normalise(schema: &Value) -> Result<Value> {
    // The size is checked first, since mending a huge schema would hold up every session.
    ensure!(schema.to_string().len() <= MOST_BYTES, "it is over {} KiB", MOST_BYTES >> 10);
    let mut schema = if schema.is_null() { json!({}) } else { schema.clone() };
    mend(&mut schema)?;
    let root = schema.as_object_mut().context("it is not an object")?;
    root.shift_remove("$schema");
    ensure!(*root.entry("type").or_insert(json!("object")) == "object", "its type is not object");
    root.entry("properties").or_insert(json!({}));
    flatten(root);
    Ok(schema)
}

/// Providers refuse a union at the root. The server still checks which fields go together.
fn flatten(root: &mut Map<String, Value>) {
    for union in UNIONS {
        let Some(Value::Array(branches)) = root.shift_remove(union) else { continue };
        let whole = Value::Object(root.clone());
        // A union that refers to one definition again and again must not copy it each time.
        let mut met = HashSet::new();
        for branch in &branches {
            let pointer = branch["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
            if pointer.is_some_and(|pointer| !met.insert(pointer)) {
                continue;
            }
            let branch = pointer.and_then(|it| whole.pointer(it)).unwrap_or(branch);
            // The fields of a nested union are not among the root's, and the pipeline must not
            // refuse them.
            if UNIONS.iter().chain(&["$ref"]).any(|deeper| branch.get(deeper).is_some()) {
                root.insert("additionalProperties".into(), true.into());
            }
            if let (Some(own), Some(more)) =
                (root["properties"].as_object_mut(), branch["properties"].as_object())
            {
                for (name, field) in more {
                    match own.get_mut(name) {
                        Some(known) if known == field => {}
                        Some(known) => widen(known, field),
                        None => drop(own.insert(name.clone(), field.clone())),
                    }
                }
            }
        }
    }
}

/// Keeps to one level however many branches there are, since providers limit a schema's depth.
fn widen(known: &mut Value, other: &Value) {
    let is_bare = known.as_object().is_some_and(|it| it.len() == 1);
    match known.get_mut("anyOf") {
        Some(Value::Array(choices)) if is_bare => {
            if !choices.contains(other) {
                choices.push(other.clone());
            }
        }
        _ => *known = json!({"anyOf": [known.take(), other]}),
    }
}

fn mend(schema: &mut Value) -> Result<()> {
    let schema = match schema {
        Value::Bool(_) => return Ok(()),
        Value::Object(schema) => schema,
        _ => bail!("it has something other than an object in the place of a schema"),
    };
    schema.retain(|keyword, value| match keyword.as_str() {
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        // A pattern can safely be dropped, because the server still checks it.
        "pattern" => {
            value.as_str().is_some_and(|it| !UNPORTABLE.iter().any(|part| it.contains(part)))
        }
        "const" | "default" => true,
        _ => !value.is_null(),
    });
    let types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        one => one.into_iter().cloned().collect(),
    };
    if let Some(unknown) = types.iter().find(|kind| !TYPES.iter().any(|known| *kind == known)) {
        bail!("{unknown} is not a type");
    }
    // Providers read the newest draft of JSON Schema, in which `items` cannot be a list.
    if let Some(items) = schema.get_mut("items").filter(|items| items.is_array()) {
        *items = if items[0].is_null() { json!({}) } else { json!({"anyOf": items.take()}) };
    }
    if types.contains(&json!("array")) {
        schema.entry("items").or_insert(json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().try_for_each(mend)?
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().try_for_each(mend)?
            }
            ("items" | "additionalProperties" | "not", one) => mend(one)?,
            ("enum", Value::Array(_)) | ("description", Value::String(_)) => {}
            ("properties" | "allOf" | "anyOf" | "oneOf" | "enum" | "description", _) => {
                bail!("its \"{keyword}\" has the wrong type")
            }
            _ => {}
        }
    }
    Ok(())
}
