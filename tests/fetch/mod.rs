//! `web_fetch` and `web_search`, on servers that the tests start.

mod addresses;
mod leave;
mod pages;
mod search;
pub mod site;

use crate::support::*;
use site::{Site, page, redirect};

fn fetch(url: &str) -> Reply {
    Reply::call("web_fetch", json!({"url": url}))
}

/// A user who allows `web_fetch` this site, and no other on this machine.
fn allowing(site: &Site) -> World {
    let world = World::new();
    world.patch(&format!("- {{id: tool-web-fetch, config: {{allowHosts: ['{}']}}}}", site.address));
    world
}
