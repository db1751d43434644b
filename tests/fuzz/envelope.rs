//! Stored records, and journals through the validator and the folds.

use anyhow::Result;
use dsh_events::*;
use dsh_projections::{Chat, ChatStatus, Listing, Projection, SessionState, Trajectory};

use super::*;

/// A session in memory, with the views that front ends have of it.
#[derive(Default)]
pub struct Journal {
    state: SessionState,
    chat: Chat,
    trajectory: Trajectory,
}

impl Journal {
    pub fn append(&mut self, time: Millis, event: Event) -> Result<()> {
        let event = SessionEvent { seq: self.state.position.next_seq(), time, event };
        let (record, event) = event.seal(|json| json)?;
        assert_reads_back(&record, &event);
        self.state.apply(&event)?;
        self.chat.apply(&event);
        self.trajectory.apply(&event);
        self.state.owed();
        self.state.tokens();
        ChatStatus::of(&self.state);
        Listing::of(&"id".into(), &self.state);
        Ok(())
    }

    pub fn check_checkpoint(&self) {
        let restored = serde_json::from_slice(&serde_json::to_vec(&self.state).unwrap());
        // One that cannot be read is thrown away.
        let is_sound = restored.ok().is_none_or(|it: SessionState| it == self.state);
        assert!(is_sound, "the checkpoint differs from the state");
    }
}

fn assert_reads_back(record: &[u8], event: &SessionEvent) {
    let kind = event.event.kind();
    assert!(SessionEvent::decode(record).as_ref() == Ok(event), "{kind} reads back changed");
}

/// The golden journals, less the bulk that would only slow each case down.
fn seeds() -> Vec<Vec<u8>> {
    fn abridge(value: &mut Value) {
        match value {
            Value::String(text) => text.truncate(text.floor_char_boundary(200)),
            Value::Array(items) => {
                items.truncate(if items.len() > 8 { 1 } else { 8 });
                items.iter_mut().for_each(abridge);
            }
            Value::Object(fields) => fields.values_mut().for_each(abridge),
            _ => {}
        }
    }
    let line = |line: &str| {
        let mut event: Value = line.parse().unwrap();
        abridge(&mut event);
        format!("{event}\n").into_bytes()
    };
    let mut files = dsh_store::paths_in(&repository().join(GOLDEN).join("events"));
    files.sort();
    let journal = |file| fs::read_to_string(file).unwrap().lines().flat_map(line).collect();
    files.into_iter().map(journal).collect()
}

/// The record of a line as `dsh replay --json` prints it.
fn record(line: &[u8]) -> Option<Vec<u8>> {
    let line: Value = serde_json::from_slice(line).ok()?;
    let record = Record {
        seq: Seq::new(line["seq"].as_u64()?),
        time: line["time"].as_i64()?,
        kind: line["type"].as_str()?,
        ignorable: line["ignorable"] == true,
        payload: &line["data"].to_string(),
    };
    record.encode().ok()
}

#[test]
fn a_record_that_decodes_is_stored_and_read_back_the_same() {
    let mutator = Mutator::of_lines(seeds().iter().flat_map(|it| mutate::lines(it)).collect());
    let make = |rng: &mut Rng| {
        let line = mutator.case(rng);
        let mut record = record(&line).unwrap_or(line);
        let mut head: Vec<_> = record.drain(..record.len().min(32)).collect();
        match rng.u8(..4) {
            0 => mutate::change_bytes(&mut head, rng),
            1 => mutate::change_bytes(&mut record, rng),
            _ => {}
        }
        [head, record].concat()
    };
    fuzz("records", 3000, make, |record| {
        let Ok(event) = SessionEvent::decode(record) else { return false };
        match event.seal(|json| json) {
            Ok((record, _)) => assert_reads_back(&record, &event),
            // Only a writer holds a plugin's event to the rule for its name.
            Err(error) => assert!(matches!(event.event, Event::Plugin(_)), "{error}"),
        }
        true
    });
}

/// Appends each line that is valid where it stands. Returns whether all were.
fn folds(lines: &[u8]) -> bool {
    let (mut journal, mut is_whole) = (Journal::default(), true);
    for record in mutate::lines(lines).iter().filter_map(|line| record(line)) {
        // An event has its time from a clock, or from an import that bounds it.
        let append = |it: SessionEvent| journal.append(it.time.clamp(0, 1 << 47), it.event).is_ok();
        is_whole &= SessionEvent::decode(&record).is_ok_and(append);
    }
    journal.check_checkpoint();
    is_whole
}

#[test]
fn every_fold_takes_whatever_the_validator_does() {
    let mutator = Mutator::of_lines(seeds());
    fuzz("journals", 300, |rng| mutator.case(rng), folds);
}

#[test]
fn extreme_figures_overflow_no_fold() {
    fn set_all(value: &mut Value, key: &str, figure: &Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| set_all(it, key, figure)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|it| set_all(it, key, figure));
                fields.get_mut(key).into_iter().for_each(|it| *it = figure.clone());
            }
            _ => {}
        }
    }
    let spent = json!({"inputTokens": u64::MAX, "outputTokens": u64::MAX, "cost": f64::MAX});
    let (earliest, most) = (json!(i64::MIN), json!(u64::MAX));
    let figures =
        [("time0", earliest.clone()), ("time", earliest), ("steps", most), ("usage", spent)];
    for (key, figure) in figures {
        for seed in seeds() {
            let changed = serde_json::Deserializer::from_slice(&seed).into_iter().map(|line| {
                let mut line: Value = line.unwrap();
                if line["type"] == "assistant/message" {
                    line["data"]["usage"] = json!({"inputTokens": 1, "outputTokens": 1});
                }
                set_all(&mut line["data"], key, &figure);
                format!("{line}\n")
            });
            assert!(folds(changed.collect::<String>().as_bytes()), "{key}");
        }
    }
}
