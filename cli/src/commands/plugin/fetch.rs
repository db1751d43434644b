//! Gets a plugin's one file from a path or a git repository. Nothing is checked out, so nothing of it runs.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_userland::{Origin, Source};

const USUAL_FILES: [&str; 2] = ["plugin.ts", "plugin.js"];

/// As git tells them apart: a colon before the first slash.
fn is_url(source: &str) -> bool {
    source.split('/').next().is_some_and(|start| start.contains(':'))
}

pub fn absolute(source: String, cwd: &Path) -> String {
    match is_url(&source) {
        true => source,
        false => cwd.join(source).components().as_path().display().to_string().replace("/./", "/"),
    }
}

/// Without the password or token that a URL may hold.
pub fn describe(origin: &Origin) -> String {
    let Some(source) = &origin.source else { return "a creator session".into() };
    let hidden = source.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    });
    let commit = origin.commit.as_ref().map(|commit| format!(" at {commit:.12}"));
    hidden.unwrap_or_else(|| source.clone()) + &commit.unwrap_or_default()
}

/// Sets the origin's commit, if it is a repository.
pub fn fetch(origin: &mut Origin) -> Result<Source> {
    let from =
        origin.source.clone().context("an agent wrote it, so there is nowhere to fetch it from")?;
    let file = origin.file.clone();
    let files = file.as_deref().map_or(USUAL_FILES.into(), |file| vec![file]);
    let missing = format!("it has no {}; name the plugin's file with --file", files.join(" or "));
    let source = if is_url(&from) {
        origin.commit = None;
        let fetched = from_git(&from, origin.reference.as_deref().unwrap_or("HEAD"), &files);
        let found = fetched.and_then(|found| found.context(missing));
        let (source, commit) =
            found.with_context(|| format!("cannot get a plugin from {}", describe(origin)))?;
        origin.commit = Some(commit);
        source
    } else {
        ensure!(origin.reference.is_none(), "--ref needs a git URL, such as file://{from}");
        let path = Path::new(&from);
        let inside = || files.iter().map(|file| path.join(file)).find(|file| file.exists());
        match path.is_dir() {
            true => Source::read(&inside().with_context(|| format!("{from}: {missing}"))?)?,
            false => Source::read(path)?,
        }
    };
    ensure!(Source::is_named(source.file.as_ref()), "{} is not a .ts or .js file", source.file);
    Ok(source)
}

fn from_git(url: &str, reference: &str, files: &[&str]) -> Result<Option<(Source, String)>> {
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
    for file in files {
        let object = format!("{commit}:{}", file.trim_start_matches("./"));
        if git(&["cat-file", "-t", &object]).is_ok_and(|kind| kind == "blob") {
            let mut child =
                command(&["cat-file", "blob", &object]).stdout(Stdio::piped()).spawn()?;
            let blob = child.stdout.take().context("git has no output")?;
            let source = Source::from_reader(file.to_string(), blob);
            child.wait()?;
            return Ok(Some((source.with_context(|| file.to_string())?, commit)));
        }
    }
    Ok(None)
}
