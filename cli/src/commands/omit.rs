//! `dsh omit`.

use std::io::{Write, stdout};

use anyhow::Result;
use dsh_actors::{Desk, seams::Change};
use dsh_events::{MessagePart, Omission, Seq, SessionId};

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
        shell.drive(move |desk| omit(desk, id.clone(), omission.clone())).map(|()| 0)
    }
}

async fn omit(desk: Desk, id: SessionId, omission: Omission) -> Result<()> {
    let session = desk.take(id.clone()).await?;
    desk.change(&session, Change::Omit(omission)).await?;
    Ok(writeln!(stdout(), "Later requests leave that out. Go on with: dsh resume {id}")?)
}
