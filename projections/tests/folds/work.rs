//! Jobs and workflows: the work that goes on outside turns.

use dsh_projections::SessionState;

use crate::{check, list};

fn job(id: &str, kind: &str) -> String {
    format!("job/registered {{'id': '{id}', 'kind': '{kind}', 'label': ''}}")
}

fn settle(id: &str, status: &str) -> String {
    format!("job/settled {{'id': '{id}', 'status': '{status}'}}")
}

#[test]
fn jobs_are_numbered_by_kind_and_settle_once() {
    let jobs = |state: &SessionState| {
        let rows = state.jobs.rows().map(|row| format!("{} {}", row.id, row.status.name()));
        format!("{}, next {}", list(rows), state.jobs.next_id("bash"))
    };
    check(
        jobs,
        &[
            ("", "[], next bash-1"),
            (&job("bash-1", "bash"), "[bash-1 running], next bash-2"),
            (&job("pty-1", "pty"), "[bash-1 running, pty-1 running], next bash-2"),
            (&settle("pty-1", "killed"), "[pty-1 killed, bash-1 running], next bash-2"),
            (&settle("pty-1", "lost"), "[pty-1 killed, bash-1 running], next bash-2"),
        ],
    );
}

#[test]
fn only_the_latest_fifty_settled_jobs_are_kept() {
    let run =
        |n: u32| job(&n.to_string(), "bash") + ";" + &settle(&n.to_string(), "completed") + ";";
    check(
        |it| format!("{} from {}", it.jobs.rows().count(), it.jobs.rows().next().unwrap().id),
        &[(&(1..=50).map(run).collect::<String>(), "50 from 1"), (&run(51), "50 from 2")],
    );
}

#[test]
fn turns_that_plugins_ask_for_count_until_a_person_speaks() {
    check(
        |it| it.jobs.unasked_turns.to_string(),
        &[("post jobs a; post jobs b", "2"), ("steer stop", "0"), ("post jobs c", "1")],
    );
}

#[test]
fn a_workflow_is_owed_until_it_ends_and_remembered_until_a_turn() {
    let scripts = |state: &SessionState| {
        let ended = state.scripts.ended.as_ref().map(|end| &end.text);
        format!("owed {:?}, ended {}, busy {}", state.scripts.owed, list(ended), state.has_work())
    };
    let start = "workflow/start {'name': 'w', 'source': '', 'args': null, 'seed': ''}";
    let end = "workflow/end {'failed': false, 'text': 'ok'}";
    check(
        scripts,
        &[
            (start, "owed Some(1), ended [], busy true"),
            (end, "owed None, ended [ok], busy false"),
            (start, "owed Some(3), ended [], busy true"),
            (end, "owed None, ended [ok], busy false"),
            ("begin", "owed None, ended [], busy true"),
        ],
    );
}

#[test]
fn scripts_may_call_the_latest_list_of_tools() {
    check(
        |it| list(it.scripts.tools.iter()),
        &[
            ("script/tools {'names': ['read', 'edit']}", "[read, edit]"),
            ("script/tools {'names': ['bash']}", "[bash]"),
        ],
    );
}
