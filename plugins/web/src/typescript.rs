//! The API's types as TypeScript, from the JSON Schemas of the Rust ones.

use std::collections::BTreeMap;

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::Value;

use crate::{
    calls,
    socket::{ClientMessage, ServerMessage},
};

const PREAMBLE: &str = "// Generated from the server's Rust types; do not edit. To bring it up to date:\n\
     //   scripts/run web --api-types > plugins/web/app/src/api/types.ts\n";

/// A field with a default may be left out of an input, but is always in an output.
pub struct Types {
    inputs: SchemaGenerator,
    outputs: SchemaGenerator,
    calls: String,
}

impl Types {
    pub fn call<I: JsonSchema, O: JsonSchema>(&mut self, name: &str) {
        let input = render(self.inputs.subschema_for::<I>().as_value(), "");
        let output = render(self.outputs.subschema_for::<O>().as_value(), "");
        self.calls += &format!("  {name:?}: {{ input: {input}; output: {output} }};\n");
    }
}

/// The content of the app's `src/api/types.ts`.
pub fn api_types() -> String {
    let mut types = Types {
        inputs: SchemaSettings::default().for_deserialize().into_generator(),
        outputs: SchemaSettings::default().for_serialize().into_generator(),
        calls: String::new(),
    };
    calls::describe(&mut types);
    types.inputs.subschema_for::<ClientMessage>();
    types.outputs.subschema_for::<ServerMessage>();
    let named: BTreeMap<_, _> =
        types.inputs.definitions().iter().chain(types.outputs.definitions()).collect();
    let mut text = format!("{PREAMBLE}\nexport interface Calls {{\n{}}}\n", types.calls);
    for (name, schema) in named {
        text += &format!("\n{}export type {name} = {};\n", comment(schema, ""), render(schema, ""));
    }
    text
}

fn comment(schema: &Value, indent: &str) -> String {
    let Some(text) = schema["description"].as_str() else { return String::new() };
    format!("{indent}/** {} */\n", text.replace('\n', " ").replace("*/", "* /"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A schema's keywords all hold at once, so they make an intersection.
fn render(schema: &Value, indent: &str) -> String {
    let mut parts: Vec<Vec<String>> = Vec::new();
    if let Some(values) = schema.get("const").or(schema.get("enum")) {
        parts.push(list(values).iter().map(Value::to_string).collect());
    } else if let Some(kinds) = schema.get("type") {
        parts.push(list(kinds).iter().map(|kind| of_kind(kind, schema, indent)).collect());
    }
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        parts.push(vec![name.into()]);
    }
    if let Some(choices) = schema.get("oneOf").or(schema.get("anyOf")) {
        parts.push(list(choices).iter().map(|choice| render(choice, indent)).collect());
    }
    let is_alone = parts.len() == 1;
    let parts = parts.iter().map(|choices| match choices.join(" | ") {
        union if is_alone || choices.len() == 1 => union,
        union => format!("({union})"),
    });
    parts.reduce(|all, part| format!("{all} & {part}")).unwrap_or_else(|| "unknown".into())
}

fn of_kind(kind: &Value, schema: &Value, indent: &str) -> String {
    match (kind.as_str().unwrap_or("unknown"), schema.get("prefixItems")) {
        ("integer", _) => "number".into(),
        ("object", _) => object(schema, indent),
        ("array", Some(items)) => {
            let items: Vec<_> = list(items).iter().map(|item| render(item, indent)).collect();
            format!("[{}]", items.join(", "))
        }
        ("array", None) => match render(&schema["items"], indent) {
            item if item.contains(' ') => format!("({item})[]"),
            item => format!("{item}[]"),
        },
        (other, _) => other.into(),
    }
}

fn object(schema: &Value, indent: &str) -> String {
    let Some(fields) = schema["properties"].as_object().filter(|it| !it.is_empty()) else {
        return match &schema["additionalProperties"] {
            Value::Bool(false) => "Record<string, never>".into(),
            values => format!("Record<string, {}>", render(values, indent)),
        };
    };
    let inner = format!("{indent}  ");
    let fields = fields.iter().map(|(name, field)| {
        let mark = if list(&schema["required"]).iter().any(|it| it == name) { "" } else { "?" };
        format!("{}{inner}{name}{mark}: {};\n", comment(field, &inner), render(field, &inner))
    });
    format!("{{\n{}{indent}}}", fields.collect::<String>())
}
