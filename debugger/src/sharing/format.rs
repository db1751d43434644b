//! An archive is one Zstandard stream of JSON lines: a header, the events, the blobs and an end.
//!
//! It holds no file name, and a blob has no name but a hash of the bytes that follow its line.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use dsh_events::{Json, MAX_RECORD, Member, Millis, Record, Seq, SessionEvent};
use dsh_store::{Link, Naming};
use serde::{Deserialize, Serialize};

const NAME: &str = "dsh-session";
/// Version 2 adds the blobs that are named as git names them.
const VERSION: u64 = 2;

/// This time is in the year 6429. No sum or difference of times up to it overflows.
pub const LATEST_TIME: Millis = (1 << 47) - 1;

const MOST_LINES: u64 = 5_000_000;
const MOST_EVENT_BYTES: u64 = 512 << 20;
const LARGEST_BLOB: u64 = 128 << 20;
pub const MOST_BLOB_BYTES: u64 = 4 << 30;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Event(Stored),
    /// The size of a blob that is named by BLAKE3.
    Blob(u64),
    Named(Naming, u64),
    End {},
}

#[derive(Serialize, Deserialize)]
struct Stored {
    member: Member,
    /// A subagent's first event names its parent here, and how many of the parent's events it
    /// shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link: Option<(Member, Seq)>,
    seq: Seq,
    time: Millis,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ignorable: bool,
    data: Json,
}

pub enum Item {
    Event(Member, Option<Link>, Box<SessionEvent>),
    Blob(Naming, Vec<u8>),
}

pub struct Packer<W: Write>(zstd::Encoder<'static, W>);

impl<W: Write> Packer<W> {
    pub fn new(out: W) -> Result<Self> {
        let mut packer = Self(zstd::Encoder::new(out, 3)?);
        packer.0.include_checksum(true)?;
        packer.line(&Header { format: NAME.into(), version: VERSION })?;
        Ok(packer)
    }

    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        Ok(self.0.write_all((serde_json::to_string(line)? + "\n").as_bytes())?)
    }

    pub fn event(&mut self, member: Member, link: Option<Link>, record: &[u8]) -> Result<()> {
        let Record { seq, time, kind, ignorable, payload } = Record::decode(record)?;
        let (link, data) = (link.map(|it| (it.parent, it.start)), serde_json::from_str(payload)?);
        self.line(&Line::Event(Stored {
            member,
            link,
            seq,
            time,
            kind: kind.into(),
            ignorable,
            data,
        }))
    }

    pub fn blob(&mut self, naming: Naming, content: &[u8]) -> Result<()> {
        let size = content.len() as u64;
        self.line(&if naming == Naming::Blake3 {
            Line::Blob(size)
        } else {
            Line::Named(naming, size)
        })?;
        Ok(self.0.write_all(content)?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.line(&Line::End {})?;
        Ok(self.0.finish()?.flush()?)
    }
}

/// Visits an archive's items, holding one at a time. It stops at the first that is past a limit.
pub fn unpack(path: &Path, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let most =
        Totals { lines: MOST_LINES, event_bytes: MOST_EVENT_BYTES, blob_bytes: MOST_BLOB_BYTES };
    unpack_within(path, most, &mut visit)
}

#[derive(Clone, Copy)]
struct Totals {
    lines: u64,
    event_bytes: u64,
    blob_bytes: u64,
}

fn unpack_within(
    path: &Path,
    most: Totals,
    visit: &mut dyn FnMut(Item) -> Result<()>,
) -> Result<()> {
    let mut input = BufReader::new(zstd::Decoder::new(File::open(path)?)?);
    let header =
        line(&mut input, 1024).ok().and_then(|it| serde_json::from_slice::<Header>(&it).ok());
    let header = header.filter(|header| header.format == NAME);
    let Header { version, .. } = header.context("it is not an archive from \"dsh export\"")?;
    ensure!(
        version <= VERSION,
        "it is in format {NAME} {version}, and this dsh reads up to {VERSION}; upgrade dsh"
    );
    let (mut event_bytes, mut blob_bytes) = (0, 0);
    for _ in 0..most.lines {
        let text = line(&mut input, MAX_RECORD as u64 + 1024)?;
        event_bytes += text.len() as u64;
        ensure!(
            event_bytes <= most.event_bytes,
            "its events are over the limit of {} bytes",
            most.event_bytes
        );
        let line = serde_json::from_slice(&text).context("it is damaged")?;
        let naming = if let Line::Named(naming, _) = line { naming } else { Naming::Blake3 };
        match line {
            Line::Event(Stored { member, link, seq, time, kind, ignorable, data }) => {
                let event =
                    Record { seq, time, kind: &kind, ignorable, payload: data.as_str() }.parse();
                let event = event.with_context(|| format!("event {seq} cannot be read"))?;
                ensure!((0..=LATEST_TIME).contains(&time), "event {seq} has no possible time");
                let link = link.map(|(parent, start)| Link { parent, start });
                visit(Item::Event(member, link, event.into()))?;
            }
            Line::Blob(size) | Line::Named(_, size) => {
                ensure!(
                    size <= LARGEST_BLOB,
                    "it holds a file over the limit of {LARGEST_BLOB} bytes"
                );
                blob_bytes += size;
                ensure!(
                    blob_bytes <= most.blob_bytes,
                    "its files are over the limit of {} bytes",
                    most.blob_bytes
                );
                let mut content = vec![0; size as usize];
                input.read_exact(&mut content).context("it is cut short or damaged")?;
                visit(Item::Blob(naming, content))?;
            }
            // Reading to the end is what checks the stream's checksum.
            Line::End {} => {
                ensure!(
                    input.fill_buf().context("it is damaged")?.is_empty(),
                    "data follows its end"
                );
                return Ok(());
            }
        }
    }
    bail!("it is over the limit of {} events and files", most.lines)
}

fn line(input: &mut impl BufRead, longest: u64) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(longest).read_until(b'\n', &mut line).context("it is cut short or damaged")?;
    ensure!(
        line.ends_with(b"\n"),
        "it is cut short, or has an event over the limit of {MAX_RECORD} bytes"
    );
    Ok(line)
}

/// The images that an event shows or queues.
pub fn images(event: &dsh_events::Event) -> impl Iterator<Item = &dsh_events::BlobId> {
    let queued = match event {
        dsh_events::Event::InboxSplice(splice) => &splice.inserted[..],
        _ => &[],
    };
    let messages = queued.iter().chain(event.shown_message());
    messages.flat_map(|it| it.images()).map(|image| &image.attachment_id)
}

/// The real totals take an unoptimised build most of a minute to reach.
#[test]
fn an_archive_is_refused_past_each_total() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let mut packer = Packer::new(file.as_file())?;
    (0..3).try_for_each(|_| packer.blob(Naming::Blake3, b"12345"))?;
    packer.finish()?;
    let enough = Totals { lines: 4, event_bytes: 44, blob_bytes: 15 };
    unpack_within(file.path(), enough, &mut |_| Ok(()))?;
    for (most, refusal) in [
        (Totals { lines: 3, ..enough }, "it is over the limit of 3 events and files"),
        (Totals { event_bytes: 43, ..enough }, "its events are over the limit of 43 bytes"),
        (Totals { blob_bytes: 14, ..enough }, "its files are over the limit of 14 bytes"),
    ] {
        let error = unpack_within(file.path(), most, &mut |_| Ok(())).err();
        assert_eq!(error.map(|it| it.to_string()).as_deref(), Some(refusal));
    }
    Ok(())
}
