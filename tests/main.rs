//! End-to-end tests: the real `dsh` binary, a temporary home, and servers on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod access;
mod autonomy;
mod bucket;
mod compaction;
mod compose;
mod context;
mod core;
mod debugger;
mod docs;
mod external;
mod fetch;
mod files;
mod fuzz;
mod hooks;
mod limits;
mod mcp;
mod models;
mod owner;
mod protocols;
mod remote;
mod sandbox;
mod scoring;
mod script;
mod shell;
mod snapshots;
mod storage;
mod subagents;
pub mod support;
mod telemetry;
mod tui;
mod userland;
#[cfg(feature = "web")]
mod web;
