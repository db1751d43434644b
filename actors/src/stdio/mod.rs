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

/// For a command, which may wait for its reader.
pub fn warn(message: &str) {
    STDERR.flush_briefly();
    std::io::stderr().write_all(warning(message).as_bytes()).ok();
}

/// For the actors' thread.
pub fn warn_soon(message: &str) {
    STDERR.write(&warning(message)).ok();
}
