//! The two events that say what an imported root was made from, so that it is known again.

use std::collections::BTreeMap;

use anyhow::Result;
use dsh_events::{Event, Json, PluginEvent, Record, Seq, SessionId};
use dsh_store::{Reader, Store};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::log::Line;

const FIRST: &str = "import/original";
const FIRST_SEQ: Seq = Seq::new(1);
/// It is the root's last event until something is done with the session here.
const LAST: &str = "import/end";

/// The events of each of a tree's logs, by the log's id.
pub type Logs<'a> = BTreeMap<&'a str, &'a [Line]>;

#[derive(PartialEq, Serialize, Deserialize)]
struct Mark {
    id: String,
    digest: String,
}

pub struct Origin<'a> {
    mark: Mark,
    logs: Logs<'a>,
}

impl<'a> Origin<'a> {
    pub fn new(id: &str, logs: Logs<'a>) -> Self {
        Self { mark: Mark { id: id.into(), digest: digest(logs.values().copied()) }, logs }
    }

    /// This tells the import from other sessions of its name.
    pub fn short_digest(&self) -> &str {
        &self.mark.digest[..8]
    }

    pub fn first_event(&self) -> Result<Event> {
        event(FIRST, &self.mark)
    }

    pub fn last_event(&self) -> Result<Event> {
        let lengths = self.logs.iter().map(|(id, lines)| (id, lines.len()));
        event(LAST, &BTreeMap::from_iter(lengths))
    }

    /// Whether that session was imported from these very events.
    pub fn is_of(&self, store: &Store, id: &SessionId) -> bool {
        let mark = root(store, id).and_then(|root| payload::<Mark>(&root, FIRST_SEQ, FIRST));
        mark.is_some_and(|mark| mark == self.mark)
    }

    /// Whether that session holds nothing but a start of these logs, so that nothing goes with it.
    pub fn supersedes(&self, store: &Store, id: &SessionId) -> bool {
        let compare = |root: Reader| {
            let mark: Mark = payload(&root, FIRST_SEQ, FIRST)?;
            let lengths: BTreeMap<String, usize> =
                payload(&root, root.end().ok()?.previous()?, LAST)?;
            let starts = lengths.iter().map(|(id, end)| self.logs.get(id.as_str())?.get(..*end));
            Some(digest(starts.collect::<Option<Vec<_>>>()?) == mark.digest)
        };
        root(store, id).and_then(compare) == Some(true)
    }
}

fn event(kind: &str, data: &impl Serialize) -> Result<Event> {
    Ok(Event::Plugin(PluginEvent { kind: kind.into(), data: Json::new(data)? }))
}

fn root(store: &Store, id: &SessionId) -> Option<Reader> {
    store.tree(id).and_then(|tree| tree.read()).ok()
}

fn payload<T: DeserializeOwned>(root: &Reader, seq: Seq, kind: &str) -> Option<T> {
    let record = root.get(seq).ok()??;
    let record = Record::decode(&record).ok().filter(|record| record.kind == kind)?;
    serde_json::from_str(record.payload).ok()
}

fn digest<'a>(logs: impl IntoIterator<Item = &'a [Line]>) -> String {
    let mut digest = blake3::Hasher::new();
    // The original adds this marker whenever it merely opens a session.
    let lines = logs.into_iter().flatten().filter(|it| it.kind != "session/end-seed");
    for Line { kind, time, data, .. } in lines {
        digest.update(kind.as_bytes()).update(&time.to_le_bytes()).update(data.as_str().as_bytes());
    }
    digest.finalize().to_hex().to_string()
}
