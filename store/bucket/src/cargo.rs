//! Gathers the blobs that a segment's records name into packs, which go to the bucket before it.

use std::{collections::HashSet, io, mem::take};

use bytes::Bytes;
use dsh_events::BlobId;
use dsh_records::Append;

use crate::{
    Result,
    hold::Hold,
    layout,
    objects::Condition,
    segment::{Block, Header, compress, format},
};

const BLOCK_BYTES: usize = 1 << 20;
const PACK_BYTES: usize = 16 << 20;

/// Knows what records mean, which a store does not.
pub trait Packer: Send {
    /// Gives `cargo` each blob that the records name and that it lacks.
    fn pack(&mut self, records: &[Append], cargo: &mut Cargo) -> Result<()>;
    /// The first of a tree's records that holds what is by now known to be a secret.
    fn find_secret<'a>(&mut self, records: &'a [Append]) -> Option<&'a Append>;
}

/// The kinds of blob. Each has blocks of its own, so that two snapshots can be compared without their files.
#[derive(Clone, Copy)]
pub enum Part {
    Listing,
    Content,
}

/// The blobs of a block that is being filled, and their size.
type OpenBlock = (Vec<(BlobId, Vec<u8>)>, usize);

pub struct Cargo<'a> {
    hold: &'a Hold,
    /// The blobs that the log has or withholds.
    shipped: &'a mut HashSet<BlobId>,
    header: &'a mut Header,
    /// The block that is being filled for each [`Part`].
    open: [OpenBlock; 2],
    pack: (String, Vec<u8>),
}

impl<'a> Cargo<'a> {
    pub(crate) fn new(
        hold: &'a Hold,
        shipped: &'a mut HashSet<BlobId>,
        header: &'a mut Header,
    ) -> Self {
        Self {
            hold,
            shipped,
            header,
            open: Default::default(),
            pack: (layout::random_name(), Vec::new()),
        }
    }

    /// Whether the log has or withholds the blob. If so, it has all that the blob names too.
    pub fn has(&self, blob: &BlobId) -> bool {
        self.shipped.contains(blob)
    }

    /// As [`Self::has`], for a blob that an event names. If another log has it, as a fork's parent
    /// does, it is copied within the bucket.
    pub fn has_or_copies(&mut self, blob: &BlobId) -> Result<bool> {
        let Hold { site, log, .. } = self.hold;
        let may_copy = !self.has(blob) && self.hold.attendant.get().is_none();
        if let Some((source, headers)) = may_copy.then(|| site.catalogue.source_of(blob)).flatten()
        {
            let mut packs = HashSet::new();
            for header in headers {
                for block in &header.blocks {
                    if block.blobs.iter().filter(|it| self.shipped.insert((*it).clone())).count()
                        > 0
                    {
                        packs.insert(block.pack.clone());
                        self.header.blocks.push(block.clone());
                    }
                }
                header.withheld.iter().for_each(|it| self.withhold(it.clone()));
            }
            let pair = |pack: &String| (layout::pack(&source, pack), layout::pack(log, pack));
            let pairs: Vec<_> = packs.iter().map(pair).collect();
            self.hold.persist(|| site.objects.copy_all(&pairs))?;
        }
        Ok(self.has(blob))
    }

    /// Whether the text has one of the secrets that the running session knows.
    pub fn holds_secret(&self, text: &str) -> bool {
        self.hold.attendant.get().is_some_and(|it| (it.holds_secret)(text))
    }

    /// Tells the user, if a session is running.
    pub fn warn(&self, problem: String) {
        self.hold.attendant.get().inspect(|it| (it.warn)(problem));
    }

    pub fn withhold(&mut self, blob: BlobId) {
        if self.shipped.insert(blob.clone()) {
            self.header.withheld.push(blob);
        }
    }

    pub fn add(&mut self, part: Part, blob: BlobId, content: Vec<u8>) -> Result<()> {
        self.shipped.insert(blob.clone());
        let (blobs, bytes) = &mut self.open[part as usize];
        *bytes += content.len();
        blobs.push((blob, content));
        if *bytes > BLOCK_BYTES {
            self.close_block(part)?;
        }
        if self.pack.1.len() > PACK_BYTES { self.send_pack() } else { Ok(()) }
    }

    fn close_block(&mut self, part: Part) -> Result<()> {
        let (blobs, contents): (Vec<_>, Vec<_>) =
            take(&mut self.open[part as usize]).0.into_iter().unzip();
        if !blobs.is_empty() {
            let plain = bincode::encode_to_vec(contents, format()).map_err(io::Error::other);
            let block = plain.and_then(|it| compress(&it));
            let block = block.map_err(|error| self.hold.site.objects.unfit(error.to_string()))?;
            let (name, pack) = &mut self.pack;
            let (offset, length) = (pack.len() as u64, block.len() as u64);
            self.header.blocks.push(Block { pack: name.clone(), offset, length, blobs });
            pack.extend(block);
        }
        Ok(())
    }

    fn send_pack(&mut self) -> Result<()> {
        let (name, pack) = std::mem::replace(&mut self.pack, (layout::random_name(), Vec::new()));
        let (key, pack) = (layout::pack(&self.hold.log, &name), Bytes::from(pack));
        let send = || self.hold.site.objects.put(&key, pack.clone(), Condition::None).map(drop);
        if pack.is_empty() { Ok(()) } else { self.hold.persist(send) }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.close_block(Part::Listing)?;
        self.close_block(Part::Content)?;
        self.send_pack()
    }
}
