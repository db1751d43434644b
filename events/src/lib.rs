//! The vocabulary of a journal: every fact is a [`SessionEvent`]. No I/O and no clock.

mod approval;
mod chunk;
mod envelope;
mod event;
mod id;
mod json;
mod llm;
mod message;
mod position;
mod session;
mod tool;
mod turn;

pub use approval::*;
pub use chunk::*;
pub use envelope::*;
pub use event::*;
pub use id::*;
pub use json::*;
pub use llm::*;
pub use message::*;
pub use position::*;
pub use session::*;
pub use tool::*;
pub use turn::*;
