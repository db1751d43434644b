//! Every seam: its messages and its typed handle. Any row may provide one.

mod agents;
mod approval;
mod blobs;
mod code;
mod commands;
mod compaction;
mod credentials;
mod fs;
mod jobs;
mod journal;
mod llm;
mod mcp;
mod sandbox;
mod search;
mod snapshots;
mod subagents;
mod subprocess;
mod tools;

pub use agents::*;
pub use approval::*;
pub use blobs::*;
pub use code::*;
pub use commands::*;
pub use compaction::*;
pub use credentials::*;
pub use fs::*;
pub use jobs::*;
pub use journal::*;
pub use llm::*;
pub use mcp::*;
pub use sandbox::*;
pub use search::*;
pub use snapshots::*;
pub use subagents::*;
pub use subprocess::*;
pub use tools::*;
