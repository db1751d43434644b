//! What the user is being asked, and what they have allowed.

use dsh_projections::SessionState;

use crate::{check, list};

fn approvals(state: &SessionState) -> String {
    let it = &state.approvals;
    let open = list(it.open.iter().map(|asked| &asked.id));
    let allowed = list(it.allowed.iter().map(|asked| &asked.id));
    format!("open {open}, allowed {allowed}, kept {}", it.for_session.len())
}

fn ask(id: &str, call: &str) -> String {
    format!(
        "approval/asked {{'id': '{id}', 'callId': '{call}', 'toolName': 'bash', 'cwd': '/work',
            'wanted': 'network', 'subject': {{'command': 'curl'}}}}"
    )
}

fn decide(id: &str, outcome: &str) -> String {
    format!(
        "approval/decided {{'id': '{id}', 'outcome': '{outcome}',
            'allowance': {{'workspace': '/work', 'grant': 'network', 'rule': 'registries'}}}}"
    )
}

#[test]
fn an_approval_lasts_for_its_call_unless_given_for_the_session() {
    check(
        approvals,
        &[
            ("begin; calls a b c", "open [], allowed [], kept 0"),
            (&ask("1", "a"), "open [1], allowed [], kept 0"),
            (&ask("2", "b"), "open [1, 2], allowed [], kept 0"),
            (&decide("1", "allowed-once"), "open [2], allowed [1], kept 0"),
            (&decide("2", "rejected"), "open [], allowed [1], kept 0"),
            ("result a; result b APPROVAL_REJECTED", "open [], allowed [], kept 0"),
            (&ask("3", "c"), "open [3], allowed [], kept 0"),
            (&decide("3", "allowed-for-session"), "open [], allowed [3], kept 1"),
            ("result c", "open [], allowed [], kept 1"),
        ],
    );
}

#[test]
fn asking_again_replaces_the_open_request() {
    check(
        approvals,
        &[
            ("begin; calls a", "open [], allowed [], kept 0"),
            (&ask("1", "a"), "open [1], allowed [], kept 0"),
            (&ask("2", "a"), "open [2], allowed [], kept 0"),
            (&decide("1", "allowed-once"), "open [2], allowed [], kept 0"),
            ("result a ABORTED", "open [], allowed [], kept 0"),
        ],
    );
}

#[test]
fn a_question_waits_until_its_call_starts_or_ends() {
    let question = "question/asked {'callId': 'a', 'questions': []}";
    let start =
        "tool/call {'callId': 'a', 'name': 'bash', 'arguments': '', 'effects': 'read-only'}";
    check(
        |it| it.approvals.waiting().to_string(),
        &[
            ("begin; calls a", "false"),
            (question, "true"),
            (start, "false"),
            (question, "true"),
            ("result a", "false"),
        ],
    );
}
