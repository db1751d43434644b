//! `dsh sessions`.

use std::io::{BufWriter, Write, stdout};

use anyhow::Result;
use dsh_projections::printable;
use jiff::{Timestamp, tz::TimeZone};

use crate::{shell::Shell, warn};

#[derive(clap::Args)]
pub struct Sessions {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// List the sessions of every folder
    #[arg(long)]
    all: bool,
}

impl Sessions {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let listings = dsh_journal::list(&shell.store(), shell.listed_place(self.all))?;
        let mut out = BufWriter::new(stdout().lock());
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&listings)?)?;
        } else if listings.is_empty() {
            warn(if shell.listed_place(self.all).is_none() {
                "there are no sessions yet"
            } else {
                "there are no sessions in this folder; --all lists those of every folder"
            });
        } else {
            let width = listings.iter().map(|it| it.id.as_str().len()).fold(12, usize::max);
            let zone = TimeZone::system();
            writeln!(
                out,
                "{:width$}  {:11}  {:16}  {:>5}  TITLE",
                "ID", "STATUS", "LAST ACTIVE", "TURNS"
            )?;
            for listing in listings {
                let active = zone.to_datetime(
                    Timestamp::from_millisecond(listing.outline.updated_at).unwrap_or_default(),
                );
                let mut about = listing.error.unwrap_or(listing.outline.title);
                if let Some(fork) = listing.outline.forked_from {
                    about += &format!(" (fork of {} at {})", fork.session, fork.seq);
                }
                if listing.worktree.is_some() {
                    about += " (in a worktree)";
                }
                if self.all {
                    about += &format!("  [{}]", listing.cwd.display());
                }
                let status = serde_json::to_value(listing.status)?;
                let (id, status, turns) =
                    (listing.id, status.as_str().unwrap_or_default(), listing.turns);
                writeln!(
                    out,
                    "{id:width$}  {status:11}  {}  {turns:5}  {}",
                    active.strftime("%F %R"),
                    printable(&about)
                )?;
            }
        }
        out.flush()?;
        Ok(0)
    }
}
