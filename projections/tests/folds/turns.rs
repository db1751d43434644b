//! What the loop owes, what waits in the inbox, and how a turn ended.

use dsh_events::Queue;
use dsh_projections::{Owed, SessionState, SessionStatus, TurnOutcome};

use crate::{check, list};

fn owed(state: &SessionState) -> String {
    match state.owed() {
        Owed::Nothing => "nothing".into(),
        Owed::StartTurn(turn) => format!("start turn {turn}"),
        Owed::StartStep(at) => format!("start step {}", at.step),
        Owed::Request(_) => "request".into(),
        Owed::Calls(_, calls) => format!("call {}", list(calls.iter().map(|it| &it.call.id))),
        Owed::EndStep(at) => format!("end step {}", at.step),
        Owed::EndTurn(end) => format!("end turn: {:?}", end.reason),
    }
}

#[test]
fn each_event_of_a_turn_leaves_one_thing_owed() {
    check(
        owed,
        &[
            ("", "nothing"),
            ("prompt hi", "start turn 1"),
            ("turn", "start step 1"),
            ("step; read", "request"),
            ("calls a b", "call [a, b]"),
            ("result a", "call [b]"),
            ("result b MY_CODE", "end step 1"),
            ("end-step", "start step 2"),
            ("step; answer stop done", "end step 2"),
            ("end-step", "end turn: Completed"),
            ("end completed", "nothing"),
        ],
    );
}

#[test]
fn advice_prolongs_a_turn_but_starts_none() {
    check(
        owed,
        &[
            ("steer early", "nothing"),
            ("begin; answer stop done; end-step; prompt next", "end turn: Completed"),
            ("steer wait", "start step 2"),
            ("step; read; answer max-tokens and; end-step", "end turn: MaxTokens"),
            ("end max-tokens", "start turn 2"),
        ],
    );
}

#[test]
fn an_answer_that_was_cut_off_goes_on_in_the_next() {
    check(
        |it| format!("{:?}, {} unfinished", it.progress.answer, it.progress.unfinished),
        &[
            ("begin; answer max-tokens sun", r#""sun", 1 unfinished"#),
            ("end-step; step; answer max-tokens flow", r#""sunflow", 2 unfinished"#),
            ("end-step; step; answer stop er", r#""sunflower", 0 unfinished"#),
            ("end-step; step; answer stop", r#""sunflower", 1 unfinished"#),
            ("end-step; step; answer stop rose", r#""rose", 0 unfinished"#),
            ("finish; begin", r#""", 0 unfinished"#),
        ],
    );
}

#[test]
fn a_turn_takes_one_prompt_and_all_advice() {
    let inbox = |state: &SessionState| {
        let later = state.inbox.queue(Queue::NextTurn).iter().map(|it| &it.id);
        format!("due {}, prompts {}", list(state.inbox.due().iter().map(|it| &it.id)), list(later))
    };
    let withdraw = "agent/inbox/spliced
        {'target': 'next-turn', 'start': 0, 'removedCount': 9, 'inserted': []}";
    check(
        inbox,
        &[
            ("prompt a; prompt b; steer x", "due [x], prompts [a, b]"),
            ("turn; step; steer y", "due [a, x, y], prompts [a, b]"),
            ("read", "due [], prompts [b]"),
            ("answer stop done; finish; turn", "due [b], prompts [b]"),
            (withdraw, "due [], prompts []"),
        ],
    );
}

#[test]
fn a_message_stays_accepted_once_it_is_read() {
    check(
        |it| it.inbox.has_accepted(&"hi".into()).to_string(),
        &[("prompt other", "false"), ("steer hi", "true"), ("turn; step; read", "true")],
    );
}

#[test]
fn a_turn_is_overtaken_until_the_model_answers_or_it_ends() {
    check(
        |it| it.inbox.overtaken.to_string(),
        &[
            ("begin; calls a; steer stop", "false"),
            ("turn/overtaken", "true"),
            ("result a ABORTED_BEFORE_DISPATCH; end-step; step; read", "true"),
            ("calls b", "false"),
            ("turn/overtaken; result b; end-step", "true"),
            ("end aborted", "false"),
        ],
    );
}

#[test]
fn each_way_that_a_turn_ends_has_its_outcome() {
    let outcome = |state: &SessionState| match state.outcome(None) {
        Some(TurnOutcome::Failed(failure)) => format!("Failed({:?})", failure.code),
        Some(outcome) => format!("{outcome:?}"),
        None => "none".into(),
    };
    let fail = "turn; turn/end
        {'reason': {'kind': 'error', 'error': {'message': 'no key', 'code': 'AUTH'}}}";
    check(
        outcome,
        &[
            ("prompt first", "none"),
            ("turn; step; read; answer stop done; end-step", "Unfinished"),
            ("end completed", "Completed"),
            ("begin; answer refusal no; finish", "Refused"),
            ("begin; answer max-tokens and; end-step; end max-tokens", "CutOff"),
            ("begin; end-step; end aborted", "Cancelled"),
            ("turn; turn/end {'reason': {'kind': 'blocked', 'reason': 'x'}}", r#"Blocked("x")"#),
            (fail, "Failed(Auth)"),
        ],
    );
}

#[test]
fn a_session_that_has_not_moved_on_has_no_new_outcome() {
    check(
        |it| format!("{:?}", it.outcome(Some(it.place()))),
        &[("begin", "None"), ("answer stop done; finish", "None")],
    );
}

#[test]
fn a_listing_tells_what_a_session_does_with_and_without_a_process() {
    let status = |state: &SessionState| {
        let status = SessionStatus::of(state);
        format!("{status:?}, unheld {:?}", status.unheld(state.settings.durable))
    };
    check(
        status,
        &[
            ("", "Idle, unheld Idle"),
            ("prompt hi", "Running, unheld Interrupted"),
            ("turn; step; read; calls a", "Running, unheld Interrupted"),
            ("question/asked {'callId': 'a', 'questions': []}", "Waiting, unheld Interrupted"),
            ("session/durable {'durable': true}", "Waiting, unheld Waiting"),
            ("result a ABORTED; end-step; end aborted", "Interrupted, unheld Interrupted"),
            ("begin; answer stop done; finish", "Idle, unheld Idle"),
        ],
    );
}
