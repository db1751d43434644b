//! The process's own input and output. A reader that has stalled never stalls the actors.

mod frames;
mod outlet;

use std::io::Write;

use dsh_projections::printable;
pub use frames::{MOST_FRAME_BYTES, receive, send, serve};
pub use outlet::{Outlet, STDERR, STDOUT, finish};

fn warning(message: &str) -> String {
    format!("dsh: {}\n", printable(message))
}

/// Prints a warning, and may block. It is for a command, which can afford to wait for its reader.
pub fn warn(message: &str) {
    STDERR.flush_briefly();
    std::io::stderr().write_all(warning(message).as_bytes()).ok();
}

/// Queues a warning without blocking, as the actors' thread must.
pub fn warn_soon(message: &str) {
    STDERR.write(&warning(message)).ok();
}
