//! The row `tool-session-query`: the model searches and reads the journals of its workspace.

mod read;
mod search;

use dsh_actors::{NoConfig, Plugin, seams::Journal};

pub fn plugins() -> Vec<Plugin> {
    let plugin = Plugin::new("tool-session-query", |_: NoConfig, cx| {
        cx.tool(search::SessionSearch(cx.inject()?))?;
        cx.tool(read::EventRead(cx.inject()?))
    });
    vec![plugin.injects::<Journal>()]
}
