//! `dsh send`, `dsh stop` and `dsh attach`: each reaches the process that holds a run.

use std::io::{Write, stdout};

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Line, block_on, new_id,
    seams::{Delivery, Order, Receipt},
};
use dsh_events::{CommandEnd, Message, SessionId};
use dsh_projections::{SessionStatus, printable};
use dsh_store::Tree;
use dsh_tui::{Config, Opening, is_interactive};

use super::{task::read_task, terminal};
use crate::{args::Misuse, shell::Shell, warn};

#[derive(clap::Args)]
#[command(override_usage = "dsh send [OPTIONS] [SESSION] <MESSAGE>")]
pub struct SendMessage {
    /// The session [default: this folder's newest that is running], and the message; "-" reads that from stdin
    #[arg(required = true, num_args = 1..=2, value_names = ["SESSION", "MESSAGE"])]
    words: Vec<String>,
    /// Give it a turn of its own, after the one that is under way
    #[arg(long)]
    queue: bool,
}

#[derive(clap::Args)]
pub struct Stop {
    /// The session [default: this folder's newest that is running]
    session: Option<String>,
}

#[derive(clap::Args)]
pub struct Attach {
    /// The session [default: this folder's newest that is running]
    session: Option<String>,
}

/// Finds the session that is named. If none is, it takes this folder's newest that has one of the
/// `wanted` statuses, trying each set in turn, and failing that the newest of all.
pub fn choose_session(
    shell: &Shell,
    given: Option<&str>,
    wanted: &[&[SessionStatus]],
) -> Result<Tree> {
    let listed = match given {
        None => dsh_journal::list(&shell.store(), Some(shell.place()))?,
        Some(_) => Vec::new(),
    };
    let newest =
        wanted.iter().find_map(|wanted| listed.iter().find(|it| wanted.contains(&it.status)));
    shell.session(given.or(newest.map(|it| it.id.as_str())))
}

fn root_at_work(shell: &Shell, given: Option<&str>) -> Result<SessionId> {
    Ok(choose_session(shell, given, &[AT_WORK])?.id().split().0)
}

/// Whether a word that stands where a text may is more likely a session's id.
pub fn names_a_session(shell: &Shell, word: &str) -> bool {
    word.len() > 6 && dsh_journal::resolve(&shell.store(), Some(word), shell.place()).is_ok()
}

pub const AT_WORK: &[SessionStatus] = &[SessionStatus::Running, SessionStatus::Waiting];

impl SendMessage {
    pub fn run(mut self, shell: &Shell) -> Result<u8> {
        let text = self.words.pop().unwrap_or_default();
        let is_missing =
            text.trim().is_empty() || self.words.is_empty() && names_a_session(shell, &text);
        ensure!(
            !is_missing,
            Misuse("there is no message; give one, as in: dsh send \"use the other API\"".into())
        );
        let text = read_task(text)?;
        let given = self.words.first().map(String::as_str);
        let id = root_at_work(shell, given).map_err(|error| match given {
            Some(_) => anyhow::anyhow!("{error}. A message of several words goes in quotes"),
            None => error,
        })?;
        let delivery = if self.queue { Delivery::Queue } else { Delivery::Steer };
        let order = Order::Submit(Message { id: new_id().into(), ..Message::user(text) }, delivery);
        let absent = || {
            format!(
                "session {id} is not running; \"dsh resume {id} MESSAGE\" goes on with it, and --detach in the background"
            )
        };
        let send = async {
            Line::to(&shell.launch.home, &id).await.with_context(absent)?.order(order).await
        };
        if let Receipt::Command(done) = block_on(send)?? {
            ensure!(done.kind == CommandEnd::Success, "{}", done.text);
            writeln!(stdout(), "{}", printable(&done.text))?;
        }
        Ok(0)
    }
}

impl Stop {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let id = root_at_work(shell, self.session.as_deref())?;
        let stop = async {
            let line = Line::to(&shell.launch.home, &id).await?;
            let receipt = line.order(Order::Stop).await;
            // A run that ends with its turn may be gone before it has answered.
            Some(
                receipt
                    .or_else(|error| line.is_dead().then_some(Receipt::Stopped(true)).ok_or(error)),
            )
        };
        let receipt = match block_on(stop)? {
            Some(receipt) => receipt?,
            None => {
                let id = id.clone();
                shell.drive(move |desk| {
                    let id = id.clone();
                    async move { desk.order(&desk.reach(&id).await?, Order::Stop).await }
                })?
            }
        };
        warn(&match receipt {
            Receipt::Stopped(false) => format!("session {id} had no turn to stop"),
            _ => format!("session {id} is stopped; \"dsh resume {id}\" goes on from here"),
        });
        Ok(0)
    }
}

impl Attach {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let usage = "attach needs a terminal; \"dsh replay --follow\" prints a run as it goes";
        ensure!(is_interactive(), Misuse(usage.into()));
        let id = root_at_work(shell, self.session.as_deref())?;
        terminal::open(shell, &Config { opening: Opening::Resume(id), ..Config::default() })
    }
}
