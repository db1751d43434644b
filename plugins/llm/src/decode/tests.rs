//! Streams as real servers send them, and what they must come to however they are split.

use dsh_events::{Block, FailureCode, RequestConfig};
use dsh_projections::{Answer, AnswerBuilder};

use super::*;

fn decode<'a>(api: Api, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Answer, Failure> {
    let mut decoder = Decoder::new(api);
    pieces.into_iter().try_for_each(|piece| decoder.feed(piece))?;
    decoder.end(None)?;
    let mut answer = AnswerBuilder::default();
    decoder.take().iter().for_each(|chunk| answer.push(chunk));
    answer.finish(&RequestConfig::default(), 7)
}

/// The blocks, the finish and any usage on one line; or the class of the failure.
fn summary(outcome: &Result<Answer, Failure>) -> String {
    let answer = match outcome {
        Ok(answer) => answer,
        Err(failure) => return format!("{:?}", failure.code),
    };
    let blocks = answer.message.content.iter().map(|block| match block {
        Block::Text { text } => text.clone(),
        Block::Reasoning { text } => format!("~{text}"),
        Block::ToolCall(call) => format!("{}:{}{}", call.id, call.name, call.arguments),
        Block::Image { .. } => unreachable!(),
    });
    let usage = answer
        .usage
        .map(|u| format!("{}+{}>{}", u.input_tokens, u.cache_read_tokens, u.output_tokens));
    blocks.chain([format!("{:?}", answer.finish)]).chain(usage).collect::<Vec<_>>().join("|")
}

/// Each case is a paragraph: `# what it shows`, one line for each event's data, and `= summary`.
fn cases() -> Vec<(Api, &'static str, Vec<&'static str>, &'static str)> {
    let files = [
        (Api::Chat, include_str!("cases/chat.txt")),
        (Api::Messages, include_str!("cases/messages.txt")),
        (Api::Responses, include_str!("cases/responses.txt")),
    ];
    let case = |api, paragraph: &'static str| {
        let mut lines: Vec<_> = paragraph.lines().collect();
        let (name, expected) = (lines.remove(0), lines.pop().unwrap().strip_prefix("= ").unwrap());
        (api, name, lines, expected)
    };
    files
        .into_iter()
        .flat_map(|(api, text)| text.split("\n\n").map(move |p| case(api, p)))
        .collect()
}

/// The events in one of the many framings that mean the same.
fn framed(events: &[&str], random: &mut fastrand::Rng) -> Vec<u8> {
    let end = random.choice(["\n", "\r\n", "\r"]).unwrap();
    let mut text = String::from(random.choice(["", "\u{feff}", end]).unwrap());
    for event in events {
        let field = random.choice(["data:", "data: "]).unwrap();
        let other = random.choice(["", ": keep-alive\n", ": keep-alive\n\n", "event: x\nid: 1\n"]);
        let data = if random.bool() { event.replacen('{', "{\ndata:", 1) } else { (*event).into() };
        text += &format!("{}{field}{data}\n\n", other.unwrap()).replace('\n', end);
    }
    if random.bool() { text.trim_end().into() } else { text.into() }
}

#[test]
fn each_stream_comes_to_its_answer_however_it_is_framed_and_split() {
    for (api, name, events, expected) in cases() {
        let plain: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        let whole = decode(api, [plain.as_bytes()]);
        assert_eq!(summary(&whole), expected, "{name}");
        let whole = whole.map(|answer| answer.message).map_err(|failure| failure.code);
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (bytes, longest) = (framed(&events, random), random.usize(1..60));
            let mut rest = &bytes[..];
            let pieces = std::iter::from_fn(|| {
                let size = random.usize(1..=longest).min(rest.len());
                rest.split_off(..size).filter(|piece| !piece.is_empty())
            });
            let split = decode(api, pieces).map(|answer| answer.message);
            assert_eq!(split.map_err(|failure| failure.code), whole, "{name}, seed {seed}");
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_gives_a_failure_or_the_whole_message() {
    for (api, name, events, _) in cases() {
        let plain: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        let Ok(whole) = decode(api, [plain.as_bytes()]) else { continue };
        for end in 0..plain.len() {
            match decode(api, [&plain.as_bytes()[..end]]) {
                Ok(answer) => assert_eq!(answer.message, whole.message, "{name}, cut at {end}"),
                Err(failure) => {
                    assert_eq!(failure.code, FailureCode::Transport, "{name}, cut at {end}")
                }
            }
        }
    }
}

#[test]
fn a_200_that_is_no_stream_is_read_as_what_it_is() {
    for (api, body, expected) in [
        (
            Api::Chat,
            "\n\n{\"choices\":[{\"message\":{\"content\":\"hi\"},\"finish_reason\":\"stop\"}]}",
            "hi|Stop",
        ),
        (Api::Chat, r#"[{"error":{"code":429,"message":"slow down"}}]"#, "RateLimit"),
        (Api::Chat, "<html><body>Sign in to this network</body></html>", "Server"),
        (Api::Chat, "error: {\"type\":\"exceed_context_size_error\"}\n\n", "ContextWindowExceeded"),
        (Api::Chat, "", "Transport"),
        (
            Api::Messages,
            r#"{"type":"message","content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}"#,
            r#"a:f{"x":1}|ToolCalls"#,
        ),
        (
            Api::Responses,
            r#"{"object":"response","output":[{"type":"message","content":[{"text":"hi"}]}]}"#,
            "hi|Stop",
        ),
    ] {
        assert_eq!(summary(&decode(api, body.as_bytes().chunks(3))), expected, "{body}");
    }
}
