//! The first warden is a copy of the harness at its start. It must do all that a later one does, and know no more.

use std::{fs::File, io::Write, os::unix::fs::FileExt};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    processes::children,
    site::{Site, System},
};
use crate::support::{API_KEY, Model, Running, bash, wait_until};

fn pid_of(running: &Running) -> Pid {
    Pid::from_raw(running.pid().cast_signed()).unwrap()
}

fn was_spare(helper: Pid) -> bool {
    let shown = std::fs::read_to_string(format!("/proc/{helper}/cmdline")).unwrap();
    shown.trim_end_matches('\0') == "dsh-sandbox"
}

fn writable_memory(process: Pid) -> String {
    let memory = File::open(format!("/proc/{process}/mem")).unwrap();
    let maps = std::fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    let parts = maps.lines().filter(|line| line.contains(" rw-p ")).map(|line| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).unwrap());
        let mut bytes = vec![0; end - start];
        memory.read_exact_at(&mut bytes, start as u64).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    parts.collect()
}

#[test]
fn no_helper_has_a_key_or_the_task_in_its_memory() {
    let mut site = Site::new(System::Native);
    // The allocator writes over the start of a freed copy.
    let [token, task, ordinary] = ["token", "task", "ordinary"].map(|it| format!("made-up-{it}"));
    site.world.set_env("MY_TOKEN", &token.repeat(9));
    site.world.set_env("ORDINARY", &ordinary);
    let model = Model::playing([bash("touch started; sleep 600")]);
    let running = site.launch(Some(&model), &["headless", &task.repeat(9)]);
    site.wait_for_file("started");
    let mut process = pid_of(&running);
    for helper in ["warden", "spawner", "keeper"] {
        process = children(process)[0];
        let memory = writable_memory(process);
        assert!(memory.contains(&ordinary), "the {helper}");
        for secret in [API_KEY, &token, &task] {
            assert!(!memory.contains(secret), "the {helper} knows {secret}");
        }
        assert!(was_spare(process), "the {helper}");
    }
    running.kill();
}

#[test]
fn the_first_warden_and_a_later_one_give_commands_the_same_variables() {
    let mut site = Site::new(System::Native);
    for number in 0..10 {
        site.world.set_env(&format!("LARGE_{number}"), &"a b\n".repeat(30_000));
    }
    site.world.set_env("EMPTY", "");
    site.world.set_env("SHELL", "/bin/sh");
    let look = "env -0 | sort -z | tee variables | cksum; echo $SHELL ${EMPTY+set} ${#LARGE_9}";
    let model = Model::playing([bash(look), bash("touch started; sleep 600"), bash(look)]);
    let running = site.begin(&model, &[]);
    site.wait_for_file("started");
    let warden = children(pid_of(&running))[0];
    assert!(was_spare(warden));
    kill_process(warden, Signal::KILL).unwrap();
    running.wait().ok();
    let [first, _, later] = model.requests()[3].results().try_into().unwrap();
    assert_eq!(first.lines().nth(1), Some("/bin/sh set 120000"));
    assert_eq!(first, later);
}

/// Runs `dsh` from Python, which first does `before`, and prints its exit code if it left no orphan.
fn start_from_python(site: &Site, model: &Model, before: &str, args: &[&str]) -> Running {
    let script = format!(
        "import ctypes, os, sys
ctypes.CDLL(None).prctl({}, 1, 0, 0, 0)
if not os.fork():
    {before}
    os.execv(sys.argv[1], sys.argv[1:])
status = os.wait()[1]
try:
    os.wait()
except ChildProcessError:
    print('exited with', os.waitstatus_to_exitcode(status))",
        libc::PR_SET_CHILD_SUBREAPER
    );
    let mut command = site.program("python3");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_dsh")]).args(args);
    Running::start(command.env("DEEPSEEK_BASE_URL", model.url()))
}

#[test]
fn no_command_leaves_an_orphan() {
    let (site, model) = (Site::new(System::Native), Model::playing([bash("true")]));
    let task = ["headless", "Go"];
    let others = [(&["--version"][..], 0), (&["--no-such-flag"], 2), (&["sessions"], 0)];
    // Only the first task runs a command.
    for (args, code) in others.into_iter().chain([(&task[..], 0); 2]) {
        let printed = start_from_python(&site, &model, "pass", args).wait().ok();
        assert!(printed.ends_with(&format!("exited with {code}\n")), "{args:?}: {printed}");
    }
}

#[test]
fn commands_run_in_a_harness_that_was_started_without_its_streams() {
    for streams in ["0, 1", "1, 2", "0, 3"] {
        let site = Site::new(System::Native);
        let model = Model::playing([bash("touch made")]);
        let before = format!("os.closerange({streams})");
        start_from_python(&site, &model, &before, &["headless", "Go"]).wait().ok();
        assert!(site.exists("made"), "without {streams}");
    }
}

/// Gives what `command` prints in a harness that was meddled with before it got its task.
/// `meddle` gets the ids of the harness and of its spare.
fn run_after(meddle: impl FnOnce(&Site, Pid, Pid), command: &str) -> String {
    let (site, model) = (Site::new(System::Native), Model::playing([bash(command)]));
    site.prepare("mkfifo task");
    let before = "os.dup2(os.open('task', os.O_RDONLY), 0)";
    let running = start_from_python(&site, &model, before, &["headless", "-"]);
    let mut task = File::create(site.workspace.join("task")).unwrap();
    let harness = children(pid_of(&running))[0];
    wait_until("the spare has started", || children(harness).into_iter().any(was_spare));
    meddle(&site, harness, children(harness)[0]);
    task.write_all(b"Go").unwrap();
    drop(task);
    assert!(running.wait().ok().ends_with("exited with 0\n"));
    model.requests()[1].results()[0].trim().into()
}

#[test]
fn commands_run_though_the_spare_was_killed() {
    let kill = |_: &Site, _, spare| {
        kill_process(spare, Signal::KILL).unwrap();
        let stat = || std::fs::read_to_string(format!("/proc/{spare}/stat")).unwrap();
        wait_until("the spare has ended", || stat().contains(") Z "));
    };
    assert_eq!(run_after(kill, "echo ran"), "ran");
}

#[test]
fn commands_keep_to_limits_that_were_put_on_the_harness_after_its_start() {
    for (limit, look, expected) in [
        ("prlimit --cpu=777 --pid PID", "ulimit -t", "777"),
        ("renice 19 PID", "nice", "19"),
        ("echo 999 > /proc/PID/oom_score_adj", "cat /proc/self/oom_score_adj", "999"),
        ("ionice -c idle -p PID", "ionice", "idle"),
        ("chrt --batch -p 0 PID", "chrt -p $$ | grep -o BATCH", "BATCH"),
    ] {
        let put = |site: &Site, harness: Pid, _| {
            site.prepare(&limit.replace("PID", &harness.to_string()));
        };
        assert_eq!(run_after(put, look), expected, "{limit}");
    }
}
