//! Writes a session's tree as an archive, as JSONL or as Markdown.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::{BufWriter, Write},
    ops::Range,
};

use anyhow::{Result, ensure};
use dsh_actors::{
    seams::{ConfiguredKey, ExportFormat, Secrets},
    secret,
};
use dsh_events::{Event, Member, ROOT, Seq, SessionEvent};
use dsh_projections::{Projection, Tone, Trajectory, TrajectoryRow, fenced, printable};
use dsh_snapshots::{Archive, Entry, Hash};
use dsh_store::{BlobStore, Reader};

use super::Home;
use crate::sharing::format::{Packer, images};

impl Home {
    /// With the configuration's `keys`, no secret is written. With `None`, all goes as it is stored.
    pub fn export(
        &self,
        session: &Reader,
        format: ExportFormat,
        keys: Option<Vec<ConfiguredKey>>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (root, mut out) = (session.relative(ROOT)?, BufWriter::new(out));
        let settings = dsh_journal::load(&self.store.tree(root.id())?, &root)?.settings;
        let workspace = settings.machine.is_none().then_some(&*settings.workspace);
        let secrets = keys.map(|keys| dsh_access::secrets_of(&self.launch, keys, workspace));
        let secrets = secrets.as_ref();
        match format {
            ExportFormat::Archive => archive(self, &root, false, secrets, &mut out)?,
            ExportFormat::ArchiveWithFiles => archive(self, &root, true, secrets, &mut out)?,
            ExportFormat::Jsonl => jsonl(&root, secrets, &mut out)?,
            ExportFormat::Markdown => markdown(&root, secrets, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

/// An event may hold what was not known to be a secret when it was recorded.
pub(crate) fn scan(
    reader: &Reader,
    range: Range<Seq>,
    secrets: Option<&Secrets>,
    mut visit: impl FnMut(SessionEvent, &[u8]) -> Result<()>,
) -> Result<()> {
    dsh_journal::scan(reader, range, |event, record| {
        let holds = |secrets: &&Secrets| {
            let text = String::from_utf8_lossy(record);
            secrets.redact_json(text.to_string()) != text
        };
        let Some(secrets) = secrets.filter(holds) else { return visit(event, record) };
        let (record, event) = event.seal(|json| secrets.redact_json(json))?;
        visit(event, &record)
    })
}

fn archive(
    Home { archive: snapshots, store, .. }: &Home,
    root: &Reader,
    files: bool,
    secrets: Option<&Secrets>,
    out: impl Write,
) -> Result<()> {
    let mut packer = Packer::new(out)?;
    let (mut blobs, mut entered, mut trees) = (HashSet::new(), HashSet::new(), Vec::new());
    let mut pinned = Vec::new();
    for (member, run) in root.runs()? {
        let (reader, link) = (root.relative(member)?, root.link(member)?);
        scan(&reader, run, secrets, |event, record| {
            for image in images(&event.event) {
                blobs.insert(BlobStore::hash(image)?);
            }
            if let (true, Event::Snapshot(snapshot)) = (files, &event.event) {
                pinned.extend(snapshot.pinned.iter().cloned());
                snapshots.mark(snapshot, &mut blobs, &mut entered)?;
                for tree in snapshot.parent.iter().chain(&snapshot.tree) {
                    trees.extend(Some(BlobStore::hash(tree)?).filter(|it| entered.contains(it)));
                }
            }
            packer.event(member, link.filter(|link| link.start == event.seq), record)
        })?;
    }
    let content = |blob: &Hash| {
        snapshots.content(blob).or_else(|_| anyhow::Ok(store.blob(&BlobStore::id(blob))?))
    };
    secrets.map(|it| check_files(snapshots, &content, &trees, &pinned, &blobs, it)).transpose()?;
    blobs.iter().try_for_each(|blob| packer.blob(blob.naming(), &content(blob)?))?;
    packer.finish()
}

/// A snapshot names its files by their content, so a secret cannot be taken out of one.
fn check_files(
    snapshots: &Archive,
    content: &dyn Fn(&Hash) -> Result<Vec<u8>>,
    trees: &[Hash],
    pinned: &[String],
    blobs: &HashSet<Hash>,
    secrets: &Secrets,
) -> Result<()> {
    let text = |blob| anyhow::Ok(String::from_utf8_lossy(&content(blob)?).into_owned());
    let (mut paths, mut before, mut holders) = (HashMap::new(), None, BTreeSet::new());
    for tree in trees {
        for change in snapshots.compare(before.replace(*tree), *tree)? {
            let Some(blob) = change.after.and_then(Entry::blob) else { continue };
            let name = change.path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(blob) = blobs.get(&blob).filter(|_| dsh_access::is_env_file(&name)) {
                secrets.extend(dsh_access::secrets_in_env_file(&text(blob)?));
            }
            if change.was_ignored(pinned) {
                holders.insert(change.name() + " (ignored at first)");
            }
            paths.insert(blob, change.name());
        }
    }
    for blob in blobs {
        let text = text(blob)?;
        if secrets.are_in(&text) || !secret::in_text(&text).is_empty() {
            holders.insert(paths.get(blob).map_or("a file", String::as_str).to_owned());
        }
    }
    ensure!(
        holders.is_empty(),
        "nothing was exported, as the snapshots hold secrets, in {}. Export the session without its \
         files, or with their secrets by \"dsh export --files --with-secrets\"",
        Vec::from_iter(holders).join(", ")
    );
    Ok(())
}

fn jsonl(root: &Reader, secrets: Option<&Secrets>, out: &mut impl Write) -> Result<()> {
    for (member, run) in root.runs()? {
        let reader = root.relative(member)?;
        scan(&reader, run, secrets, |event, _| {
            let line = serde_json::to_string(&event)?;
            Ok(writeln!(out, "{{\"session\":\"{}\",{}", reader.id(), &line[1..])?)
        })?;
    }
    Ok(())
}

fn markdown(root: &Reader, secrets: Option<&Secrets>, out: &mut impl Write) -> Result<()> {
    for member in Member::through(root.last_member()?) {
        let (reader, mut trajectory) = (root.relative(member)?, Trajectory::default());
        writeln!(
            out,
            "# {} {}\n",
            if member == ROOT { "Session" } else { "Subagent" },
            reader.id()
        )?;
        let mut write = |rows: Vec<TrajectoryRow>| {
            rows.iter().try_for_each(|row| write!(out, "{}", section(row)))
        };
        scan(&reader, reader.start()..Seq::MAX, secrets, |event, _| {
            trajectory.apply(&event);
            Ok(write(trajectory.take_rows())?)
        })?;
        write(trajectory.finish())?;
    }
    Ok(())
}

/// Nothing that a user, a model or a tool wrote can become markup, such as an image that calls home.
fn section(row: &TrajectoryRow) -> String {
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
