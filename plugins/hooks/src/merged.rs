//! JSON in which a repeated key adds to the earlier one. Taking the last alone would drop a guard.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// Two of these cannot be added up, and either may be the one that guards.
const SINGLE: [&str; 3] = ["matcher", "command", "if"];

pub struct Merged(pub Value);

impl<'de> Deserialize<'de> for Merged {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Merger).map(Self)
    }
}

fn add(fields: &mut Map<String, Value>, key: String, value: Value) -> Result<(), String> {
    match (fields.get_mut(&key), value) {
        (Some(Value::Array(old)), Value::Array(new)) => old.extend(new),
        (Some(Value::Object(old)), Value::Object(new)) => {
            new.into_iter().try_for_each(|(key, value)| add(old, key, value))?;
        }
        (Some(old), new)
            if *old != new && (old.is_array() || old.is_object() || SINGLE.contains(&&*key)) =>
        {
            return Err(format!("{key:?} is given twice"));
        }
        (_, new) => drop(fields.insert(key, new)),
    }
    Ok(())
}

struct Merger;

macro_rules! plain {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Merger {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    plain!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut given: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Merged(item)) = given.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut given: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, Merged(value))) = given.next_entry()? {
            add(&mut fields, key, value).map_err(Error::custom)?;
        }
        Ok(fields.into())
    }
}
