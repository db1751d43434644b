//! The pages behind a row: all of it, its event, its step's request and its step's diffs.

use anyhow::{Result, ensure};
use dsh_actors::seams::SentRequest;
use dsh_events::Event;
use dsh_projections::{bytes, message_text, speaker};
use ratatui::text::Line;
use serde_json::Value;

use super::{FullScreen, rows::Rows, view};
use crate::text::{Lines, diff, line, paragraphs, theme::*};

const MOST_FILES: usize = 200;

/// Puts each part under its heading.
fn sections(parts: impl Iterator<Item = (String, Lines)>) -> Lines {
    let parts = parts.map(|(heading, lines)| [vec![line(heading, CHOSEN)], lines].concat());
    parts.collect::<Vec<_>>().join(&Line::default())
}

pub async fn row(screen: &mut FullScreen, rows: &Rows) -> Result<()> {
    let row = rows.whole().await?;
    screen
        .page(&format!("Event {}: {}", row.seq, row.label), false, None, |width| {
            view::body(&row, width)
        })
        .await;
    Ok(())
}

pub async fn event(screen: &mut FullScreen, rows: &Rows) -> Result<()> {
    let seq = rows.current()?.row.seq;
    let json = serde_json::to_string_pretty(&rows.stored.events(seq..seq + 1).await?.first())?;
    screen
        .page(&format!("Event {seq}, as it is recorded"), false, None, |width| {
            paragraphs(&json, PLAIN, width)
        })
        .await;
    Ok(())
}

/// With `as_sent`, it shows the JSON that the provider got instead of the messages.
pub async fn request(screen: &mut FullScreen, rows: &Rows, as_sent: bool) -> Result<()> {
    let seq = rows.current()?.row.seq;
    let SentRequest { seq, request, body } =
        rows.stored.with(move |stored| stored.request(seq)).await?;
    if as_sent {
        let body = body?;
        let json = serde_json::to_string_pretty(&serde_json::from_str::<Value>(&body)?)?;
        let title = format!("The body sent at event {seq}, {}, indented", bytes(body.len()));
        screen.page(&title, false, None, |width| paragraphs(&json, PLAIN, width)).await;
        return Ok(());
    }
    let header = request.preamble.header();
    let tools: Vec<_> = header.tools.iter().map(|tool| tool.name.as_str()).collect();
    let mut parts = vec![
        ("system".to_owned(), request.preamble.system().to_string()),
        (format!("{} tools", tools.len()), tools.join(", ")),
    ];
    parts.extend(request.history.iter().map(|entry| {
        (format!("{} · event {}", speaker(&entry.message), entry.seq), message_text(&entry.message))
    }));
    let title = format!(
        "The request at event {seq}, to {}/{}",
        header.config.provider, header.config.model
    );
    let lines = |width| {
        sections(
            parts.iter().map(|(heading, text)| (heading.clone(), paragraphs(text, PLAIN, width))),
        )
    };
    screen.page(&title, true, None, lines).await;
    Ok(())
}

pub async fn diffs(screen: &mut FullScreen, rows: &Rows) -> Result<()> {
    let events = rows.stored.events(rows.step_events()).await?;
    let read =
        rows.stored.with(move |stored| {
            let (mut seen, mut reported) = (Vec::new(), Vec::new());
            for event in events {
                match event.event {
                    Event::Snapshot(snapshot) if !snapshot.changes.is_empty() => {
                        let files = stored.diffs(&snapshot, MOST_FILES)?.into_iter();
                        seen.extend(files.map(|it| {
                            (format!("{}, {} {}", it.path, it.kind, snapshot.by), it.patch)
                        }));
                    }
                    Event::ToolResult(result) => reported
                        .extend(result.meta.file.map(|file| file.path).zip(result.meta.diff)),
                    _ => {}
                }
            }
            // Snapshots see what commands changed too, but they may be off.
            Ok(if seen.is_empty() { reported } else { seen })
        });
    let files = read.await?;
    ensure!(!files.is_empty(), "No file changed in this step");
    let lines =
        |width| sections(files.iter().map(|(path, hunks)| (path.clone(), diff(hunks, width))));
    screen.page("What changed in this step", false, None, lines).await;
    Ok(())
}
