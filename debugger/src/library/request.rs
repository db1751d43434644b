//! Rebuilds a step's request from the journal.

use anyhow::{Context, Result};
use dsh_actors::seams::SentRequest;
use dsh_events::{Record, Seq};
use dsh_store::{Reader, Store, Tree};

pub fn sent(tree: &Tree, reader: &Reader, store: &Store, event: Seq) -> Result<SentRequest> {
    let id = reader.id();
    let seq = request_of_step(reader, event)?
        .with_context(|| format!("event {event} of session {id} is not in a step that sent a request; pick one inside a step from \"dsh replay {id}\""))?;
    let (mut state, mut request) = (dsh_journal::load_before(tree, reader, seq)?, None);
    dsh_journal::fold(reader, &mut state, seq + 1, |event, _, state| {
        request = state.sent(&event.event).map(|(request, _)| request);
        Ok(())
    })?;
    let request = request.with_context(|| format!("event {seq} sent no request"))?;
    let body = dsh_llm::request_body(&request, |image| Ok(store.blob(image)?));
    Ok(SentRequest { seq, request, body: body.and_then(|body| Ok(String::from_utf8(body)?)) })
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
    for seq in Seq::each(Seq::FIRST..event + 1).rev() {
        match kind(seq)?.as_deref() {
            Some("llm/request") => return Ok(Some(seq)),
            Some("step/start") => break,
            Some("turn/end") if seq == event => {}
            Some("turn/start" | "turn/end" | "session/start") => return Ok(None),
            _ => {}
        }
    }
    for seq in Seq::each(event..Seq::MAX) {
        match kind(seq)?.as_deref() {
            Some("llm/request") => return Ok(Some(seq)),
            Some("step/end" | "turn/end") | None => break,
            _ => {}
        }
    }
    Ok(None)
}
