//! The Agent Client Protocol: the row `acp` on stdin and stdout, and `acp-http` in the web server.

mod asking;
mod cards;
mod connection;
mod content;
mod host;
mod prompt;
mod render;
mod sessions;
mod settings;
mod thread;

use agent_client_protocol::{ConnectTo, Lines};
use agent_client_protocol_http::{AcpHttpServer, ServerOptions};
use anyhow::Result;
use dsh_actors::{Context, Desk, Plugin, SessionOptions, stdio};
use futures_util::{sink, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{connection::Connection, host::Host};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// What a new session starts with. Flags of `dsh acp` take its place.
    options: SessionOptions,
}

pub fn plugins() -> Vec<Plugin> {
    let rows = [Plugin::new("acp", on_stdio).essential(), Plugin::new("acp-http", on_http)];
    rows.map(Desk::needed_by).into()
}

fn on_stdio(config: Config, cx: &Context) -> Result<()> {
    let outgoing = sink::unfold((), |(), frame| stdio::send(frame));
    let incoming =
        stream::unfold((), |()| async { Some((Ok(stdio::receive().await?.to_string()), ())) });
    let connection = Connection { host: Host::start(cx, config.options)?, is_the_process: true };
    Ok(stdio::serve(cx, async move {
        Ok(connection.connect_to(Lines::new(outgoing, incoming)).await?)
    })?)
}

/// The web server puts every router that is registered behind its token.
fn on_http(config: Config, cx: &Context) -> Result<()> {
    let host = Host::start(cx, config.options)?;
    let server =
        AcpHttpServer::new(move || Connection { host: host.clone(), is_the_process: false });
    cx.register(
        server.with_options(ServerOptions::default().with_health_endpoint(false)).into_router(),
    );
    Ok(())
}
