//! `dsh search`.

use std::{
    io::{BufWriter, Write, stdout},
    num::NonZeroUsize,
};

use anyhow::Result;
use dsh_actors::seams::{JournalSearch, SessionHits};
use dsh_events::Seq;
use dsh_projections::{Hit, Query, printable};
use jiff::{Timestamp, tz::TimeZone};

use crate::{args::Misuse, shell::Shell, warn};

/// This limit holds when several sessions are searched, so that one does not hide the others.
const MOST_PER_SESSION: usize = 10;

#[derive(clap::Args)]
pub struct Search {
    /// Words that must all occur in one message, in any case. One quoted argument among several is a phrase
    #[arg(required = true)]
    words: Vec<String>,
    /// Search only this session
    #[arg(long, conflicts_with = "all")]
    session: Option<String>,
    /// Search the sessions of every folder
    #[arg(long)]
    all: bool,
    /// The most matches to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Search {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let (store, query, most) = (shell.store(), self.query()?, self.limit.get());
        let sessions = match self.session.as_deref() {
            None => dsh_journal::list(&store, (!self.all).then_some(shell.place()))?,
            named => Vec::from_iter(dsh_journal::listing_for(&store, shell.session(named)?.id())),
        };
        let most_per_session = if sessions.len() > 1 { MOST_PER_SESSION } else { most };
        let search = JournalSearch {
            query,
            through: Seq::MAX,
            most,
            most_per_session,
            most_sessions: usize::MAX,
            with_subagents: false,
        };
        let found = dsh_journal::search(&store, sessions, &search);
        let mut out = BufWriter::new(stdout().lock());
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&found)?)?;
        } else {
            let mut matched = found.iter().filter(|found| !found.hits.is_empty());
            matched.try_for_each(|found| self.show(&mut out, found))?;
        }
        out.flush()?;
        for SessionHits { session, error, .. } in &found {
            error.iter().for_each(|error| {
                warn(&format!("session {session} was searched only in part: {error}"))
            });
        }
        match found.iter().map(|found| found.hits.len()).sum::<usize>() {
            _ if self.json => {}
            0 if self.all || self.session.is_some() => warn("no matches"),
            0 => warn("no matches in this folder's sessions; --all searches those of every folder"),
            shown if shown == most => {
                warn(&format!("stopped at {most} matches; --limit shows more"))
            }
            _ => {}
        }
        Ok(0)
    }

    fn query(&self) -> Result<Query, Misuse> {
        let quoted = |word: &String| match self.words.len() > 1 && !word.contains('"') {
            true => format!("\"{word}\""),
            false => word.clone(),
        };
        Query::parse(&self.words.iter().map(quoted).collect::<Vec<_>>().join(" ")).map_err(Misuse)
    }

    fn show(&self, out: &mut impl Write, found: &SessionHits) -> std::io::Result<()> {
        let SessionHits { session, title, cwd, hits, more, .. } = found;
        let folder = if self.all { format!("  [{}]", cwd.display()) } else { String::new() };
        writeln!(out, "{session}  {}", printable(&format!("{title}{folder}")))?;
        let zone = TimeZone::system();
        for Hit { seq, time, speaker, excerpt } in hits {
            let time = zone.to_datetime(Timestamp::from_millisecond(*time).unwrap_or_default());
            let line = format!("{seq:>7}  {}  {speaker}: {excerpt}", time.strftime("%F %R"));
            writeln!(out, "{}", printable(&line))?;
        }
        if *more > 0 {
            writeln!(
                out,
                "{:7}  {more} older; add --session {session} --limit {}",
                "",
                more + hits.len()
            )?;
        }
        Ok(())
    }
}
