//! `dsh export`.

use std::{
    io::{Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::ExportFormat;
use dsh_events::ROOT;
use dsh_profiles::profile::secrets;

use crate::{args::Usage, shell::Shell};

#[derive(clap::Args)]
pub struct Export {
    /// The session; its subagents come with it [default: this folder's newest]
    session: Option<String>,
    /// A new file, or "-" for stdout [default: ID.dsh for an archive, else stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the file's extension, else archive]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Add the snapshots of the workspace to an archive. It is refused if they hold a secret
    #[arg(long)]
    files: bool,
    /// Write everything as it is stored, with any secret that it holds
    #[arg(long)]
    with_secrets: bool,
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
        let (home, wanted) = (
            shell.home()?,
            match format {
                Format::Archive if self.files => ExportFormat::ArchiveWithFiles,
                Format::Archive => ExportFormat::Archive,
                Format::Jsonl => ExportFormat::Jsonl,
                Format::Markdown => ExportFormat::Markdown,
            },
        );
        let keys =
            (!self.with_secrets).then_some(secrets::configured(&shell.compose("headless")?.rows));
        let write = |out: &mut dyn Write| home.export(&root, wanted, keys, out);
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
