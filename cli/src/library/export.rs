//! Writes a session's tree as an archive, as JSONL or as Markdown.

use std::{
    collections::HashSet,
    io::{BufWriter, Write},
};

use anyhow::Result;
use dsh_actors::seams::ExportFormat;
use dsh_events::{Event, ROOT, Seq};
use dsh_projections::{Projection, Row, Tone, Trajectory, fenced, printable};
use dsh_snapshots::Archive;
use dsh_store::{BlobStore, Reader};

use super::Home;
use crate::sharing::format::{Packer, images};

impl Home {
    pub fn export(
        &self,
        session: &Reader,
        format: ExportFormat,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (root, mut out) = (session.relative(ROOT)?, BufWriter::new(out));
        match format {
            ExportFormat::Archive => archive(&self.archive, &root, false, &mut out)?,
            ExportFormat::ArchiveWithFiles => archive(&self.archive, &root, true, &mut out)?,
            ExportFormat::Jsonl => jsonl(&root, &mut out)?,
            ExportFormat::Markdown => markdown(&root, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

fn archive(snapshots: &Archive, root: &Reader, files: bool, out: impl Write) -> Result<()> {
    let mut packer = Packer::new(out)?;
    let (mut blobs, mut entered) = (HashSet::new(), HashSet::new());
    for (member, run) in root.runs()? {
        let (reader, link) = (root.relative(member)?, root.link(member)?);
        dsh_journal::scan(&reader, run, |event, record| {
            for image in images(&event.event) {
                blobs.insert(BlobStore::hash(image)?);
            }
            if let (true, Event::Snapshot(snapshot)) = (files, &event.event) {
                snapshots.mark(snapshot, &mut blobs, &mut entered)?;
            }
            packer.event(member, link.filter(|link| link.start == event.seq), record)
        })?;
    }
    blobs.iter().try_for_each(|blob| packer.blob(&snapshots.content(blob)?))?;
    packer.finish()
}

fn jsonl(root: &Reader, out: &mut impl Write) -> Result<()> {
    for (member, run) in root.runs()? {
        let reader = root.relative(member)?;
        dsh_journal::scan(&reader, run, |event, _| {
            let line = serde_json::to_string(&event)?;
            Ok(writeln!(out, "{{\"session\":\"{}\",{}", reader.id(), &line[1..])?)
        })?;
    }
    Ok(())
}

fn markdown(root: &Reader, out: &mut impl Write) -> Result<()> {
    for member in ROOT..=root.last_member()? {
        let (reader, mut trajectory) = (root.relative(member)?, Trajectory::default());
        writeln!(
            out,
            "# {} {}\n",
            if member == ROOT { "Session" } else { "Subagent" },
            reader.id()
        )?;
        let mut write =
            |rows: Vec<Row>| rows.iter().try_for_each(|row| write!(out, "{}", section(row)));
        dsh_journal::scan(&reader, reader.start()..Seq::MAX, |event, _| {
            trajectory.apply(&event);
            Ok(write(trajectory.take_rows())?)
        })?;
        write(trajectory.finish())?;
    }
    Ok(())
}

/// Nothing that a user, a model or a tool wrote can become markup, such as an image that calls home.
fn section(row: &Row) -> String {
    let plain = |text: &str| -> String {
        let escape = |c: char| match c {
            '\n' => " ".into(),
            c if "\\`*_[]<>&!#|~".contains(c) => format!("\\{c}"),
            c => c.to_string(),
        };
        printable(text).chars().map(escape).collect()
    };
    let (label, detail, body) = (plain(&row.label), plain(&row.detail), printable(&row.body));
    let mut text = match row.tone {
        Tone::Turn => format!("## {label} {detail}\n\n"),
        Tone::Quiet => return format!("*{label}* {detail}\n\n"),
        _ => format!("**{label}** {detail}\n\n"),
    };
    if !body.is_empty() {
        text += &fenced(if row.tone == Tone::Diff { "diff" } else { "" }, &body);
        text += "\n\n";
    }
    text
}
