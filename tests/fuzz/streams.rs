//! Event streams, through the decoder of each protocol.

use dsh_events::*;
use dsh_llm::{Api, Decoder};
use dsh_projections::AnswerBuilder;

use super::*;

fn seeds(protocol: &str) -> Vec<Vec<u8>> {
    let file = repository().join(format!("plugins/llm/src/decode/cases/{protocol}.txt"));
    let stream = |case: &str| {
        let events = case.lines().filter(|line| !line.starts_with(['#', '=']));
        events.flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect()
    };
    fs::read_to_string(file).unwrap().split("\n\n").map(stream).collect()
}

fn decode(api: Api, mut pieces: std::slice::Chunks<u8>) -> (Vec<Chunk>, Result<(), FailureCode>) {
    let mut decoder = Decoder::new(api);
    let ended = pieces.try_for_each(|piece| decoder.feed(piece)).and_then(|()| decoder.end(None));
    (decoder.take(), ended.map_err(|failure| failure.code))
}

/// However the stream is split it gives the same chunks, and the journal takes what they spell.
fn check(api: Api, stream: &[u8]) -> bool {
    let whole = decode(api, stream.chunks(usize::MAX));
    for size in [1, 2 + stream.len() % 61] {
        assert!(decode(api, stream.chunks(size)) == whole, "it differs in pieces of {size}");
    }
    let (mut answer, mut packer) = (AnswerBuilder::default(), Packer::default());
    for chunk in whole.0 {
        answer.push(&chunk);
        packer.push(0, chunk);
    }
    let (turn, step) = (1, 1);
    let mut events = vec![
        Event::SessionStart(SessionStart { cwd: "/".into() }),
        Event::TurnStart(TurnStart { turn }),
        Event::StepStart(Step { turn, step }),
        Event::AssistantChunks(AssistantChunks { turn, step, stream: packer.take() }),
    ];
    let answer = whole.1.ok().and_then(|()| answer.finish(&RequestConfig::default(), 7).ok());
    let is_answer = answer.is_some();
    events.extend(answer.map(|dsh_projections::Answer { message, finish, usage }| {
        let message = message.into();
        Event::AssistantMessage(AssistantMessage { turn, step, message, finish, usage })
    }));
    let mut journal = envelope::Journal::default();
    for event in events {
        journal.append(0, event).unwrap();
    }
    journal.check_checkpoint();
    is_answer
}

#[test]
fn a_stream_gives_a_failure_or_an_answer_that_can_be_recorded() {
    let apis = [("chat", Api::Chat), ("messages", Api::Messages), ("responses", Api::Responses)];
    let mutators = apis.map(|(name, _)| Mutator::of_lines(seeds(name)));
    let make = |rng: &mut Rng| {
        let stream = rng.choice(&mutators).unwrap().case(rng);
        // An answer may also come whole, in place of a stream.
        let bare = stream.strip_prefix(b"data:").and_then(|it| it.split(|it| *it == b'\n').next());
        bare.filter(|_| rng.u8(..20) == 0).unwrap_or(&stream).to_vec()
    };
    fuzz("streams", 1000, make, move |stream| {
        apis.map(|(_, api)| check(api, stream)).contains(&true)
    });
}

#[test]
fn a_field_too_deep_for_the_journal_fails_the_answer() {
    for (depth, is_answer) in [(90, true), (124, false)] {
        let data = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let blocks =
            json!([{"type": "redacted_thinking", "data": data}, {"type": "text", "text": "hi"}]);
        let whole = json!({"type": "message", "content": blocks, "stop_reason": "end_turn"});
        assert_eq!(check(Api::Messages, whole.to_string().as_bytes()), is_answer);
    }
}
