//! Random summaries, sound or not, against the validator.

use std::collections::HashSet;

use dsh_events::*;

use crate::{History, SessionState};

fn offer(state: &mut SessionState, event: Event) -> bool {
    let seq = state.position.next_seq();
    state.apply(&SessionEvent { seq, time: 0, event }).is_ok()
}

fn any_event(state: &SessionState, random: &mut fastrand::Rng) -> Event {
    let at @ Step { turn, step } = state.position.at();
    let some_seq = |random: &mut fastrand::Rng| {
        random.choice(state.history.iter()).map_or(Seq::FIRST, |entry| entry.seq)
            + random.u64(..9) / 8
    };
    match random.u8(..12) {
        0 | 1 => Event::StepStart(Step { turn, step: step + 1 }),
        2 | 3 => Event::StepEnd(at),
        4 => {
            let source = Source::Context { topic: random.u8(..3).to_string() };
            Event::UserMessage(Message::new(Role::User, source, vec![Block::text("told")]).into())
        }
        5 | 6 => {
            let call = |n| ToolCall { id: format!("{step}.{n}").into(), ..ToolCall::default() };
            let calls = (0..random.u8(..3)).map(call).map(Block::ToolCall).collect();
            let message = Message::new(Role::Assistant, Source::Tool, calls).into();
            let (finish, usage) = (Finish::Stop, None);
            Event::AssistantMessage(AssistantMessage { turn, step, message, finish, usage })
        }
        7..10 => {
            let open = state.position.open_calls().front().map(|open| open.call.id.clone());
            let text = vec![Block::text("é中".repeat(random.usize(..60)))];
            let message = Message::tool_result(open.unwrap_or_default(), text, false).into();
            let (error, meta) = Default::default();
            Event::ToolResult(ToolResult { turn, step, message, error, meta })
        }
        10 => Event::Prune(Prune { through: some_seq(random), keep_bytes: random.usize(..99) }),
        _ => Event::Summary(Summary {
            through: some_seq(random),
            kept: (0..random.u8(..3)).map(|_| some_seq(random)).collect(),
            message: Message::plugin("compaction", "summary").into(),
            by_model: false,
            usage: None,
        }),
    }
}

#[test]
fn whatever_summary_is_accepted_leaves_calls_paired_and_digests_and_topics_right() {
    let (mut random, mut state) = (fastrand::Rng::with_seed(5), SessionState::default());
    assert!(offer(&mut state, Event::SessionStart(SessionStart { cwd: "/w".into() })));
    assert!(offer(&mut state, Event::TurnStart(TurnStart { turn: 1 })));
    let mut summaries = HashSet::new();
    for _ in 0..4000 {
        let (event, before) = (any_event(&state, &mut random), state.clone());
        assert!(offer(&mut state, event) || state == before);
        summaries.extend(state.compactions.summary);

        let (mut rebuilt, mut owed) = (History::default(), Vec::new());
        for entry in state.history.iter() {
            match &entry.message.tool_call_id {
                Some(id) => assert_eq!(*id, owed.remove(0)),
                None => assert_eq!(owed, []),
            }
            owed.extend(entry.message.calls().map(|call| call.id.clone()));
            rebuilt.push(entry.seq, entry.message.clone());
        }
        assert_eq!(owed.len(), state.position.open_calls().len());
        assert_eq!(rebuilt, state.history);
    }
    assert!(summaries.len() > 30, "{}", summaries.len());
}
