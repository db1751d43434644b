//! The view model that every interface renders, over a real journal.

use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{Chat, ChatItem, ItemBody, Projection};

use super::*;

fn items(events: &[SessionEvent]) -> Vec<ChatItem> {
    let mut items = Chat::fold(events).take_items();
    // A chat that starts within a turn cannot know its figures.
    items.retain(|item| !matches!(item.body, ItemBody::TurnEnd { .. }));
    items
}

#[test]
fn a_chat_gives_the_same_items_from_any_boundary_and_closes_them_all() {
    let world = World::new();
    world.write("a.txt", "text");
    world.play(
        &[],
        [
            Reply::say("An answer that is cut ").then_cut(),
            read("a.txt").with_reasoning("First a look.").with_text("Reading."),
            Reply::calls([
                ("read", json!({"file_path": "gone"})),
                ("glob", json!({"pattern": "*"})),
            ]),
            escalated("true"),
        ],
    );
    let parse = |line: &Value| {
        let event = Event::parse(line["type"].as_str()?, &line["data"].to_string())?.unwrap();
        Some(SessionEvent {
            seq: Seq::new(line["seq"].as_u64()?),
            time: line["time"].as_i64()?,
            event,
        })
    };
    let events: Vec<_> = world.events().iter().filter_map(parse).collect();
    let whole = items(&events);
    assert!(whole.iter().all(|item| !item.open) && whole.is_sorted_by_key(|item| item.key));
    let shown = whole
        .iter()
        .filter(|item| !matches!(item.body, ItemBody::Context { .. } | ItemBody::Notice { .. }));
    let kinds: Vec<_> = shown.map(|item| json!(item.body)["type"].clone()).collect();
    let expected = [
        "user",
        "text",
        "retry",
        "reasoning",
        "text",
        "tool",
        "tool",
        "tool",
        "tool",
        "approval",
        "text",
    ];
    assert_eq!(kinds, expected);
    assert!(whole.iter().any(|item| matches!(&item.body, ItemBody::Text(it) if it.abandoned)));

    for (start, first) in events.iter().enumerate().filter(|(_, it)| Chat::can_start_at(it)) {
        let later = whole.partition_point(|item| item.key.seq < first.seq);
        assert_eq!(items(&events[start..]), whole[later..]);
    }
}
