//! Reads objects out of one of git's packs, by its index of version 2.
//!
//! Nothing is mapped into memory: the files are shared with a repository, where a command could cut them short.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use flate2::bufread::ZlibDecoder;

use crate::hash::ObjectId;

const SIGNATURE: &[u8; 8] = b"\xfftOc\0\0\0\x02";
const IDS_START: u64 = 8 + 256 * 4;
/// A smaller index is held in memory, so that many small packs take no descriptors.
const HELD_BYTES: u64 = 256 << 10;
/// A search reads this many ids at once, when it has come down to so few.
const IDS_AT_ONCE: usize = 128;
/// Git makes no longer chain of deltas.
const LONGEST_CHAIN: usize = 4096;
/// No file of a snapshot is larger.
const LARGEST: u64 = u32::MAX as u64;

enum Source {
    Memory(Vec<u8>),
    Disk(File),
}

pub struct GitPack {
    index: Source,
    /// For each first byte, how many ids start with it or with a lower one.
    counts: Vec<u32>,
    content: PathBuf,
}

fn damaged() -> io::Error {
    io::Error::other("one of git's objects is damaged")
}

impl GitPack {
    pub fn open(index: &Path) -> io::Result<Self> {
        let (file, content) = (File::open(index)?, index.with_extension("pack"));
        let source = match file.metadata()?.len() <= HELD_BYTES {
            true => Source::Memory(std::fs::read(index)?),
            false => Source::Disk(file),
        };
        let mut pack = Self { index: source, counts: Vec::new(), content };
        let header = pack.bytes::<{ IDS_START as usize }>(0)?;
        let counts = header.strip_prefix(SIGNATURE).ok_or_else(damaged)?.as_chunks().0;
        pack.counts = counts.iter().map(|count| u32::from_be_bytes(*count)).collect();
        pack.check_pair()?;
        Ok(pack)
    }

    /// The index repeats the checksum that ends its pack, so a pack that was cut short shows.
    fn check_pair(&self) -> io::Result<()> {
        let end = match &self.index {
            Source::Memory(bytes) => bytes.len() as u64,
            Source::Disk(file) => file.metadata()?.len(),
        };
        let (mut content, mut checksum) = (File::open(&self.content)?, [0; 20]);
        content.seek(SeekFrom::End(-20))?;
        content.read_exact(&mut checksum)?;
        if checksum == self.bytes(end.saturating_sub(40))? { Ok(()) } else { Err(damaged()) }
    }

    pub fn count(&self) -> u64 {
        self.counts[255].into()
    }

    fn fill(&self, buffer: &mut [u8], at: u64) -> io::Result<()> {
        match &self.index {
            Source::Memory(bytes) => bytes.get(at as usize..).unwrap_or(&[]).read_exact(buffer),
            Source::Disk(file) => file.read_exact_at(buffer, at),
        }
    }

    fn bytes<const N: usize>(&self, at: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, at).map(|()| bytes)
    }

    /// The object's place among the index's ids.
    pub fn find(&self, id: &ObjectId) -> Option<u64> {
        let first = usize::from(id[0]);
        let mut low = u64::from(first.checked_sub(1).map_or(0, |lower| self.counts[lower]));
        let mut high = u64::from(self.counts[first]);
        while high.checked_sub(low)? > IDS_AT_ONCE as u64 {
            let middle = low.midpoint(high);
            match self.bytes::<20>(IDS_START + middle * 20).ok()? <= *id {
                true => low = middle,
                false => high = middle,
            }
        }
        let mut ids = [[0; 20]; IDS_AT_ONCE];
        let ids = &mut ids[..(high - low) as usize];
        self.fill(ids.as_flattened_mut(), IDS_START + low * 20).ok()?;
        Some(low + ids.binary_search(id).ok()? as u64)
    }

    fn offset(&self, id: &ObjectId) -> io::Result<u64> {
        let (place, offsets) = (self.find(id).ok_or_else(damaged)?, IDS_START + self.count() * 24);
        let short = u32::from_be_bytes(self.bytes(offsets + place * 4)?);
        // With its top bit set, it is a place in the table of offsets past 2 GiB.
        match short.checked_sub(1 << 31) {
            None => Ok(short.into()),
            Some(long) => {
                let at = offsets + self.count() * 4 + u64::from(long) * 8;
                self.bytes(at).map(u64::from_be_bytes)
            }
        }
    }

    pub fn read(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        let mut input = BufReader::new(File::open(&self.content)?);
        let (mut offset, mut deltas) = (self.offset(id)?, Vec::<Vec<u8>>::new());
        while deltas.len() < LONGEST_CHAIN {
            input.seek(SeekFrom::Start(offset))?;
            let first = byte(&mut input)?;
            let rest = if first < 0x80 { 0 } else { low_first(&mut input)? };
            let size = u64::from(first & 0xf) | rest << 4;
            let base = match first >> 4 & 7 {
                6 => Some(offset.checked_sub(high_first(&mut input)?).ok_or_else(damaged)?),
                7 => {
                    let mut base = ObjectId::default();
                    input.read_exact(&mut base)?;
                    Some(self.offset(&base)?)
                }
                _ => None,
            };
            let mut data = Vec::new();
            ZlibDecoder::new(&mut input).take(size.min(LARGEST)).read_to_end(&mut data)?;
            match base {
                Some(base) => offset = base,
                None => return deltas.iter().rev().try_fold(data, |base, it| apply(&base, it)),
            }
            deltas.push(data);
        }
        Err(damaged())
    }
}

/// A delta is a list of pieces to copy from its base, and of bytes to put between them.
fn apply(base: &[u8], mut delta: &[u8]) -> io::Result<Vec<u8>> {
    low_first(&mut delta)?;
    let (size, mut made) = (low_first(&mut delta)?.min(LARGEST), Vec::new());
    while !delta.is_empty() && made.len() as u64 <= size {
        let order = byte(&mut delta)?;
        let piece = if order < 0x80 {
            delta.split_off(..usize::from(order))
        } else {
            // Each of the order's bits says whether one byte of the start or the length follows.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| order >> bit & 1 == 1) {
                fields[bit] = byte(&mut delta)?;
            }
            let fields = u64::from_le_bytes(fields);
            let (start, length) = (fields as u32 as usize, (fields >> 32) as usize);
            base.get(start..start + if length == 0 { 0x10000 } else { length })
        };
        made.extend_from_slice(piece.ok_or_else(damaged)?);
    }
    Ok(made)
}

fn byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

/// A number in groups of seven bits, the lowest first.
fn low_first(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..56).step_by(7) {
        let group = byte(input)?;
        value |= u64::from(group & 0x7f) << shift;
        if group < 0x80 {
            return Ok(value);
        }
    }
    Err(damaged())
}

/// Git's other kind of number, which its index uses too: the highest group first, and each
/// further group adds one.
pub fn high_first(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let group = byte(input)?;
        value |= u64::from(group & 0x7f);
        if group < 0x80 {
            return Ok(value);
        }
        value = (value + 1) << 7;
    }
    Err(damaged())
}
