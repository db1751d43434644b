//! Writes objects in the form of git's packs, without deltas, for `git index-pack` to take in.

use std::{
    fs::File,
    io::{BufWriter, Write},
};

use anyhow::Result;
use flate2::{Compression, write::ZlibEncoder};
use sha1::{Digest, Sha1};

use super::work::{Kind, Object};

pub(super) struct PackFile {
    file: BufWriter<File>,
    checksum: Sha1,
}

impl PackFile {
    pub fn of(count: usize) -> Result<Self> {
        let mut pack = Self { file: BufWriter::new(tempfile::tempfile()?), checksum: Sha1::new() };
        pack.write(b"PACK\0\0\0\x02")?;
        pack.write(&u32::try_from(count)?.to_be_bytes())?;
        Ok(pack)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        Ok(self.file.write_all(bytes)?)
    }

    pub fn add(&mut self, object: &Object, content: &[u8]) -> Result<()> {
        let kind: u8 = match object.kind {
            Kind::Commit => 1,
            Kind::Tree | Kind::Staged => 2,
            Kind::Blob => 3,
            Kind::Tag => 4,
        };
        // The size has four bits beside the kind, and then seven in each byte. A high bit says that more follow.
        let (mut byte, mut rest) = ((kind << 4) | (content.len() & 0xf) as u8, content.len() >> 4);
        let mut header = Vec::new();
        while rest > 0 {
            header.push(byte | 0x80);
            (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
        }
        header.push(byte);
        let mut entry = ZlibEncoder::new(header, Compression::fast());
        entry.write_all(content)?;
        self.write(&entry.finish()?)
    }

    pub fn finish(mut self) -> Result<File> {
        self.file.write_all(&self.checksum.finalize())?;
        Ok(self.file.into_inner()?)
    }
}
