//! `dsh export`.

use std::{
    collections::HashSet,
    io::{BufWriter, Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_events::{Event, ROOT, Seq};
use dsh_projections::{Projection, Row, Tone, Trajectory, printable};
use dsh_store::{BlobStore, Reader};

use crate::{
    args::Usage,
    sharing::format::{Packer, images},
    shell::Shell,
};

#[derive(clap::Args)]
pub struct Export {
    /// The session; its subagents come with it [default: this folder's newest]
    session: Option<String>,
    /// A new file, or "-" for stdout [default: ID.dsh for an archive, else stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the file's extension, else archive]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Add the snapshots of the workspace to an archive. They may hold secrets
    #[arg(long)]
    files: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Archive,
    Jsonl,
    #[value(alias = "md")]
    Markdown,
}

impl Export {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let root = shell.session(self.session.as_deref())?.read()?.relative(ROOT)?;
        let format = self.format.unwrap_or(
            match self.output.as_deref().and_then(|it| it.extension()?.to_str()) {
                Some("jsonl") => Format::Jsonl,
                Some("md") => Format::Markdown,
                _ => Format::Archive,
            },
        );
        ensure!(
            !self.files || format == Format::Archive,
            Usage("only an archive can hold --files".into())
        );
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            match format {
                Format::Archive => archive(shell, &root, self.files, &mut out)?,
                Format::Jsonl => jsonl(&root, &mut out)?,
                Format::Markdown => markdown(&root, &mut out)?,
            }
            anyhow::Ok(out.flush()?)
        };
        let named = || (format == Format::Archive).then(|| format!("{}.dsh", root.id()).into());
        let Some(path) = self.output.clone().or_else(named).filter(|it| it != Path::new("-"))
        else {
            return write(&mut stdout().lock()).map(|()| 0);
        };
        let (whole, shown) = (shell.launch.cwd.join(&path), path.display());
        ensure!(!whole.exists(), "{shown} exists; remove it, or name another file with --output");
        let draft = tempfile::NamedTempFile::new_in(whole.parent().unwrap_or(&whole));
        let mut draft = draft.with_context(|| format!("cannot write {shown}"))?;
        write(&mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&whole).with_context(|| format!("cannot write {shown}"))?;
        writeln!(stdout(), "{shown}")?;
        Ok(0)
    }
}

fn archive(shell: &Shell, root: &Reader, files: bool, out: impl Write) -> Result<()> {
    let (mut packer, snapshots) = (Packer::new(out)?, shell.archive()?);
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
        let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let (fence, kind) =
            ("`".repeat(longest.max(2) + 1), if row.tone == Tone::Diff { "diff" } else { "" });
        text += &format!("{fence}{kind}\n{}\n{fence}\n\n", body.trim_end_matches('\n'));
    }
    text
}
