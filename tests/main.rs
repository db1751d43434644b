//! End-to-end tests: the real `dsh` binary, a temporary home, and servers on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod autonomy;
mod compaction;
mod compose;
mod context;
mod core;
mod debugger;
mod external;
mod fetch;
mod files;
mod hooks;
mod mcp;
mod models;
mod remote;
mod protocols;
mod sandbox;
mod script;
mod shell;
mod snapshots;
mod storage;
mod subagents;
pub mod support;
#[cfg(feature = "web")]
mod web;
mod telemetry;
