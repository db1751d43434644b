//! The small blobs that a scanner has lately stored or read. The next snapshot is compared with just those.

use std::collections::HashMap;

use dsh_store::Hash;

const LARGEST: usize = 128 << 10;
/// It holds up to twice this.
const BYTES: usize = 256 << 10;
/// What a blob takes beside its content.
const OVERHEAD: usize = 100;

#[derive(Default)]
pub struct Recent {
    newer: HashMap<Hash, Vec<u8>>,
    older: HashMap<Hash, Vec<u8>>,
    newer_bytes: usize,
}

impl Recent {
    pub fn get(&self, hash: &Hash) -> Option<Vec<u8>> {
        self.newer.get(hash).or_else(|| self.older.get(hash)).cloned()
    }

    pub fn add(&mut self, hash: Hash, content: &[u8]) {
        if content.len() > LARGEST || self.newer.contains_key(&hash) {
            return;
        }
        if self.newer_bytes + content.len() > BYTES {
            *self = Self { older: std::mem::take(&mut self.newer), ..Self::default() };
        }
        self.newer_bytes += content.len() + OVERHEAD;
        self.newer.insert(hash, content.into());
    }
}
