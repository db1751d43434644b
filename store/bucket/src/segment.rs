//! One step of a log: who wrote it, the records that it adds, and where the blobs are that they name.

use std::io;

use bincode::config::{Config, standard};
use dsh_events::{BlobId, Member, Seq};
use dsh_records::{Append, Link};
use serde::{Deserialize, Serialize};

use crate::layout::{FORMAT, Writer};

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub number: u64,
    pub writer: Writer,
    /// Its writer has let go of the tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub releases: bool,
    /// The latest event of the log, up to and including this segment.
    pub last: Option<(Member, Seq)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// The blobs that were kept out of the bucket, such as files with secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<BlobId>,
}

/// Blobs that are compressed, and so fetched, together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    pub pack: String,
    pub offset: u64,
    pub length: u64,
    pub blobs: Vec<BlobId>,
}

pub struct Segment {
    pub header: Header,
    pub records: Vec<Append>,
}

/// The format, the header as JSON, and each record with its member, seq and link.
type Row<'a> = (u32, &'a str, Vec<(u32, u64, Option<(u32, u64)>, &'a [u8])>);

pub fn format() -> impl Config {
    standard().with_limit::<{ 1 << 32 }>()
}

pub fn compress(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(3)?;
    compressor.include_checksum(true)?;
    compressor.compress(plain)
}

impl Segment {
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let records = self.records.iter().map(|Append { member, seq, record, link }| {
            let link = link.map(|it| (it.parent.get(), it.start.get()));
            (member.get(), seq.get(), link, &record[..])
        });
        let row: Row = (FORMAT, &serde_json::to_string(&self.header)?, records.collect());
        compress(&bincode::encode_to_vec(row, format()).map_err(io::Error::other)?)
    }

    /// Reads a segment's object, or a bundle's, which is the bytes of its segments end to end.
    pub fn decode_all(object: &[u8]) -> io::Result<Vec<Self>> {
        let (plain, mut segments) = (zstd::decode_all(object)?, Vec::new());
        let mut rest = &plain[..];
        while !rest.is_empty() {
            if u32::from(rest[0]) > FORMAT {
                return Err(io::Error::other("a newer dsh wrote it; upgrade dsh"));
            }
            let ((_, header, records), used): (Row, _) =
                bincode::borrow_decode_from_slice(rest, format()).map_err(io::Error::other)?;
            let records = records.into_iter().map(|(member, seq, link, record)| Append {
                member: Member::new(member),
                seq: Seq::new(seq),
                record: record.into(),
                link: link.map(|it| Link { parent: Member::new(it.0), start: Seq::new(it.1) }),
            });
            segments
                .push(Self { header: serde_json::from_str(header)?, records: records.collect() });
            rest = &rest[used..];
        }
        Ok(segments)
    }
}

/// The numbers of the segments that were written over the head of another home's holder.
pub fn fences<'a>(headers: impl Iterator<Item = &'a Header> + Clone) -> Vec<u64> {
    let pairs = headers.clone().zip(headers.skip(1));
    let ousts = pairs.filter(|(old, new)| !old.releases && old.writer.home != new.writer.home);
    ousts.map(|(_, new)| new.number).collect()
}
