//! A log on disk: a header line and a line for each event, plain or in Zstandard frames.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_events::{Json, MAX_RECORD, Millis, Seq};
use regex::{Captures, Regex};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::earlier::{Upgrade, events_in};
use crate::warn;

const VERSION: u64 = 4;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const LONGEST_HEADER: u64 = 1 << 16;
/// A session's log and those of its subagents may take this much together, unpacked.
pub const MOST_BYTES: usize = 1 << 30;
/// A session's own folder lies this many levels below a home.
const DEEPEST: usize = 3;

pub struct Log {
    pub path: PathBuf,
    pub header: Header,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub id: String,
    pub created_at: Millis,
    pub cwd: Option<PathBuf>,
    /// A subagent and a fork both name their parent here.
    pub parent_session: Option<String>,
    origin: Option<String>,
    version: u64,
    seed_length: Option<Seq>,
}

impl Header {
    /// The session that this is a subagent of.
    pub fn parent(&self) -> Option<&str> {
        self.parent_session.as_deref().filter(|_| self.origin.as_deref() == Some("subagent"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(alias = "seq0")]
    pub seq: Seq,
    #[serde(alias = "time0")]
    pub time: Millis,
    pub data: Json,
    /// How it changes what the model sees, if it does.
    pub surface_op: Option<Value>,
}

/// The current log of each session at or under `path`, in order of path.
pub fn find(path: &Path) -> Result<Vec<PathBuf>> {
    match path.is_dir() {
        true => find_within(path, DEEPEST),
        false => Ok(vec![path.into()]),
    }
}

fn find_within(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut entries: Vec<_> =
        entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort();
    let generations = entries.iter().filter_map(|file| Some((generation(file)?, file)));
    let mut found = Vec::from_iter(generations.max().map(|(_, file)| file.clone()));
    for inner in entries.iter().filter(|entry| depth > 0 && entry.is_dir()) {
        found.extend(find_within(inner, depth - 1)?);
    }
    Ok(found)
}

/// Returns the N of `session[.vN].jsonl[.zstd]`.
fn generation(file: &Path) -> Option<u32> {
    let name = file.file_name()?.to_str().filter(|_| file.is_file())?;
    let name = name.strip_suffix(".zstd").unwrap_or(name);
    match name.strip_prefix("session")?.strip_suffix(".jsonl")? {
        "" => Some(0),
        version => version.strip_prefix(".v")?.parse().ok(),
    }
}

pub fn has_header(path: &Path) -> bool {
    path.is_file() && start(path).is_ok()
}

/// Reads the header, and returns it with a reader of the lines that follow.
fn start(path: &Path) -> Result<(Value, Box<dyn BufRead>)> {
    let mut file = BufReader::new(File::open(path)?);
    let mut lines: Box<dyn BufRead> = match file.fill_buf()?.starts_with(&ZSTD_MAGIC) {
        true => Box::new(BufReader::new(zstd::Decoder::with_buffer(file)?)),
        false => Box::new(file),
    };
    let mut first = String::new();
    let read = (&mut lines).take(LONGEST_HEADER).read_line(&mut first);
    let header = read.ok().and_then(|_| parse::<Value>(first.trim_start_matches('\u{feff}')).ok());
    let header = header.filter(|it| it["type"] == "session" && it["version"].is_u64());
    Ok((header.context("it does not start with the header of a session's log")?, lines))
}

/// JavaScript writes half of a character as an escape, which no Rust string can hold.
fn parse<T: DeserializeOwned>(line: &str) -> Result<T> {
    if !line.contains("\\ud") {
        return Ok(serde_json::from_str(line)?);
    }
    static ESCAPES: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)"));
    let escapes = ESCAPES.as_ref().map_err(Clone::clone)?;
    let mend = |found: &Captures| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    Ok(serde_json::from_str(&escapes.replace_all(line, mend))?)
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let (header, _) = start(path)?;
        let version = &header["version"];
        ensure!(
            version.as_u64() <= Some(VERSION),
            "it is a version {version} log, and this dsh imports only up to version {VERSION}, which \
             release 0.2 of the original writes; open it with the release that made it"
        );
        let header = Header::deserialize(header).context("its header is damaged")?;
        Ok(Self { path: path.into(), header })
    }

    /// The home that it is in, if it has not been moved.
    pub fn home(&self) -> &Path {
        self.path.ancestors().nth(DEEPEST + 1).unwrap_or(&self.path)
    }

    /// Reads the log's events. What a crash tore off the end is left out; damage before a turn's
    /// end is an error. Its size is taken from `room`.
    pub fn lines(&self, room: &mut usize) -> Result<Vec<Line>> {
        let (mut rest, mut lines, mut damage) = (start(&self.path)?.1, Vec::new(), None);
        let Header { version, seed_length, .. } = self.header;
        let (mut upgrade, mut sound) = ((version < VERSION).then(|| Upgrade::new(seed_length)), 0);
        loop {
            let mut raw = Vec::new();
            match (&mut rest).take(MAX_RECORD as u64).read_until(b'\n', &mut raw) {
                Ok(0) => break,
                Ok(MAX_RECORD) => bail!("a line is over the limit of {} MiB", MAX_RECORD >> 20),
                Ok(read) if read <= *room => *room -= read,
                Ok(_) => bail!("it is over the limit of {} MiB", MOST_BYTES >> 20),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    damage.get_or_insert(anyhow!("it is cut off"));
                    break;
                }
                Err(error) => bail!("it is damaged after {sound} events: {error}"),
            }
            let text = String::from_utf8_lossy(raw.trim_ascii());
            match (parse::<Line>(&text), &damage) {
                _ if text.is_empty() => {}
                (Ok(line), None) if line.seq == Seq::new(sound) => {
                    let line = Line { time: line.time.max(0), ..line };
                    sound += events_in(&line)?;
                    match &mut upgrade {
                        Some(upgrade) => upgrade.take(line, &mut lines)?,
                        None => lines.push(line),
                    }
                }
                (Ok(line), _) => {
                    let why = damage.get_or_insert(anyhow!("an event is missing"));
                    ensure!(line.kind != "turn/end", "it is damaged after {sound} events: {why}");
                }
                (Err(error), _) => drop(damage.get_or_insert(error)),
            }
        }
        if let Some(why) = damage {
            let path = self.path.display();
            warn(&format!("{path} is read up to its first {sound} events: {why}"));
        }
        Ok(lines)
    }
}
