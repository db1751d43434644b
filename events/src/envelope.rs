//! The stored form of an event: a frozen bincode envelope around a JSON payload.
//!
//! Bincode data cannot gain a field, so the envelope never changes; all that evolves is in the JSON.

use bincode::config::Config;

use crate::{Event, Millis, PluginEvent, Seq, SessionEvent};

/// The first byte of every record.
pub const FORMAT: u8 = 1;

/// The largest record, in bytes, on writing and on reading alike.
pub const MAX_RECORD: usize = 64 << 20;

/// The version of every payload so far.
const PAYLOAD_VERSION: u16 = 1;

/// The flag of an event that a reader may skip without knowing its kind.
const IGNORABLE: u32 = 1;

/// Seq, time, kind, payload version, flags, payload.
type Fields<'a> = (u64, Millis, &'a str, u16, u32, &'a str);

fn config() -> impl Config {
    bincode::config::standard()
        .with_little_endian()
        .with_variable_int_encoding()
        .with_limit::<{ 2 * MAX_RECORD }>()
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    #[error("it is {0} bytes, and an event may be at most {MAX_RECORD}")]
    TooLarge(usize),
    #[error("a newer dsh wrote it ({0}); upgrade dsh to open it")]
    Newer(String),
    #[error("it is not a valid record: {0}")]
    Malformed(String),
}

fn malformed(error: impl ToString) -> RecordError {
    RecordError::Malformed(error.to_string())
}

/// An event whose payload is still JSON text.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub seq: Seq,
    pub time: Millis,
    pub kind: &'a str,
    pub ignorable: bool,
    pub payload: &'a str,
}

impl<'a> Record<'a> {
    pub fn encode(&self) -> Result<Vec<u8>, RecordError> {
        let flags = if self.ignorable { IGNORABLE } else { 0 };
        let fields: Fields =
            (self.seq.get(), self.time, self.kind, PAYLOAD_VERSION, flags, self.payload);
        let mut bytes = Vec::with_capacity(self.payload.len() + 64);
        bytes.push(FORMAT);
        bincode::encode_into_std_write(fields, &mut bytes, config()).map_err(malformed)?;
        if bytes.len() > MAX_RECORD { Err(RecordError::TooLarge(bytes.len())) } else { Ok(bytes) }
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, RecordError> {
        let body = match bytes {
            _ if bytes.len() > MAX_RECORD => return Err(RecordError::TooLarge(bytes.len())),
            [FORMAT, body @ ..] => body,
            [] | [0, ..] => return Err(malformed("it has no format byte")),
            [format, ..] => return Err(RecordError::Newer(format!("record format {format}"))),
        };
        let (fields, used): (Fields, _) =
            bincode::borrow_decode_from_slice(body, config()).map_err(malformed)?;
        let (seq, time, kind, version, flags, payload) = fields;
        let ignorable = flags & IGNORABLE != 0;
        if used != body.len() {
            Err(malformed("bytes follow its end"))
        } else if version != PAYLOAD_VERSION && !ignorable {
            Err(RecordError::Newer(format!("version {version} of {kind:?}")))
        } else {
            Ok(Self { seq: Seq::new(seq), time, kind, ignorable, payload })
        }
    }

    pub fn parse(&self) -> Result<SessionEvent, RecordError> {
        let event = if self.ignorable {
            serde_json::from_str(self.payload)
                .map(|data| Event::Plugin(PluginEvent { kind: self.kind.into(), data }))
        } else {
            Event::parse(self.kind, self.payload)
                .ok_or_else(|| RecordError::Newer(format!("event {:?}", self.kind)))?
        };
        let event = event.map_err(|error| malformed(format!("{}: {error}", self.kind)))?;
        Ok(SessionEvent { seq: self.seq, time: self.time, event })
    }
}

impl SessionEvent {
    pub fn decode(bytes: &[u8]) -> Result<Self, RecordError> {
        Record::decode(bytes)?.parse()
    }

    /// The bytes to store, and the event as a reader will see it.
    ///
    /// Writers fold the latter, so whatever is appended is known to read back. `scrub` may
    /// rewrite the JSON payload first, to take secrets out.
    pub fn seal(
        &self,
        scrub: impl FnOnce(String) -> String,
    ) -> Result<(Vec<u8>, Self), RecordError> {
        let (kind, ignorable) = (self.event.kind(), matches!(self.event, Event::Plugin(_)));
        if ignorable && (Event::KINDS.contains(&kind) || !kind.contains('/')) {
            return Err(malformed(format!(
                "a plugin's event must be named PLUGIN/NAME, unlike any core event, not {kind:?}"
            )));
        }
        let payload = &scrub(self.event.payload().map_err(malformed)?);
        let record = Record { seq: self.seq, time: self.time, kind, ignorable, payload };
        Ok((record.encode()?, record.parse()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Json, Step};

    fn sealed(event: Event) -> Result<Vec<u8>, RecordError> {
        Ok(SessionEvent { seq: Seq::new(300), time: 5, event }.seal(|payload| payload)?.0)
    }

    #[test]
    fn the_envelope_is_frozen() {
        let bytes = sealed(Event::StepEnd(Step { turn: 1, step: 2 })).unwrap();
        assert_eq!(bytes, b"\x01\xfb\x2c\x01\x0a\x08step/end\x01\x00\x13{\"turn\":1,\"step\":2}");
    }

    #[test]
    fn a_cut_or_padded_record_is_malformed() {
        let bytes = sealed(Event::StepEnd(Step::default())).unwrap();
        let padded = [&bytes[..], &[0]].concat();
        for damaged in (0..bytes.len()).map(|cut| &bytes[..cut]).chain([&padded[..]]) {
            assert!(matches!(SessionEvent::decode(damaged), Err(RecordError::Malformed(_))));
        }
    }

    #[test]
    fn an_unknown_kind_is_from_a_newer_build_unless_it_is_ignorable() {
        let record = Record {
            seq: Seq::new(1),
            time: 1,
            kind: "demo/note",
            ignorable: false,
            payload: "{}",
        };
        assert!(matches!(
            SessionEvent::decode(&record.encode().unwrap()),
            Err(RecordError::Newer(_))
        ));
        let ignorable = Record { ignorable: true, ..record }.encode().unwrap();
        assert_eq!(SessionEvent::decode(&ignorable).unwrap().event.kind(), "demo/note");
    }

    #[test]
    fn a_plugin_cannot_pass_for_the_core() {
        let forged = PluginEvent { kind: "turn/end".into(), data: Json::new(&1).unwrap() };
        assert!(sealed(Event::Plugin(forged)).is_err());
    }
}
