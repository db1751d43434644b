//! The client of Model Context Protocol servers.
//!
//! `roster` knows which servers a session has, `server` keeps one of them connected, and `offer`
//! shows the model their tools.

mod activity;
mod boxed;
mod call;
mod catalogue;
mod commands;
mod content;
mod definition;
mod elicitation;
mod file;
mod http;
mod keys;
mod listener;
mod naming;
mod oauth;
mod offer;
mod provider;
mod resources;
mod roster;
mod schema;
mod search;
mod server;
mod tool;
mod transport;

pub use commands::report;
use dsh_actors::Plugin;
pub use file::{HOME_FILE, PROJECT_FILE, with_server};
pub use keys::keys_in;
pub use oauth::{Account, SignIn};
pub use offer::is_mcp_tool;
pub use provider::Survey;

pub fn plugins() -> Vec<Plugin> {
    vec![provider::plugin(), definition::plugin()]
}
