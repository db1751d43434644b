//! What a replay shows beside the trajectory's own rows.

pub mod family;
pub mod latest;
pub mod patches;
mod story;
mod verify;

pub use story::story;
pub use verify::verify;
