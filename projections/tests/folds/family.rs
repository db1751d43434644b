//! A session's subagents, and the results that it is owed.

use dsh_projections::SessionState;

use crate::{check, list};

fn family(state: &SessionState) -> String {
    let it = &state.family;
    let sets = [("running", &it.running), ("paused", &it.paused), ("unreported", &it.unreported)];
    let held = sets.iter().filter(|(_, members)| !members.is_empty());
    held.map(|(name, members)| format!("{name} {}", list(*members))).collect::<Vec<_>>().join(", ")
}

fn start(member: u32, handover: &str) -> String {
    format!(
        "subagent/started {{'member': {member}, 'key': '', 'label': '', 'handover': {handover}}}"
    )
}

fn settle(member: u32, status: &str) -> String {
    format!("subagent/settled {{'member': {member}, 'status': '{status}', 'usage': {{}}}}")
}

#[test]
fn a_result_is_owed_until_its_report_is_queued() {
    check(
        family,
        &[
            (&start(1, "'message'"), "running [1]"),
            (&start(2, "'message'"), "running [1, 2]"),
            (&settle(1, "completed"), "running [2], unreported [1]"),
            (&settle(2, "paused"), "paused [2], unreported [1]"),
            ("post subagents subagent-report-1-3", "paused [2]"),
            ("subagent/resumed {'member': 2, 'handover': 'plugin'}", "running [2]"),
            (&settle(2, "failed"), ""),
            (&settle(9, "completed"), ""),
        ],
    );
}

#[test]
fn a_result_whose_call_was_cut_off_comes_as_a_message() {
    check(
        family,
        &[
            ("begin; calls a b", ""),
            (&start(1, "{'call': 'a'}"), "running [1]"),
            (&start(2, "{'call': 'b'}"), "running [1, 2]"),
            (&settle(1, "completed"), "running [2]"),
            ("result a; result b TOOL_OUTCOME_UNKNOWN", "running [2]"),
            (&settle(2, "completed"), "unreported [2]"),
        ],
    );
}

#[test]
fn refusals_count_once_for_each_step_of_a_turn() {
    check(
        |it| it.family.refused_steps.to_string(),
        &[
            ("begin; calls a b; result a SUBAGENT_LIMIT; result b SUBAGENT_LIMIT", "1"),
            ("end-step; step; calls c; result c TOOL_FAILED", "1"),
            ("end-step; step; calls d; result d SUBAGENT_LIMIT", "2"),
            ("finish; begin", "0"),
        ],
    );
}

#[test]
fn a_subagent_inherits_the_settings_but_none_of_the_work() {
    check(
        |it| format!("{:?} in {:?}, busy {}", it.family.parent, it.settings.cwd, it.has_work()),
        &[
            ("begin; calls a; prompt next", r#"None in "/work", busy true"#),
            (&start(1, "'message'"), r#"None in "/work", busy true"#),
            ("session/branch {'parent': 0}", r#"Some(0) in "/work", busy false"#),
        ],
    );
}
