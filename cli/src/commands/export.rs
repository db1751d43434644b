//! `dsh export`.

use std::{
    io::{BufWriter, Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::{ConfiguredKey, ExportFormat};
use dsh_debugger::{Home, datasets::ImageFolder};
use dsh_events::ROOT;
use dsh_profiles::profile::secrets;
use dsh_projections::count;

use crate::{args::Misuse, scoring, shell::Shell, warn};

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
    /// With --format messages: the runs of every folder
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// With --format messages: all runs that have this tag; it can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = scoring::tag, conflicts_with = "session")]
    tag: Vec<(String, String)>,
    /// With --format messages: all runs that have at least this score
    #[arg(long, value_name = "SCORE", value_parser = scoring::score, conflicts_with = "session")]
    min_score: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Archive,
    Jsonl,
    #[value(alias = "md")]
    Markdown,
    /// Harbor's trajectory format
    Atif,
    /// What the model saw, in OpenAI's chat form, a line for each context
    Messages,
}

impl Export {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        let format = self.format.unwrap_or(
            match self.output.as_deref().and_then(|it| it.extension()?.to_str()) {
                Some("jsonl") => Format::Jsonl,
                Some("md") => Format::Markdown,
                _ => Format::Archive,
            },
        );
        ensure!(
            !self.files || format == Format::Archive,
            Misuse("only an archive can hold --files".into())
        );
        let is_many = self.all || !self.tag.is_empty() || self.min_score.is_some();
        ensure!(
            !is_many || format == Format::Messages,
            Misuse("only --format messages takes --all, --tag and --min-score, as the others hold one run".into())
        );
        let root = match is_many {
            true => None,
            false => Some(shell.session(self.session.as_deref())?.read()?.relative(ROOT)?),
        };
        let home = shell.home()?;
        let keys =
            (!self.with_secrets).then_some(secrets::configured(&shell.compose("headless")?.rows));
        let named = || {
            Some(format!("{}.dsh", root.as_ref()?.id()).into())
                .filter(|_| format == Format::Archive)
        };
        let path = self.output.clone().or_else(named).filter(|it| it != Path::new("-"));
        let write = |out: &mut dyn Write| {
            let Some(root) = &root else { return self.write_many(&home, keys, out) };
            let wanted = match format {
                Format::Archive if self.files => ExportFormat::ArchiveWithFiles,
                Format::Archive => ExportFormat::Archive,
                Format::Jsonl => ExportFormat::Jsonl,
                Format::Markdown => ExportFormat::Markdown,
                Format::Atif => {
                    return home.dataset(root, keys)?.atif(&images(shell, path.as_deref()), out);
                }
                Format::Messages => return home.dataset(root, keys)?.messages(out).map(drop),
            };
            home.export(root, wanted, keys, out)
        };
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            write(&mut out)?;
            anyhow::Ok(out.flush()?)
        };
        let Some(path) = &path else { return write(&mut stdout().lock()).map(|()| 0) };
        let (whole, shown) = (shell.launch.cwd.join(path), path.display());
        ensure!(!whole.exists(), "{shown} exists; remove it, or name another file with --output");
        let draft = tempfile::NamedTempFile::new_in(whole.parent().unwrap_or(&whole));
        let mut draft = draft.with_context(|| format!("cannot write {shown}"))?;
        write(&mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&whole).with_context(|| format!("cannot write {shown}"))?;
        writeln!(stdout(), "{shown}")?;
        Ok(0)
    }

    /// Writes the oldest run first. A damaged run is left out, so that it does not keep the others
    /// from being written.
    fn write_many(
        &self,
        home: &Home,
        keys: Option<Vec<ConfiguredKey>>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (mut runs, mut examples) = (0, 0);
        for run in dsh_journal::list(&home.store, None)?.iter().rev() {
            if !run.tally.has(&self.tag) || run.tally.score < self.min_score {
                continue;
            }
            let mut lines = Vec::new();
            let mut read = || {
                home.dataset(&home.store.tree(&run.id)?.read()?, keys.clone())?.messages(&mut lines)
            };
            match read() {
                Ok(count) => (runs, examples) = (runs + usize::from(count > 0), examples + count),
                Err(error) => {
                    warn(&format!("session {} is left out: {error:#}", run.id));
                    continue;
                }
            }
            out.write_all(&lines)?;
        }
        ensure!(examples > 0, "no run with those tags and that score has an answer from a model");
        warn(&format!("{} from {}", count(examples, "example"), count(runs, "run")));
        Ok(())
    }
}

/// Images go beside the file, so that the two move together. If the output is stdout, they go into
/// the home and are named by their whole paths.
fn images(shell: &Shell, output: Option<&Path>) -> ImageFolder {
    match output.map(|file| shell.launch.cwd.join(file).with_extension("images")) {
        Some(path) => ImageFolder { named: path.file_name().unwrap_or_default().into(), path },
        None => {
            let path = shell.launch.home.join("exported-images");
            ImageFolder { named: path.clone(), path }
        }
    }
}
