//! Reads the refs of a repository that keeps them in git's "reftable" format, and not in a file each.
//!
//! A list names tables, the oldest first. Each has blocks of refs, then compressed blocks of their logs.
//! No command of git reads them from a snapshot, or without heeding the repository's settings.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dsh_store::high_first;
use flate2::bufread::ZlibDecoder;
use rustix::fs::CWD;

use crate::beneath::read_bytes;

pub const FOLDER: &str = "reftable";
/// It is replaced whenever a ref changes.
pub const LIST: &str = "reftable/tables.list";
/// What the file `HEAD` holds in such a repository.
pub const NO_HEAD: &str = "ref: refs/heads/.invalid";

const DAMAGED: &str = "a table of git's refs is damaged";

/// One repository's or one linked worktree's tables, taken together.
#[derive(Default)]
pub struct Tables {
    /// Each target is a commit or `ref: NAME`, as it would be in a file.
    pub refs: BTreeMap<String, String>,
    /// By their keys, in which the newest comes first.
    stashes: BTreeMap<Vec<u8>, String>,
}

impl Tables {
    /// `file` gives the content at a path in the `.git` folder.
    pub fn read(file: impl Fn(PathBuf) -> Result<Vec<u8>>) -> Result<Self> {
        let mut tables = Self::default();
        for name in str::from_utf8(&file(LIST.into())?)?.lines() {
            ensure!(!name.contains('/'), DAMAGED);
            tables.add(&file(Path::new(FOLDER).join(name))?).context(DAMAGED)?;
        }
        ensure!(tables.refs.contains_key(super::HEAD), DAMAGED);
        Ok(tables)
    }

    /// Gives `None` if the folder has no tables, and empty ones if they are damaged.
    pub fn on_disk(folder: &Path) -> Option<Self> {
        let read =
            || Self::read(|path| Ok(read_bytes(CWD, &folder.join(path)))).unwrap_or_default();
        folder.join(LIST).exists().then(read)
    }

    /// As the file `logs/refs/stash` would have it.
    pub fn stash_log(&self) -> String {
        self.stashes.values().rev().map(String::as_str).collect()
    }

    fn add(&mut self, table: &[u8]) -> Option<()> {
        let (header, id_bytes) = match (table.get(..5)?, table.get(24..28)?) {
            (b"REFT\x01", _) => (24, 20),
            (b"REFT\x02", hash) => (28, if hash == b"s256" { 32 } else { 20 }),
            _ => return None,
        };
        // The footer repeats the header, and then says where five parts start. The logs are the fourth.
        let (body, footer) = table.split_at_checked(table.len().checked_sub(header + 44)?)?;
        let logs = u64::from_be_bytes(*footer[header + 24..].first_chunk()?) as usize;
        // The first block's length counts the table's header too.
        let block = |at: usize, kind: u8| {
            let start = at.max(header);
            let &[found, a, b, c] = body.get(start..)?.first_chunk()?;
            let length = (u32::from_be_bytes([0, a, b, c]) as usize).checked_sub(start - at + 4)?;
            (found == kind).then(|| (&body[start + 4..], length))
        };
        let mut at = 0;
        while let Some((rest, length)) = block(at, b'r') {
            let (records, rest) = rest.split_at_checked(length)?;
            each_record(records, |name, kind, input| self.add_ref(name, kind, input, id_bytes))?;
            at = body.len() - rest.len() + rest.iter().take_while(|byte| **byte == 0).count();
        }
        at = logs;
        while let Some((mut rest, length)) = block(at, b'g') {
            let mut records = Vec::new();
            ZlibDecoder::new(&mut rest).take(length as u64 + 1).read_to_end(&mut records).ok()?;
            each_record(&records, |key, kind, input| self.add_log(key, kind, input, id_bytes))?;
            at = body.len() - rest.len();
        }
        Some(())
    }

    fn add_ref(&mut self, name: &[u8], kind: u8, input: &mut &[u8], id_bytes: usize) -> Option<()> {
        let (name, _update) = (String::from_utf8_lossy(name).into_owned(), number(input)?);
        match kind {
            0 => self.refs.remove(&name),
            // A tag has a second id, of what it points to.
            1 | 2 => {
                let ids = input.split_off(..id_bytes * usize::from(kind))?;
                self.refs.insert(name, hex(&ids[..id_bytes]))
            }
            3 => self.refs.insert(name, format!("ref: {}", text(input)?)),
            _ => return None,
        };
        Some(())
    }

