//! What the tests stand on.

pub mod model;
pub mod peers;
mod process;
pub mod pty;
mod world;

use std::path::{Path, PathBuf};

pub use model::{Model, Reply, Request};
pub use process::{Ended, Running, wait_until};
pub use serde_json::{Value, json};
pub use world::{API_KEY, World, of_type};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A world's `PATH` lacks the Node that `scripts/setup` fetches for a machine that has none.
pub fn node() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).map(|it| it.join("node")).find(|it| it.exists()).unwrap()
}

/// Checks every case, a few at a time, so that one failure hides no other.
pub fn check_each<T: Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    let check = &check;
    let mut failed = 0;
    for few in cases.chunks(4) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = few.iter().map(|case| scope.spawn(move || check(case))).collect();
            failed += threads.into_iter().filter_map(|thread| thread.join().err()).count();
        });
    }
    assert!(!cases.is_empty() && failed == 0, "{failed} of {} cases failed", cases.len());
}

/// A call to the `bash` tool.
pub fn bash(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command, "description": "Run a command"}))
}

/// A call to the `read` tool.
pub fn read(path: &str) -> Reply {
    Reply::call("read", json!({"file_path": path}))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text:.2000}");
    }
}
