//! Reads and extends one log.
//!
//! No segment is deleted while its run exists: a frozen holder could write it again, and so believe
//! that it still held the tree. Bundles only repeat segments, and any may be missing.

use std::ops::Range;

use bytes::Bytes;
use dsh_records::StoreError;

use crate::{
    Result, layout,
    objects::{Condition, Objects},
    segment::{Segment, compress},
};

/// A bundle holds this many segments, or this many bundles of the next smaller size.
const FAN: u64 = 16;
const LARGEST_BUNDLE: u64 = FAN * FAN * FAN;

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub objects: &'a Objects,
    pub name: &'a str,
}

/// The fewest objects that hold these segments, each as its first and its count.
fn cover(range: Range<u64>, largest: u64) -> Vec<(u64, u64)> {
    let (mut first, mut parts) = (range.start, Vec::new());
    while first < range.end {
        let mut count = largest;
        while !first.is_multiple_of(count) || first + count > range.end {
            count /= FAN;
        }
        parts.push((first, count));
        first += count;
    }
    parts
}

impl Log<'_> {
    fn damaged(&self, number: u64, why: impl std::fmt::Display) -> StoreError {
        self.objects.unfit(format!("{} cannot be read: {why}", layout::segment(self.name, number)))
    }

    /// How many segments there are, given that there are `known` at least.
    pub fn length(&self, known: u64) -> Result<u64> {
        let after = known.checked_sub(1).map(|last| layout::segment(self.name, last));
        let later = self.objects.list(&layout::segments(self.name), after.as_deref())?;
        let numbers = later.iter().filter_map(|it| layout::number_in(&it.key));
        Ok(numbers.map(|number| number + 1).fold(known, u64::max))
    }

    /// The objects that hold these segments, in order.
    fn fetch(&self, range: Range<u64>, largest: u64) -> Result<Vec<Vec<u8>>> {
        let parts = cover(range, largest);
        let key = |&(first, count): &(u64, u64)| match count {
            1 => (layout::segment(self.name, first), None),
            _ => (layout::bundle(self.name, count, first), None),
        };
        let mut objects = Vec::new();
        for (&(first, count), found) in
            parts.iter().zip(self.objects.get_all(parts.iter().map(key))?)
        {
            match found {
                Some((object, _)) if !object.is_empty() => objects.push(object),
                _ if count > 1 => objects.extend(self.fetch(first..first + count, count / FAN)?),
                _ => {
                    return Err(self.damaged(
                        first,
                        "it is gone. If the run was being removed, \"dsh rm\" finishes that",
                    ));
                }
            }
        }
        Ok(objects)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for object in self.fetch(range.clone(), LARGEST_BUNDLE)? {
            let next = range.start + segments.len() as u64;
            segments.extend(Segment::decode_all(&object).map_err(|it| self.damaged(next, it))?);
        }
        match segments.iter().map(|it| it.header.number).eq(range.clone()) {
            true => Ok(segments),
            false => Err(self.damaged(range.start, "the segments from there on are out of order")),
        }
    }

    /// Fails with [`StoreError::Fenced`] if another has written a segment with this number. It is safe to repeat.
    pub fn append(&self, number: u64, object: &Bytes) -> Result<()> {
        let key = layout::segment(self.name, number);
        if self.objects.put(&key, object.clone(), Condition::Absent)?.is_some() {
            return Ok(());
        }
        // An earlier try may have landed, though its answer did not.
        match self.objects.get(&key)? {
            Some((found, _)) if found == *object => Ok(()),
            _ => Err(StoreError::Fenced),
        }
    }

    /// Whether a log of this length has just filled a bundle.
    pub fn fills_bundle(length: u64) -> bool {
        length.is_multiple_of(FAN)
    }

    /// Writes the bundles that end where a log of this length does.
    pub fn bundle(&self, length: u64) -> Result<()> {
        let mut count = FAN;
        while count <= LARGEST_BUNDLE && length.is_multiple_of(count) {
            let first = length - count;
            let parts = self.fetch(first..length, count / FAN)?.concat();
            let object = zstd::decode_all(&parts[..]).and_then(|plain| compress(&plain));
            let object = object.map_err(|error| self.damaged(first, error))?;
            self.objects.put(
                &layout::bundle(self.name, count, first),
                object.into(),
                Condition::None,
            )?;
            count *= FAN;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cover_holds_each_segment_once_in_few_objects() {
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..500 {
            let start = random.u64(..10_000);
            let range = start..start + random.u64(..20_000);
            let parts = cover(range.clone(), LARGEST_BUNDLE);
            assert!(parts.iter().flat_map(|(first, count)| *first..first + count).eq(range));
            assert!(parts.iter().all(|(first, count)| first % count == 0) && parts.len() <= 94);
        }
    }
}
