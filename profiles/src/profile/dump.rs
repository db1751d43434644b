//! The `--dump` flags: the rows as written, under their origins, and the schema of a patch.

use anyhow::Result;
use dsh_actors::{Plugin, seams::Secrets};
use serde_json::{Map, Value, json};

use super::{
    draft::Written,
    patch::{Fields, Realm},
    secrets::hidden,
    yaml::{EXPRESSION, source_of},
};

/// The rows as YAML, with secrets hidden and expressions not evaluated.
pub fn rows(all: &[Written], known: &Secrets) -> Result<String> {
    within(None, all, known)
}

fn within(group: Option<&str>, all: &[Written], known: &Secrets) -> Result<String> {
    let mut out = String::new();
    for row in all.iter().filter(|row| row.group.as_deref() == group) {
        let label = |(seam, realm): (&String, &Realm)| match realm {
            Realm::Private(private) => (seam.clone(), json!(private)),
            Realm::Shared(label) => (seam.clone(), json!(label)),
        };
        let mut fields = json!({
            "id": row.id,
            "name": row.name,
            "group": row.is_group(),
            "disabled": row.disabled,
            "guard": row.guard,
            "inject": row.inject,
            "intercept": hidden(&row.intercept().into(), known),
            "isolate": row.isolate.iter().map(label).collect::<Map<_, _>>(),
            "config": hidden(&row.config, known),
        });
        let unset = [json!(null), json!(false), json!([]), json!({})];
        fields.as_object_mut().into_iter().for_each(|it| it.retain(|_, it| !unset.contains(it)));
        let origins = dsh_projections::printable(&row.origins.join(", then ")).replace('\n', " ");
        out += &format!("# {origins}\n{}", with_tags(json!([fields]))?);
        let inside = within(Some(&row.id), all, known)?;
        if !inside.is_empty() {
            out += "  config:\n";
            out.extend(inside.lines().flat_map(|line| ["    ", line, "\n"]));
        }
    }
    Ok(out)
}

/// The writer would spell the tag out in full, so each expression is put in afterwards.
pub fn with_tags(mut value: Value) -> Result<String> {
    fn mark(value: &mut Value, sources: &mut Vec<Value>) {
        if let Some(source) = source_of(value) {
            sources.push(source.into());
            *value = format!("{EXPRESSION}{}x", sources.len()).into();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| mark(item, sources)),
            Value::Object(fields) => fields.values_mut().for_each(|item| mark(item, sources)),
            _ => {}
        }
    }
    let mut sources = Vec::new();
    mark(&mut value, &mut sources);
    Ok((1..).zip(sources).fold(serde_saphyr::to_string(&value)?, |text, (number, source)| {
        text.replace(&format!("{EXPRESSION}{number}x"), &format!("!!js {source}"))
    }))
}

/// Checks and completes a row's `config` by its `id` in a change, and by its `name` in a new row.
pub fn schema(rows: &[Written], catalogue: &[Plugin]) -> Result<Value> {
    let mut definitions = Map::new();
    let mut define = |name: &str, schema: schemars::Schema| -> Result<()> {
        let moved = format!("\"$ref\":\"#/$defs/{name}");
        let text = schema.to_value().to_string().replace("\"$ref\":\"#", &moved);
        let mut schema: Map<_, _> = serde_json::from_str(&text)?;
        schema.shift_remove("$schema");
        definitions.insert(name.into(), schema.into());
        Ok(())
    };
    define("Fields", schemars::schema_for!(Fields))?;
    for plugin in catalogue {
        define(plugin.name, (plugin.config_schema)())?;
    }
    let link = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let when = |key: &str, value: &str, plugin: &str| {
        json!({
            "if": {"properties": {key: {"const": value}, "use": false}, "required": [key]},
            "then": {"properties": {"config": {"anyOf": [link(plugin), {"type": "null"}]}}},
        })
    };
    let one_of = |names: Vec<&str>| json!({"anyOf": [{"enum": names}, {"type": "string"}]});
    let built_in = rows.iter().filter(|row| catalogue.iter().any(|it| it.name == row.name));
    let change = json!({
        "$ref": "#/$defs/Fields",
        "required": ["id"],
        "properties": {"id": one_of(rows.iter().map(|row| row.id.as_str()).collect())},
        "allOf": built_in.map(|row| when("id", &row.id, &row.name)).collect::<Value>(),
    });
    let new_row = json!({
        "$ref": "#/$defs/Fields",
        "required": ["name"],
        "properties": {"name": one_of(catalogue.iter().map(|plugin| plugin.name).collect())},
        "allOf": catalogue.iter().map(|it| when("name", it.name, it.name)).collect::<Value>(),
    });
    let insertion = json!({
        "properties": {"id": {"type": "string"}, "insert": {"type": "array", "items": new_row}},
        "additionalProperties": false,
    });
    Ok(json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A dsh patch",
        "type": ["array", "null"],
        "items": {"type": "object", "if": {"required": ["insert"]}, "then": insertion, "else": change},
        "$defs": definitions,
    }))
}
