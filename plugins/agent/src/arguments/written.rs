//! The fields of a call as they were written. A map would lose one that is given twice.

use std::fmt;

use serde::{
    Deserializer,
    de::{Error, MapAccess, Visitor},
};

use super::Fields;

pub fn fields_of(arguments: &str) -> Result<Fields, String> {
    if arguments.trim().is_empty() {
        return Ok(Fields::new());
    }
    let mut json = serde_json::Deserializer::from_str(arguments);
    let fields = json.deserialize_any(Written).and_then(|fields| json.end().map(|()| fields));
    fields.map_err(|error| match error.is_data() {
        true => "the arguments are not a JSON object".into(),
        false => format!("the arguments are not valid JSON ({error})"),
    })
}

struct Written;

impl<'de> Visitor<'de> for Written {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }

    /// Some servers quote the whole object.
    fn visit_str<E: Error>(self, quoted: &str) -> Result<Fields, E> {
        fields_of(quoted).map_err(E::custom)
    }
}
