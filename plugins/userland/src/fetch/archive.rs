//! Unpacks a tar archive or a git commit. Only plain files come out, and nothing of them runs.

use std::{
    fs,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

pub const MOST_ARCHIVE_BYTES: u64 = 256 << 20;

/// Whether the path stays below the folder that it is joined to.
pub fn stays_within(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

pub fn write_file(path: &Path, mut content: impl Read, runs: bool) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut options = fs::File::options();
    options.write(true).create(true).truncate(true).mode(if runs { 0o755 } else { 0o644 });
    io::copy(&mut content, &mut options.open(path)?).map(drop)
}

/// The first `skipped` folders of each path are left off.
fn unpack(archive: impl Read, skipped: usize, into: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(archive.take(MOST_ARCHIVE_BYTES));
    let each = |entry: io::Result<tar::Entry<_>>| {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        ensure!(stays_within(&path), "it has a file outside its folder, {}", path.display());
        let below: std::path::PathBuf = path.components().skip(skipped).collect();
        if entry.header().entry_type().is_file() && below.file_name().is_some() {
            let runs = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
            write_file(&into.join(below), entry, runs)?;
        }
        Ok(())
    };
    let unpacked = archive.entries()?.try_for_each(each);
    ensure!(archive.into_inner().limit() > 0, "it has more than 256 MiB of files");
    unpacked
}

pub fn unpack_package(tarball: impl Read, into: &Path) -> Result<()> {
    unpack(flate2::read::GzDecoder::new(tarball), 1, into).context("the package cannot be unpacked")
}

/// Unpacks what `reference` names, and gives the id of its commit.
pub fn unpack_commit(url: &str, reference: &str, into: &Path) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let command = |args: &[&str]| {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(folder.path()).args(["-c", "protocol.ext.allow=never"]).args(args);
        git.current_dir(folder.path());
        git
    };
    let git = |args: &[&str]| -> Result<String> {
        let ended = command(args).output().context("cannot run git")?;
        if !ended.status.success() {
            bail!("git says: {}", String::from_utf8_lossy(&ended.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&ended.stdout).trim().into())
    };
    git(&["init", "--quiet", "--bare", "--template="])?;
    git(&["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, reference])?;
    let commit = git(&["rev-parse", "FETCH_HEAD^{commit}"])?;
    // These outrank the repository's own attributes, which could name a filter or leave files out.
    let plain = "* -filter -ident -text -export-ignore -export-subst -working-tree-encoding\n";
    write_file(&folder.path().join("info/attributes"), plain.as_bytes(), false)?;
    let mut child = command(&["archive", &commit]).stdout(Stdio::piped()).spawn()?;
    let mut output = child.stdout.take().context("git has no output")?;
    let unpacked = unpack(&mut output, 0, into);
    if unpacked.is_ok() {
        io::copy(&mut output, &mut io::sink())?;
    }
    drop(output);
    let status = child.wait()?;
    unpacked?;
    ensure!(status.success(), "git could not give the files of {commit}");
    Ok(commit)
}