    fn add_log(&mut self, key: &[u8], kind: u8, input: &mut &[u8], id_bytes: usize) -> Option<()> {
        self.stashes.remove(key);
        if kind != 0 {
            let (old, new) = (input.split_off(..id_bytes)?, input.split_off(..id_bytes)?);
            let (name, email, time) = (text(input)?, text(input)?, number(input)?);
            let zone = i16::from_be_bytes(*input.split_off(..2)?.first_chunk()?);
            let message = text(input)?;
            // An entry without a commit only says that the log exists.
            if key.starts_with(b"refs/stash\0") && new.iter().any(|byte| *byte != 0) {
                let (old, new, message) = (hex(old), hex(new), message.trim_end());
                let line = format!("{old} {new} {name} <{email}> {time} {zone:+05}\t{message}\n");
                self.stashes.insert(key.into(), line);
            }
        }
        Some(())
    }
}

/// A repository's config, made to say that its refs are in tables, or that they are not.
pub fn fit_config(config: &[u8], in_tables: bool) -> Vec<u8> {
    let is_format =
        |line: &&[u8]| line.trim_ascii().to_ascii_lowercase().starts_with(b"refstorage");
    let others = config.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_format(line));
    let format =
        b"\n[core]\n\trepositoryformatversion = 1\n[extensions]\n\trefStorage = reftable\n";
    others.chain(in_tables.then_some(&format[..])).flatten().copied().collect()
}

/// `value` gets each record's key and kind, and has to read the rest of it.
fn each_record(
    block: &[u8],
    mut value: impl FnMut(&[u8], u8, &mut &[u8]) -> Option<()>,
) -> Option<()> {
    // A block ends with the places from which it can be searched, and their count.
    let (block, places) = block.split_last_chunk()?;
    let mut input =
        &block[..block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*places)))?];
    let mut key = Vec::new();
    while !input.is_empty() {
        let (shared, own) = (number(&mut input)?, number(&mut input)?);
        key.truncate(shared);
        key.extend(input.split_off(..own >> 3)?);
        value(&key, own as u8 & 7, &mut input)?;
    }
    Some(())
}

fn number(input: &mut &[u8]) -> Option<usize> {
    high_first(input).ok()?.try_into().ok()
}

fn text(input: &mut &[u8]) -> Option<String> {
    let length = number(input)?;
    Some(String::from_utf8_lossy(input.split_off(..length)?).into())
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    /// Enough refs and stashes for many blocks, in several tables, with some of each deleted.
    const HISTORY: &str = "
        git init -q --ref-format=reftable --object-format=$0 -b main . && git commit -qm one --allow-empty
        seq -f 'create refs/heads/topic/number-%g HEAD' 900 | git update-ref --stdin
        git tag -am note v1 && git branch -qD topic/number-7 && git symbolic-ref refs/alias refs/heads/main
        echo > a && git add a && stash=$(git stash create)
        for n in $(seq 40); do git stash store -m \"$n $(seq -s, $n 200)\" $(git commit-tree -m $n $stash^{tree} -p HEAD -p $stash^2); done
        git stash drop -q 'stash@{3}'";

    fn shell(folder: &Path, script: &str, argument: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .current_dir(folder)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("EMAIL", "a@example.invalid");
        shell.envs([("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A")]);
        let output = shell.args(["-ec", script, argument]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn it_reads_what_git_lists_and_survives_any_damage() {
        let list = "git for-each-ref --include-root-refs \
            --format='%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)'";
        for hash in ["sha1", "sha256"] {
            let folder = tempfile::tempdir().unwrap();
            let (work, store) = (folder.path(), folder.path().join(".git"));
            for step in [HISTORY, "git pack-refs"] {
                shell(work, step, hash);
                let tables = Tables::on_disk(&store).unwrap();
                let refs = tables.refs.iter().map(|(name, target)| format!("{name} {target}\n"));
                assert_eq!(refs.collect::<String>(), shell(work, list, ""));
                let stashes = crate::git::Stash::all_in(&tables.stash_log());
                let told =
                    stashes.iter().rev().map(|it| format!("{} {}\n", it.commit, it.message()));
                assert_eq!(
                    told.collect::<String>(),
                    shell(work, "git stash list --format='%H %gs'", "")
                );
                assert_eq!(stashes.len(), 39);
            }
            let name = fs::read_to_string(store.join(LIST)).unwrap();
            let table = fs::read(store.join(FOLDER).join(name.trim())).unwrap();
            let mut random = fastrand::Rng::with_seed(1);
            let survivors = (0..100).filter_map(|round| {
                let mut damaged = table.clone();
                (0..20).for_each(|_| damaged[random.usize(..table.len())] = random.u8(..));
                damaged.truncate(if round % 2 == 0 { table.len() } else { round });
                Tables::default().add(&damaged)
            });
            assert!(survivors.count() < 50);
        }
    }
}
