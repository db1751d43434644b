//! The front end that serves the browser interface.
//!
//! `http` guards and routes, `calls` answers requests, `socket` pushes changes, and `view` makes
//! the view models from stored events. The browser folds nothing.

mod app;
mod asks;
mod calls;
mod holds;
mod http;
mod last_panels;
mod roster;
mod server;
mod socket;
mod typescript;
mod view;

use dsh_actors::Plugin;
pub use typescript::api_types;

pub fn plugins() -> Vec<Plugin> {
    vec![server::plugin()]
}
