//! The runtime that plugins live in, and the contracts between them.
//!
//! [`Kernel`] starts each [`Plugin`] when its needs are met and restarts it when it panics. All
//! that a plugin adds belongs to its [`Scope`]. Plugins meet only through [`seams`] and [`hooks`].

mod actor;
mod budget;
mod completion;
mod descendants;
mod desk;
mod extension;
mod feed;
pub mod hooks;
mod kernel;
mod last_words;
mod loader;
mod options;
mod panel;
pub mod pdf;
mod plugin;
mod registry;
pub mod remote;
mod results;
mod scope;
mod seam;
pub mod seams;
pub mod secret;
mod session;
pub mod stdio;
pub mod tool;
mod waiting;

pub use actor::{Address, Reply};
pub use completion::FileIndex;
pub use descendants::follow_subagents;
pub use desk::Desk;
pub use extension::{Next, Serial, Waterfall};
pub use feed::Feed;
pub use futures_util::future::BoxFuture;
pub use kernel::{Kernel, PluginState, PluginStatus, Row, StepUnderWay, Warnings, block_on};
pub use last_words::LastWords;
pub use loader::{FoundRow, Loader, Wanted};
pub use options::SessionOptions;
pub use panel::{Panel, PanelContent, PanelView};
pub use plugin::{Context, Launch, NoConfig, Plugin, Wiring, expand_home, intern};
pub use registry::Registered;
pub use scope::{Scope, Stopped};
pub use seam::Seam;
pub use session::{LiveOutput, Log, Session, SessionError, id_for, new_id, now};
pub use tokio_util::sync::CancellationToken;
