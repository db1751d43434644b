//! `dsh mcp login` and `dsh mcp logout`.

use std::{
    io::{Write, stdin, stdout},
    process::{Command, Stdio},
};

use anyhow::Result;
use dsh_actors::{Plugin, seams};
use dsh_mcp::{Account, SignIn};
use dsh_projections::printable;

use super::mcp::survey_in;
use crate::shell::Shell;

#[derive(Clone, clap::Args)]
pub struct Login {
    /// As "dsh mcp list" names it
    name: String,
    /// Only print the address of the sign-in page
    #[arg(long)]
    no_open: bool,
    /// The id that the server's owner gave you [default: dsh registers itself]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The browser comes back to http://127.0.0.1:PORT/callback [default: any free port]
    #[arg(long)]
    port: Option<u16>,
}

impl Login {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        with_account(shell, self.name.clone(), move |account| self.clone().sign_in(account))
    }

    async fn sign_in(self, account: Account) -> Result<String> {
        let Self { name, no_open, client_id, port } = self;
        let show = |page: &str| {
            eprintln!("Sign in at:\n{page}");
            eprintln!(
                "If your browser is on another machine, paste here the address that it ends at."
            );
            if !no_open {
                let mut browser = Command::new("xdg-open");
                browser.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
                browser.spawn().ok();
            }
        };
        let how = SignIn { client_id, port: port.unwrap_or(0) };
        account.sign_in(how, show, pasted()).await?;
        Ok(format!("Signed in to {name}."))
    }
}

/// Waits for the first line that is typed. A thread of its own reads it, so that the process can
/// end meanwhile.
async fn pasted() -> String {
    let (send, typed) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let line = stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty());
        line.map(|line| send.send(line))
    });
    match typed.await {
        Ok(line) => line,
        Err(_) => std::future::pending().await,
    }
}

pub fn logout(shell: &Shell, name: String) -> Result<u8> {
    with_account(shell, name.clone(), move |account| {
        let name = name.clone();
        async move {
            Ok(match account.sign_out().await? {
                true => format!("Signed out of {name}."),
                false => format!("You were not signed in to {name}."),
            })
        }
    })
}

fn with_account<F: Future<Output = Result<String>> + Send + 'static>(
    shell: &Shell,
    name: String,
    act: impl Fn(Account) -> F + Clone + Send + Sync + 'static,
) -> Result<u8> {
    let workspace = shell.launch.cwd.clone();
    shell.errand_in(Plugin::injects::<seams::Mcp>, move |cx| {
        let survey = survey_in(&cx.scope)?;
        let (account, act) = (survey.account(workspace.clone(), name.clone()), act.clone());
        Ok(async move {
            let done = act(account.await?).await?;
            Ok(writeln!(stdout(), "{}", printable(&done))?)
        })
    })
}
