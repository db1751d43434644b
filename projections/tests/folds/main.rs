//! Table tests of the folds. A table is one session: each row adds some events to it, and says
//! what a fold then shows. [`script`] has the words that events are written in.
#![allow(clippy::unwrap_used)]

mod approvals;
mod autonomy;
mod family;
mod own;
mod script;
mod settings;
mod spending;
mod turns;
mod work;
mod working_time;

use dsh_projections::SessionState;

/// Every event must also pass the validator, and every state must survive a checkpoint.
#[track_caller]
fn check(show: impl Fn(&SessionState) -> String, table: &[(&str, &str)]) {
    let mut session = script::Session::new();
    for (row, (events, expected)) in table.iter().enumerate() {
        session.play(events);
        assert_eq!(show(&session.state), *expected, "row {row}, after {events:?}");
        assert_eq!(session.checkpoint(), session.state, "the checkpoint of row {row}");
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    format!("[{}]", items.join(", "))
}
