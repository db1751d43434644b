//! The runtime that plugins live in, and the contracts between them.
//!
//! It has three parts. The [`Kernel`] starts each [`Plugin`] when its needs are met and restarts it
//! when it panics; it knows nothing of agents. Plugins meet only through [`seams`] and [`hooks`]. A
//! [`Session`] is where facts are added, and front ends drive one only through its owner, by a [`Desk`].

mod blocking;
mod completion;
mod gesture;
pub mod hooks;
pub mod http;
mod kernel;
mod last_words;
pub mod open_files;
mod panel;
pub mod pdf;
pub mod remote;
pub mod rpc;
pub mod seams;
pub mod secret;
mod session;
pub mod stdio;
pub mod tool;

pub use completion::FileIndex;
pub use futures_util::future::BoxFuture;
pub use gesture::{
    Cue, DraftText, Gesture, Leaving, PROPOSAL_SIGNS, Reaction, Responder, Stage, WordCompletion,
};
pub use kernel::*;
pub use last_words::LastWords;
pub use panel::{
    Controls, KeyBinding, Panel, PanelContent, PanelField, PanelPlace, PanelView, Styled, Tint,
};
pub use session::*;
pub use tokio_util::sync::CancellationToken;

/// A mistake in what the user asked for, as opposed to a failure. A command exits with 2 on it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);
