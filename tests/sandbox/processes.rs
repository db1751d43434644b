//! No process outlives its timeout or the harness, and the sandbox outlives its own mishaps.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};

use super::site::{Site, System, assert_says, everywhere};
use crate::support::{Model, Reply, bash, json, wait_until};

/// Starts children that detach themselves or ignore `TERM`. All hold a lock while they live.
const STUBBORN: &str = "exec 9>held; flock 9; trap '' TERM HUP INT
    sleep 600 & (setsid sleep 600 &); (setsid sh -c 'sleep 600 & touch started' &)
    until [ -e started ]; do sleep 0.01; done";

const MODES: [&str; 2] = ["workspace-write", "danger-full-access"];

fn all_ended(site: &Site) -> bool {
    File::open(site.workspace.join("held")).unwrap().try_lock().is_ok()
}

#[test]
fn nothing_survives_the_harness_being_killed_or_interrupted() {
    for (mode, signal) in MODES.into_iter().flat_map(|it| [(it, Signal::KILL), (it, Signal::INT)]) {
        everywhere(|site| {
            let model = Model::playing([bash(&format!("{STUBBORN}; wait"))]);
            let running = site.begin(&model, &["--permission", mode]);
            site.wait_for_file("started");
            assert!(!all_ended(&site));
            running.signal(signal);
            running.wait();
            wait_until("the command's processes have ended", || all_ended(&site));
        });
    }
}

#[test]
fn background_children_block_nothing_and_live_exactly_until_the_harness_ends() {
    for mode in MODES {
        everywhere(|site| {
            let calls = [bash(STUBBORN), bash("flock -n held true || echo alive")];
            assert_eq!(site.calls(&["--permission", mode], calls)[1].trim(), "alive");
            assert!(all_ended(&site));
        });
    }
}

#[test]
fn a_timeout_ends_that_commands_tree_and_no_other() {
    let check = |system| {
        let site = Site::new(system);
        let command = format!("{STUBBORN}; wait");
        let slow = json!({"command": command, "description": "Hang", "timeoutMs": 1000});
        let [_, timed_out, locks] = site.calls(
            &[],
            [
                bash("exec 8>other; flock 8; sleep 600 >/dev/null 2>&1 &"),
                Reply::call("bash", slow),
                bash("for lock in held other; do flock -n $lock echo $lock; done; true"),
            ],
        );
        assert_says(&timed_out, &["timed out"]);
        assert_eq!(locks.trim(), "held");
    };
    std::thread::scope(|threads| {
        threads.spawn(|| check(System::Unprivileged));
        check(System::Ubuntu2404);
    });
}

pub fn children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    let listed = lists.collect::<Vec<_>>().join(" ");
    listed.split_whitespace().flat_map(|id| Pid::from_raw(id.parse().unwrap())).collect()
}

#[test]
fn whichever_helper_process_dies_its_commands_end_and_the_next_one_runs() {
    for (depth, helper) in ["warden", "spawner", "keeper"].into_iter().enumerate() {
        everywhere(|site| {
            let model = Model::playing([bash(&format!("{STUBBORN}; wait")), bash("echo again")]);
            let running = site.begin(&model, &[]);
            site.wait_for_file("started");
            let harness = Pid::from_raw(running.pid().cast_signed()).unwrap();
            let victim = (0..=depth).fold(harness, |parent, _| children(parent)[0]);
            kill_process(victim, Signal::KILL).unwrap();
            running.wait().ok();
            assert_eq!(model.requests()[2].results()[1].trim(), "again", "after the {helper}");
            wait_until("the command's processes have ended", || all_ended(&site));
        });
    }
}

#[test]
fn a_read_only_run_without_commands_keeps_no_process() {
    let (site, model) = (Site::new(System::Native), Model::playing([Reply::say("a").then_hang()]));
    let running = site.begin(&model, &["--permission", "read-only"]);
    model.wait_for_requests(1);
    assert_eq!(children(Pid::from_raw(running.pid().cast_signed()).unwrap()), []);
    running.kill();
}

#[test]
fn commands_start_with_default_signals_and_only_their_three_streams() {
    everywhere(|site| {
        let [streams, signals] =
            site.commands(["ls /proc/$$/fd; true", "grep -E 'Sig(Blk|Ign)' /proc/self/status"]);
        assert_eq!(streams.trim(), "0\n1\n2");
        // The C library keeps the signals from 32 on for itself.
        let mask = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & 0x7FFF_FFFF;
        assert_eq!(signals.lines().map(mask).collect::<Vec<_>>(), [0, 0]);
    });
}
