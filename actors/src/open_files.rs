//! The limit on open files. Its usual soft value is there for old programs, and is too low for many sessions.

use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

static AS_STARTED: OnceLock<Rlimit> = OnceLock::new();

/// Raises the limit as far as this process may.
pub fn raise_limit() {
    let limit = *AS_STARTED.get_or_init(|| getrlimit(Resource::Nofile));
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
}

/// Gives a child, before it starts any of the user's programs, the limit that the user had.
pub fn restore_limit(child: u32) {
    if let Some((limit, child)) = AS_STARTED.get().zip(Pid::from_raw(child.cast_signed())) {
        prlimit(Some(child), Resource::Nofile, *limit).ok();
    }
}
