//! Finds the step after which a command fails, and shows each try as it is made.

use std::pin::pin;

use anyhow::Result;
use dsh_actors::{
    CancellationToken,
    seams::{BisectTry, BisectVerdict, Bisected, Library},
};
use dsh_events::SessionId;
use tokio::sync::mpsc;

use super::{FullScreen, full_screen::bar};
use crate::{
    terminal::{self, backs_out},
    text::{Lines, count, keep_last, line, marked, paragraphs, span, theme::*},
};

/// Asks for the command and runs the search. Returns `None` if the user backs out.
pub async fn bisect(
    screen: &mut FullScreen,
    library: &Library,
    id: SessionId,
) -> Result<Option<Bisected>> {
    let Some(command) = screen.read("Find the first step after which this command fails").await
    else {
        return Ok(None);
    };
    let (stop, (tell, mut told)) = (CancellationToken::new(), mpsc::unbounded_channel());
    let watch = Box::new(move |attempt| tell.send(attempt).unwrap_or_default());
    let mut search = pin!(library.bisect(id, command.clone(), watch, stop.clone()));
    let (_stop, title, mut tries) = (stop.drop_guard(), format!("Bisect: {command}"), Vec::new());
    let found = loop {
        let (width, height) = terminal::size();
        let mut lines: Lines = tries.iter().map(row).collect();
        keep_last(&mut lines, height.saturating_sub(3));
        screen.show([vec![bar(&title, "esc stops it", width)], lines].concat());
        tokio::select! {
            found = &mut search => break found?,
            Some(attempt) = told.recv() => {
                tries.pop_if(|last: &mut BisectTry| last.verdict.is_none());
                tries.push(attempt);
            }
            key = screen.key() => if key.is_some_and(|key| backs_out(&key)) {
                return Ok(None);
            }
        }
    };
    screen.page(&title, false, None, |width| verdict(&found, width)).await;
    Ok(Some(found))
}

fn row(BisectTry { seq, suspects, verdict }: &BisectTry) -> ratatui::text::Line<'static> {
    let (word, style) = match verdict {
        None => ("running", DIM),
        Some(BisectVerdict::Passes) => ("passes", GOOD),
        Some(BisectVerdict::Fails) => ("fails", BAD),
        Some(BisectVerdict::Unknown) => ("cannot tell", PLAIN),
    };
    vec![
        span(format!("{} left · event {seq}: ", count(*suspects, "snapshot")), PLAIN),
        span(word, style),
    ]
    .into()
}

fn verdict(
    Bisected { session, seq, fork_at, files, output, notes }: &Bisected,
    width: usize,
) -> Lines {
    let text = format!(
        "It first fails after event {seq} of session {session}, which changed {}.\n\
         q goes to that event. To try again from just before it, fork at event {fork_at}.",
        files.join(", ")
    );
    let mut lines = paragraphs(&text, BOLD, width);
    lines.extend(notes.iter().flat_map(|note| marked(span("! ", CAUTION), note, PLAIN, width)));
    lines.push(line("", PLAIN));
    lines.extend(marked(span("  ", DIM), output, PLAIN, width));
    lines
}
