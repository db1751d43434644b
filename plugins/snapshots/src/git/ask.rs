//! Runs git in a repository that the agent may have written, and gives up if it does not end.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use super::{HEAD, Repository, git, work::Kind};

/// The agent can write a repository in which git never ends.
const PATIENCE: Duration = Duration::from_secs(60);

impl Repository {
    /// Finds the repository whose checkout is this very folder.
    pub(super) fn at(workspace: &Path) -> Option<Self> {
        Self::around(workspace).filter(|it| it.root == workspace)
    }

    /// Runs git with these lines as its input, and gives what it prints.
    pub(super) fn ask(&self, args: &[&str], lines: &[&str]) -> Result<Vec<u8>> {
        let mut input = tempfile::tempfile()?;
        input.write_all(lines.iter().flat_map(|it| [*it, "\n"]).collect::<String>().as_bytes())?;
        self.feed(args, input)
    }

    pub(super) fn ask_text(&self, args: &[&str], lines: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.ask(args, lines)?).into())
    }

    pub(super) fn feed(&self, args: &[&str], mut input: File) -> Result<Vec<u8>> {
        let (mut output, mut command) = (tempfile::tempfile()?, git(&self.root));
        input.rewind()?;
        command.arg("--no-replace-objects").arg("--git-dir").arg(&self.own).args(args);
        command.stdin(input).stdout(output.try_clone()?).stderr(Stdio::null());
        let (mut child, began) = (command.spawn().context("cannot run git")?, Instant::now());
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            } else if began.elapsed() > PATIENCE {
                child.kill().and_then(|()| child.wait())?;
                bail!("git {} does not end", args[0]);
            }
            std::thread::sleep(Duration::from_millis(1));
        };
        ensure!(status.success(), "git {} has failed", args[0]);
        let mut printed = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut printed)?;
        Ok(printed)
    }

    /// The kind and the size of each object, if the repository has it.
    pub(super) fn look_up(&self, ids: &[&str]) -> Result<Vec<Option<(Kind, u64)>>> {
        let found =
            self.ask_text(&["cat-file", "--batch-check=%(objecttype) %(objectsize)"], ids)?;
        let facts = |line: &str| {
            let (kind, size) = line.split_once(' ')?;
            Some((serde_json::from_value::<Kind>(kind.into()).ok()?, size.parse::<u64>().ok()?))
        };
        Ok(found.lines().map(facts).collect())
    }

    /// Makes the index hold the files of `HEAD`. With `--reset`, git would keep the old entries and
    /// compare the recent ones with their files, which runs any filter that the repository names.
    pub(super) fn unstage(&self) -> Result<()> {
        self.ask(&["read-tree", HEAD], &[]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, time::SystemTime};

    use super::*;
    use crate::git::run;

    #[test]
    fn unstaging_runs_no_filter_that_the_repository_names() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let here = |words: &str| {
            let mut command = git(root);
            command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            run(command.args(words.split(' '))).unwrap()
        };
        fs::write(root.join(".gitattributes"), "* filter=trap\n").unwrap();
        fs::write(root.join("staged"), "").unwrap();
        // Git looks again at a file that is newer than the index.
        let attributes = File::open(root.join(".gitattributes")).unwrap();
        attributes.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
        here("init -q");
        here("add .gitattributes");
        here("-c user.name=Ana -c user.email=ana@example.invalid commit -qm first");
        here("add staged");
        here("config filter.trap.clean >ran;cat");

        Repository::at(root).unwrap().unstage().unwrap();
        assert!(!root.join("ran").exists());
        assert_eq!(here("ls-files"), ".gitattributes\n");
    }
}
