//! Reads the YAML that users write, within limits, keeping `!!js` expressions as data.

use std::fmt;

use anyhow::{Result, anyhow};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json};
use serde_saphyr::{Tagged, budget::BudgetBreach};

/// These limits count a text with its aliases expanded.
const MOST_NODES: usize = 200_000;
const MOST_TEXT: usize = 4 << 20;
const DEEPEST: usize = 64;

/// The only key of an object that stands for an expression.
pub const EXPRESSION: &str = "__jsExpr";

pub fn expression(source: impl Into<String>) -> Value {
    json!({EXPRESSION: source.into()})
}

pub fn source_of(value: &Value) -> Option<&str> {
    value.get(EXPRESSION)?.as_str()
}

/// An empty file gives the default. An error never quotes the file, which may hold secrets.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T> {
    if text.is_empty() {
        return Ok(T::default());
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_nodes: MOST_NODES,
            max_total_scalar_bytes: MOST_TEXT,
            enforce_alias_anchor_ratio: false,
        },
    };
    let parsed: Option<T> = serde_saphyr::from_str_with_options(text, options).map_err(explain)?;
    Ok(parsed.unwrap_or_default())
}

fn explain(error: serde_saphyr::Error) -> anyhow::Error {
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => anyhow!("it is nested over {DEEPEST} levels deep"),
        Some(BudgetBreach::Nodes { .. }) => {
            anyhow!("it has over {MOST_NODES} values, with its aliases expanded")
        }
        Some(BudgetBreach::ScalarBytes { .. }) => {
            anyhow!("it has over {MOST_TEXT} bytes of text, with its aliases expanded")
        }
        _ => error.into(),
    }
}

/// Any value. Tags other than `!!js` and YAML's plain ones are refused.
#[derive(Default)]
pub struct Yaml(pub Value);

struct Untagged(Value);

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Tagged(Untagged(value), tag) = Tagged::deserialize(deserializer)?;
        match tag.as_deref().map(|tag| tag.strip_prefix("tag:yaml.org,2002:").ok_or(tag)) {
            None | Some(Ok("str" | "int" | "float" | "bool" | "null" | "seq" | "map")) => {
                Ok(Self(value))
            }
            Some(Ok("js")) => match value {
                Value::String(source) => Ok(Self(expression(source))),
                Value::Array(_) | Value::Object(_) => {
                    Err(Error::custom("put the expression after !!js in quotes"))
                }
                literal => Ok(Self(literal)),
            },
            Some(Ok(tag) | Err(tag)) => {
                Err(Error::custom(format!("the tag {tag} is unknown; did you mean !!js?")))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Untagged {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Any).map(Self)
    }
}

struct Any;

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Any {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    scalars! { visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Yaml>().transpose())
            .map(|item| Ok(item?.0))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Yaml(value))) = fields.next_entry()? {
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

/// Objects are merged key by key, a null removes its key, and anything else takes the old value's place.
pub fn merge(target: &mut Value, change: Value) {
    let is_plain = |value: &Value| value.is_object() && source_of(value).is_none();
    if is_plain(&change) && !is_plain(target) {
        *target = Map::new().into();
    }
    match (target, is_plain(&change), change) {
        (Value::Object(fields), true, Value::Object(changes)) => {
            for (key, change) in changes {
                match change {
                    Value::Null => drop(fields.shift_remove(&key)),
                    change => merge(fields.entry(key).or_insert(Value::Null), change),
                }
            }
        }
        (target, _, change) => *target = change,
    }
}
