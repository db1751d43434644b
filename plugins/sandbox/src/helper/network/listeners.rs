//! Finds who listens where, and tells the agent's servers from the user's.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::path::Path;

use parking_lot::Mutex;
use rustix::process::Pid;

/// A socket is known here by its inode number.
#[derive(Default)]
pub struct Listeners {
    own: Mutex<HashSet<u64>>,
    judged: Mutex<HashMap<(u64, String), bool>>,
}

impl Listeners {
    pub fn add_own(&self, socket: &OwnedFd) -> io::Result<()> {
        self.own.lock().insert(rustix::fs::fstat(socket)?.st_ino);
        Ok(())
    }

    pub fn are_own(&self, sockets: &[u64]) -> bool {
        sockets.iter().all(|it| self.own.lock().contains(it))
    }

    /// Whether the caller's session started them, in a call that had a wider permission.
    pub fn are_the_sessions(&self, sockets: &[u64], caller: &Path) -> bool {
        let Some(session) = session_of(caller) else { return false };
        let is_own = |process: &Path| session_of(process).as_ref() == Some(&session);
        let mut judged = self.judged.lock();
        sockets
            .iter()
            .all(|it| *judged.entry((*it, session.clone())).or_insert_with(|| is_held(*it, is_own)))
    }
}

/// Whether one of the processes that `by` picks, given their folders in `/proc`, has the socket open.
pub fn is_held(socket: u64, by: impl Fn(&Path) -> bool) -> bool {
    let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|it| it.path());
    processes.any(|it| by(&it) && sockets_of(&it).any(|open| open == socket))
}

/// Reads the session's id from the variable that the shell tool gives its commands.
pub fn session_of(process: &Path) -> Option<String> {
    let variables = fs::read(process.join("environ")).ok()?;
    let value =
        variables.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(b"DSH_SESSION_ID="))?;
    String::from_utf8(value.into()).ok()
}

/// Returns the sockets that listen on `port`.
pub fn on(port: u16) -> Vec<u64> {
    listening().filter(|it| it.0 == port).map(|it| it.1).collect()
}

/// The ports that these processes listen on, in order.
pub fn ports_of(processes: &[Pid]) -> BTreeSet<u16> {
    let folders =
        processes.iter().map(|id| Path::new("/proc").join(id.as_raw_nonzero().to_string()));
    let held: HashSet<_> = folders.flat_map(|it| sockets_of(&it)).collect();
    listening().filter(|it| held.contains(&it.1)).map(|it| it.0).collect()
}

fn sockets_of(process: &Path) -> impl Iterator<Item = u64> + use<> {
    fs::read_dir(process.join("fd")).into_iter().flatten().flatten().filter_map(|open| {
        let target = fs::read_link(open.path()).ok()?;
        target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}

/// Each listener's port and socket. The tables begin with the listeners.
fn listening() -> impl Iterator<Item = (u16, u64)> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    let rows = tables.flat_map(|table| {
        let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        rows.take_while(|row| row.split_whitespace().nth(3) == Some("0A"))
    });
    rows.filter_map(|row| {
        let port = row.split_whitespace().nth(1)?.rsplit(':').next()?;
        Some((u16::from_str_radix(port, 16).ok()?, row.split_whitespace().nth(9)?.parse().ok()?))
    })
}
