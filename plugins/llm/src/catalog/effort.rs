//! One scale of reasoning effort for all models.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

const NAMES: [(&str, Effort); 7] = [
    ("off", Effort::Off),
    ("minimal", Effort::Minimal),
    ("low", Effort::Low),
    ("medium", Effort::Medium),
    ("high", Effort::High),
    ("xhigh", Effort::Xhigh),
    ("max", Effort::Max),
];

impl Effort {
    /// The closest of a model's levels; between two, the one nearer to `high`. Only `off` gives `off`.
    pub(crate) fn nearest(self, levels: &[Self]) -> Option<Self> {
        let distance = |a: Self, b: Self| (a as u8).abs_diff(b as u8);
        let fitting = levels.iter().filter(|level| **level != Self::Off || self == Self::Off);
        fitting.copied().min_by_key(|level| (distance(*level, self), distance(*level, Self::High)))
    }

    /// Replaces the strings `$effort` and `$budget`, wherever they are in `template`.
    pub(crate) fn fill(self, template: &mut Value) {
        match template {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.fill(field)),
            name if name == "$effort" => *name = self.to_string().into(),
            tokens if tokens == "$budget" => *tokens = (512 << self as u32).into(),
            _ => {}
        }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].0)
    }
}

impl FromStr for Effort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut known = NAMES.into_iter().chain([("none", Self::Off)]);
        let found = known.find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, effort)| effort).ok_or_else(|| {
            format!(
                "{text:?} is not an effort; use one of {}",
                NAMES.map(|(name, _)| name).join(", ")
            )
        })
    }
}

impl<'de> Deserialize<'de> for Effort {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            // YAML reads a bare `off` this way.
            Value::Bool(false) => Ok(Self::Off),
            Value::String(name) => name.parse().map_err(D::Error::custom),
            other => other.to_string().parse().map_err(D::Error::custom),
        }
    }
}
