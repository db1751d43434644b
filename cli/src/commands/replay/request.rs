//! `dsh replay --request`: rebuilds a request's body from the journal.

use std::io::{IsTerminal, Write, stdout};

use anyhow::{Context, Result};
use dsh_events::{Record, Seq};
use dsh_projections::{SessionState, printable};
use dsh_store::{BlobStore, Reader};

pub fn print(reader: &Reader, blobs: &BlobStore, event: Seq) -> Result<()> {
    let id = reader.id();
    let sent = request_of_step(reader, event)?
        .with_context(|| format!("event {event} of session {id} is not in a step that sent a request; pick one inside a step from \"dsh replay {id}\""))?;
    let mut request = None;
    dsh_journal::fold(reader, &mut SessionState::default(), sent + 1, |event, _, state| {
        if event.seq == sent {
            request = state.sent(&event.event).map(|(request, _)| request);
        }
        Ok(())
    })?;
    let request = request.with_context(|| format!("event {sent} sent no request"))?;
    let body = String::from_utf8(dsh_llm::request_body(&request, |image| Ok(blobs.get(image)?))?)?;
    let mut out = stdout().lock();
    // To a file or a pipe go the very bytes that were sent.
    if out.is_terminal() {
        writeln!(out, "{}", printable(&body))?
    } else {
        out.write_all(body.as_bytes())?
    }
    Ok(out.flush()?)
}

/// The step's latest attempt up to `event`, else its first. A turn's end means its last step,
/// and a request for a summary itself.
fn request_of_step(reader: &Reader, event: Seq) -> Result<Option<Seq>> {
    let kind = |seq| {
        anyhow::Ok(
            reader
                .get(seq)?
                .map(|record| Record::decode(&record).map(|record| record.kind.to_owned()))
                .transpose()?,
        )
    };
    if kind(event)?.as_deref() == Some("compaction/request") {
        return Ok(Some(event));
    }
    for seq in (0..=event).rev() {
        match kind(seq)?.as_deref() {
            Some("llm/request") => return Ok(Some(seq)),
            Some("step/start") => break,
            Some("turn/end") if seq == event => {}
            Some("turn/start" | "turn/end" | "session/start") => return Ok(None),
            _ => {}
        }
    }
    for seq in event.. {
        match kind(seq)?.as_deref() {
            Some("llm/request") => return Ok(Some(seq)),
            Some("step/end" | "turn/end") | None => break,
            _ => {}
        }
    }
    Ok(None)
}
