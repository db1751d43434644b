//! The slash commands that read a session's whole journal.

pub mod changes;
pub mod figures;
