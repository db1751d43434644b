//! The vocabulary of a journal: every fact is a [`SessionEvent`]. No I/O and no clock.

mod approval;
mod chunk;
mod command;
mod context;
mod envelope;
mod event;
mod id;
mod job;
mod json;
mod llm;
mod message;
mod plan;
mod position;
mod price;
mod session;
mod snapshot;
mod tool;
mod turn;

pub use approval::*;
pub use chunk::*;
pub use command::*;
pub use context::*;
pub use envelope::*;
pub use event::*;
pub use id::*;
pub use job::*;
pub use json::*;
pub use llm::*;
pub use message::*;
pub use plan::*;
pub use position::*;
pub use price::*;
pub use session::*;
pub use snapshot::*;
pub use tool::*;
pub use turn::*;
