//! The objects of a store.
//!
//! | Key | Holds |
//! |---|---|
//! | `runs/ID` | A [`Run`]. It is the only object that is ever replaced |
//! | `logs/LOG/segments/NUMBER` | A [`crate::segment::Segment`]. An empty one is the fence of a removed run |
//! | `logs/LOG/bundles/COUNT-FIRST` | So many segments again, to be fetched at once |
//! | `logs/LOG/packs/NAME` | Blobs, in blocks. A segment says which are where |
//! | `probe` | Nothing. It shows whether writes are conditional, and what time the store has |

use std::time::Duration;

use dsh_events::SessionId;
use serde::{Deserialize, Serialize};

/// The version of the format in which runs and segments are written.
pub const FORMAT: u32 = 1;
pub const RUNS: &str = "runs";
pub const LOGS: &str = "logs";
pub const PROBE: &str = "probe";

pub fn run(id: &SessionId) -> String {
    format!("{RUNS}/{id}")
}

pub fn log(log: &str) -> String {
    format!("{LOGS}/{log}")
}

pub fn segments(log: &str) -> String {
    format!("{LOGS}/{log}/segments")
}

pub fn segment(log: &str, number: u64) -> String {
    format!("{}/{number:012}", segments(log))
}

/// The number in a segment's key.
pub fn number_in(key: &str) -> Option<u64> {
    key.rsplit_once("/segments/")?.1.parse().ok()
}

pub fn bundle(log: &str, count: u64, first: u64) -> String {
    format!("{LOGS}/{log}/bundles/{count}-{first:012}")
}

pub fn pack(log: &str, name: &str) -> String {
    format!("{LOGS}/{log}/packs/{name}")
}

/// Whether this is exactly the key of a segment, a bundle or a pack. The bucket may hold others' objects too.
pub fn is_of_a_log(key: &str) -> bool {
    let is_name = |it: &str| it.len() == 16 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_number = |it: &str| it.len() == 12 && it.bytes().all(|byte| byte.is_ascii_digit());
    let [LOGS, log, kind, name] = key.split('/').collect::<Vec<_>>()[..] else { return false };
    is_name(log)
        && match (kind, name.split_once('-')) {
            ("segments", None) => is_number(name),
            ("bundles", Some((count, first))) => count.parse::<u64>().is_ok() && is_number(first),
            ("packs", None) => is_name(name),
            _ => false,
        }
}

/// Whether a session could have this key.
pub fn is_of_a_run(key: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    key.split_once('/').is_some_and(|(folder, id)| folder == RUNS && id.bytes().all(is_plain))
}

pub fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Names a tree's log, and is its line in a listing. Its holder writes it again as a sign of life.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub format: u32,
    /// It is random, so a run that is removed and started again shares nothing with the first.
    pub log: String,
    pub holder: Option<Writer>,
    /// The log has at least this many segments.
    pub segments: u64,
    /// The segments that shut out a holder which may yet wake.
    pub fences: Vec<u64>,
    pub summary: Option<serde_json::Value>,
    /// Whether the last holder let go with a summary of all its events. Unless this is so, or the
    /// holder is alive, readers go by the log.
    #[serde(default)]
    pub is_sealed: bool,
    /// This count makes each write differ from the last.
    pub beat: u64,
}

/// One process, for as long as it holds a tree.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    pub token: String,
    pub home: String,
    /// How messages to the user name the process.
    pub name: String,
    /// After this long without a sign of life, it may be taken over from.
    pub silence_ms: u64,
}

impl Writer {
    pub fn silence(&self) -> Duration {
        Duration::from_millis(self.silence_ms)
    }
}
