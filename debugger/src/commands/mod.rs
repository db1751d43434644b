//! The slash commands that look back over a session: at its changes, and at its figures.

pub mod changes;
pub mod figures;
