//! The settings, and how large a request may be. All sizes are in estimated tokens.

use std::num::NonZeroUsize;

use dsh_projections::{BYTES_PER_TOKEN, SessionState};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

/// Sizes a compaction that was asked for when the model's window is not known.
const ASSUMED_WINDOW: u64 = 128_000;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Config {
    /// Whether to compact unasked, at the threshold and on overflow.
    pub auto: bool,
    /// The share of the window at which to compact.
    #[serde(deserialize_with = "share::<_, 1, 95>")]
    pub threshold_ratio: f64,
    /// The share of the room for the conversation in which its newest steps stay verbatim.
    #[serde(deserialize_with = "share::<_, 0, 50>")]
    pub retain_ratio: f64,
    /// What pruning keeps of a result. A small window lowers it.
    pub result_bytes: NonZeroUsize,
}

impl Default for Config {
    fn default() -> Self {
        let result_bytes = NonZeroUsize::MIN.saturating_add(2999);
        Self { auto: true, threshold_ratio: 0.8, retain_ratio: 0.2, result_bytes }
    }
}

/// Reads a share whose bounds are given in hundredths. It is checked as it is read, so that a
/// mistake stops the boot and does not leave a run without compaction.
fn share<'de, D: Deserializer<'de>, const LEAST: u8, const MOST: u8>(
    from: D,
) -> Result<f64, D::Error> {
    let (least, most) = (f64::from(LEAST) / 100.0, f64::from(MOST) / 100.0);
    Some(f64::deserialize(from)?)
        .filter(|share| (least..=most).contains(share))
        .ok_or_else(|| D::Error::custom(format!("it must be from {least} to {most}")))
}

#[derive(Clone, Copy)]
pub struct Window {
    pub config: Config,
    pub size: u64,
    is_known: bool,
}

impl Window {
    /// Starts from the `stated` window, and shrinks it as far as the server's own counts and
    /// refusals show it to be too large.
    pub fn of(config: Config, stated: Option<u64>, state: &SessionState) -> Self {
        let density = state.history.measured().map_or(1.0, |measured| {
            let estimate = state.preamble.tokens() + measured.history_tokens;
            measured.prompt_tokens as f64 / estimate.max(1) as f64
        });
        // No text has more than a token to a byte, so a higher count is of something else.
        let density = density.clamp(1.0, BYTES_PER_TOKEN as f64);
        let stated = stated.map(|window| (window as f64 / density) as u64);
        let known = stated.into_iter().chain(state.compactions.refused_tokens).min();
        Self { config, size: known.unwrap_or(ASSUMED_WINDOW), is_known: known.is_some() }
    }

    pub fn at_most(self, size: u64) -> Self {
        Self {
            size: if self.is_known { size.min(self.size) } else { size },
            is_known: true,
            ..self
        }
    }

    pub fn threshold(&self) -> u64 {
        (self.size as f64 * self.config.threshold_ratio) as u64
    }

    pub fn is_nearly_full(&self, tokens: u64) -> bool {
        self.is_known && tokens > self.threshold()
    }

    /// The largest prompt that leaves room for a short answer.
    pub fn brim(&self) -> u64 {
        self.size - self.size / 16
    }

    pub fn holds(&self, tokens: u64) -> bool {
        !self.is_known || tokens <= self.brim()
    }

    pub fn result_bytes(&self) -> usize {
        self.config.result_bytes.get().min(bytes(self.size / 32))
    }
}

pub fn bytes(tokens: u64) -> usize {
    (tokens as usize).saturating_mul(BYTES_PER_TOKEN)
}
