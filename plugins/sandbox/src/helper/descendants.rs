//! Finds, signals and ends the descendants of this process.
//!
//! The caller is a subreaper, so a process that detaches itself is still its descendant.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

/// Reaps the children that have ended. Returns whether any is left.
pub fn reap(mut ended: impl FnMut(Pid, i32)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((child, status))) => ended(child, status.as_raw()),
            Ok(None) => return true,
            Err(Errno::INTR) => {}
            Err(_) => return false,
        }
    }
}

pub fn all() -> Vec<Pid> {
    let mut children = children_by_parent();
    let mut pending = children.remove(&process::getpid()).unwrap_or_default();
    let mut found = Vec::new();
    while let Some(id) = pending.pop() {
        pending.extend(children.remove(&id).unwrap_or_default());
        found.push(id);
    }
    found
}

/// Signals every descendant. Returns whether the signal reached any.
pub fn signal_all(signal: Signal) -> bool {
    all().into_iter().filter(|id| process::kill_process(*id, signal) != Err(Errno::PERM)).count()
        > 0
}

/// Kills until no descendant is left, since one may fork between the listing and the signal.
/// Gives up only on processes that it may not signal, such as those of `sudo`.
pub fn kill_all(mut ended: impl FnMut(Pid, i32)) {
    let mut pause = Duration::from_micros(200);
    while reap(&mut ended) && signal_all(Signal::KILL) {
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some((id, parent)) = id_and_parent(&entry) {
            children.entry(parent).or_default().push(id);
        }
    }
    children
}

fn id_and_parent(entry: &std::fs::DirEntry) -> Option<(Pid, Pid)> {
    let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
    let stat = std::fs::read(entry.path().join("stat")).ok()?;
    Some((id, Pid::from_raw(field_of(&stat, 4)?)?))
}

/// A field of a process's `stat` file, by its number in the kernel's manual.
pub fn field_of<T: FromStr>(stat: &[u8], number: usize) -> Option<T> {
    // The second is the name in parentheses, which may hold anything.
    let fields = std::str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(number - 3)?.parse().ok()
}
