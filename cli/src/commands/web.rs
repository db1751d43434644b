//! `dsh web`.

use std::{net::IpAddr, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{args::AgentFlags, limits::require_budget, shell::Shell};

#[derive(clap::Args, Default)]
pub struct Web {
    /// The port; 0 picks a free one [default: 3080]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<IpAddr>,
    /// A name under which your proxy offers the server, as NAME or NAME:PORT
    #[arg(long, value_name = "NAME")]
    trusted_host: Vec<String>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// Serve this build of the app in place of the embedded one
    #[arg(long, value_name = "DIR")]
    app: Option<PathBuf>,
    /// Print the API's types as TypeScript, and stop
    #[arg(long)]
    api_types: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Web {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        ensure!(
            cfg!(feature = "web"),
            "this dsh was built without the web interface; build it again with the Cargo feature web"
        );
        #[cfg(feature = "web")]
        if self.api_types {
            std::io::Write::write_all(&mut std::io::stdout(), dsh_web::api_types().as_bytes())?;
            return Ok(0);
        }
        let has_options = self.agent != AgentFlags::default();
        let options = has_options.then(|| self.agent.options(shell)).transpose()?;
        let mut flags = json!({
            "port": self.port,
            "host": self.host,
            "trustedHosts": Some(self.trusted_host).filter(|hosts| !hosts.is_empty()),
            "open": self.no_open.then_some(false),
            "app": self.app,
            "options": options,
        });
        // A flag that is left out leaves the row's own setting as it is.
        flags.as_object_mut().into_iter().for_each(|flags| flags.retain(|_, it| !it.is_null()));
        let rows = shell.compose("web")?.rows_for("web", &flags)?;
        require_budget(&options.unwrap_or_default(), &rows)?;
        shell.boot(rows)
    }
}
