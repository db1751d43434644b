//! The web tools: `web_fetch` and `web_search`.

mod fetch;
mod search;
mod transfer;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    [fetch::plugin(), search::plugin()].into_iter().chain(search::engines::plugins()).collect()
}
