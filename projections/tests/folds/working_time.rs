//! The time inside turns. These events carry times of their own, which a table does not give.

use dsh_events::*;
use dsh_projections::{Projection, WorkingTime};

fn request() -> Event {
    Event::LlmRequest(LlmRequest { turn: 1, step: 1, hash: String::new() })
}

fn check(events: Vec<(Millis, Event)>, turn: Millis, inherited: Millis) {
    let mut worked = WorkingTime::default();
    for (time, event) in events {
        worked.apply(&SessionEvent { seq: Seq::default(), time, event });
    }
    assert_eq!((worked.turn, worked.total, worked.inherited), (Some(turn), turn, inherited));
}

#[test]
fn the_pause_before_a_fork_goes_on_is_no_part_of_its_turn() {
    let at = Step { turn: 1, step: 1 };
    let seed = EndSeed { parent_session: "parent".into(), undo: None };
    let events = vec![
        (0, Event::TurnStart(TurnStart { turn: 1 })),
        (5, Event::StepStart(at)),
        (60_000, Event::EndSeed(seed)),
        (180_000, request()),
        (182_000, Event::StepEnd(at)),
    ];
    check(events, 2005, 5);
}

#[test]
fn the_time_from_a_crash_to_the_next_request_is_left_out() {
    let at = Step { turn: 1, step: 1 };
    let events = vec![
        (0, Event::TurnStart(TurnStart { turn: 1 })),
        (5, request()),
        (90_000, request()),
        (90_010, Event::StepEnd(at)),
    ];
    check(events, 15, 0);
}
