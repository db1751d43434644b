//! Tells the agent's servers from the user's, among those that listen in the user's network.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::path::Path;

use parking_lot::Mutex;

/// All by the inode of the socket.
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
    let name = format!("socket:[{socket}]");
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_it =
        |open: fs::DirEntry| fs::read_link(open.path()).is_ok_and(|it| it == Path::new(&name));
    entries("/proc".as_ref())
        .map(|it| it.path())
        .any(|it| by(&it) && entries(&it.join("fd")).any(is_it))
}

/// As the shell tool tells its commands.
pub fn session_of(process: &Path) -> Option<String> {
    let variables = fs::read(process.join("environ")).ok()?;
    let value =
        variables.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(b"DSH_SESSION_ID="))?;
    String::from_utf8(value.into()).ok()
}

/// All that listen on `port`. The tables begin with the listeners.
pub fn on(port: u16) -> Vec<u64> {
    let local = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    let rows = tables.flat_map(|table| {
        let rows = BufReader::new(table).lines().map_while(Result::ok).skip(1);
        rows.take_while(|row| row.split_whitespace().nth(3) == Some("0A"))
    });
    rows.filter(|row| row.split_whitespace().nth(1).is_some_and(|it| it.ends_with(&local)))
        .filter_map(|row| row.split_whitespace().nth(9)?.parse().ok())
        .collect()
}
