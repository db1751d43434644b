//! `dsh omit`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use dsh_actors::seams::Journal;
use dsh_events::{Event, MessagePart, Omission, Seq, SessionId};

use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Omit {
    /// The session [default: this folder's newest]
    session: Option<String>,
    /// The event that brought the message, as "dsh replay" numbers it; may be repeated
    #[arg(long = "event", value_name = "N", required = true)]
    events: Vec<Seq>,
    /// What to leave out of it
    #[arg(long, value_enum, default_value = "content")]
    part: Part,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Content,
    Reasoning,
    Images,
}

impl Omit {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let id = shell.session(self.session.as_deref())?.id().clone();
        let part = match self.part {
            Part::Content => MessagePart::Content,
            Part::Reasoning => MessagePart::Reasoning,
            Part::Images => MessagePart::Images,
        };
        let omission = Omission { events: self.events, part };
        shell.errand(move |journal| omit(journal, id.clone(), omission.clone()))
    }
}

async fn omit(journal: Journal, id: SessionId, omission: Omission) -> Result<()> {
    let session = journal.open(id.clone()).await?;
    for seq in &omission.events {
        ensure!(
            session.read(|state| state.history.iter().any(|entry| entry.seq == *seq)),
            "event {seq} of session {id} is no message that the model sees; \"dsh replay {id} --json\" \
             shows them as user/message, assistant/message and tool/result"
        );
    }
    session.append(Event::Omission(omission))?;
    session.sync().await?;
    Ok(writeln!(stdout(), "Later requests leave that out. Go on with: dsh resume {id}")?)
}
