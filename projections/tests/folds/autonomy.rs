//! Goals and schedules.

use dsh_projections::SessionState;

use crate::{check, list};

fn goal(id: &str, phase: &str) -> String {
    format!(
        "goal/change {{'goal':
            {{'id': '{id}', 'phase': '{phase}', 'revision': 1, 'objective': '', 'maxGoalRounds': 9}}}}"
    )
}

#[test]
fn rounds_are_counted_for_each_goal() {
    let rounds = |state: &SessionState| {
        let active = list(state.goal.active().map(|goal| &goal.id));
        format!("active {active}, {} rounds", state.goal.rounds_started)
    };
    check(
        rounds,
        &[
            (&goal("a", "active"), "active [a], 0 rounds"),
            ("post goal round-1", "active [a], 0 rounds"),
            ("turn; step; read", "active [a], 1 rounds"),
            (&goal("a", "paused"), "active [], 1 rounds"),
            (&goal("b", "active"), "active [b], 0 rounds"),
            ("goal/change {'goal': null}", "active [], 0 rounds"),
        ],
    );
}

#[test]
fn work_is_on_request_until_a_round_or_a_schedule_takes_over() {
    check(
        |it| it.goal.on_request.to_string(),
        &[
            ("begin", "true"),
            ("finish; post jobs ended; turn; step; read", "true"),
            ("finish; post goal round; turn; step; read", "false"),
            ("steer advice; read", "true"),
            ("finish; post schedule due; turn; step; read", "false"),
        ],
    );
}

fn schedules(state: &SessionState) -> String {
    list(state.schedules.pending.iter().map(|schedule| schedule.firing()))
}

fn create(id: &str, at: i64, every_seconds: &str) -> String {
    format!(
        "schedule/change {{'operation': 'create', 'callId': 'c', 'schedule':
            {{'id': '{id}', 'prompt': '', 'scheduledAt': {at}, 'everySeconds': {every_seconds}}}}}"
    )
}

#[test]
fn a_schedule_is_pending_until_it_fires_or_is_deleted() {
    check(
        schedules,
        &[
            (&create("late", 9000, "null"), "[late@9000]"),
            (&create("soon", 1000, "null"), "[soon@1000, late@9000]"),
            ("post schedule soon@999", "[soon@1000, late@9000]"),
            ("post schedule soon@1000", "[late@9000]"),
            ("schedule/change {'operation': 'delete', 'id': 'late'}", "[]"),
        ],
    );
}

#[test]
fn missed_ticks_fire_as_one() {
    check(
        schedules,
        &[
            (&create("tick", 1000, "1"), "[tick@1000]"),
            ("clock 1000; post schedule tick@1000", "[tick@2000]"),
            ("clock 7500; post schedule tick@2000", "[tick@8000]"),
            ("clock 0; post schedule tick@8000", "[tick@9000]"),
        ],
    );
}
