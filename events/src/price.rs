//! What a model's tokens cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Millis, Usage};

/// US dollars for a million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// As `input`, if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// As `input`, if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long: Option<LongPrompt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak: Option<PeakHours>,
}

/// Factors on all the prices of a request whose prompt has more than `above` tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

/// The prices hold from Monday to Friday, in these hours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PeakHours {
    /// From the first hour of each pair up to the second.
    pub utc_hours: Vec<(u8, u8)>,
    /// The factor at all other times.
    pub otherwise: f64,
}

impl Price {
    pub fn cost(&self, usage: &Usage, time: Millis) -> f64 {
        let input = usage.input_tokens as f64 * self.input
            + usage.cache_read_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write_tokens as f64 * self.cache_write.unwrap_or(self.input);
        let output = usage.output_tokens as f64 * self.output;
        let long = self.long.as_ref().filter(|long| usage.prompt_tokens() > long.above);
        let full = long.map_or(input + output, |long| input * long.input + output * long.output);
        full * self.peak.as_ref().map_or(1.0, |peak| peak.factor(time)) / 1e6
    }
}

impl PeakHours {
    fn factor(&self, time: Millis) -> f64 {
        let hours = time.div_euclid(3_600_000);
        // Day 0 was a Thursday.
        let workday = (hours.div_euclid(24) + 3).rem_euclid(7) < 5;
        let hour = hours.rem_euclid(24) as u8;
        let peak = workday && self.utc_hours.iter().any(|(from, to)| (*from..*to).contains(&hour));
        if peak { 1.0 } else { self.otherwise }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_follows_the_cache_the_clock_and_the_length_of_the_prompt() {
        let price = r#"{"input": 2, "cacheRead": 1, "output": 8,
            "long": {"above": 2000000, "input": 2, "output": 1.5},
            "peak": {"utcHours": [[1, 4]], "otherwise": 0.5}}"#;
        let price: Price = serde_json::from_str(price).unwrap();
        let million = 1_000_000;
        let mut usage = Usage { input_tokens: million, output_tokens: million, ..Usage::default() };
        usage.cache_read_tokens = million;
        let at = |day: i64, hour: i64| (day * 24 + hour) * 3_600_000;
        let (friday, saturday) = (1, 2);
        assert_eq!(price.cost(&usage, at(friday, 1)), 11.0);
        assert_eq!(price.cost(&usage, at(friday, 4)), 5.5);
        assert_eq!(price.cost(&usage, at(saturday, 1)), 5.5);
        usage.cache_write_tokens = million;
        assert_eq!(price.cost(&usage, at(friday, 3)), 22.0);
    }
}
