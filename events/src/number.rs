//! The two numbers on every event: its place in its session, and its session's place in the tree.

use std::{
    borrow::Cow,
    fmt,
    num::ParseIntError,
    ops::{Add, AddAssign, Range, Sub},
    str::FromStr,
};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// Each is stored, shown and described in schemas as the bare number.
macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($number:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
        #[serde(transparent)]
        pub struct $name($number);

        impl $name {
            pub const MAX: Self = Self(<$number>::MAX);

            pub const fn new(number: $number) -> Self {
                Self(number)
            }

            pub const fn get(self) -> $number {
                self.0
            }

            /// The one at `index` in a list of all of them.
            pub fn at(index: usize) -> Self {
                index.try_into().map_or(Self::MAX, Self)
            }

            /// Where it is in a list of all of them.
            pub fn index(self) -> usize {
                self.0.try_into().unwrap_or(usize::MAX)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, ParseIntError> {
                text.parse().map(Self)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                <$number>::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$number>::json_schema(generator)
            }
        }
    )*};
}

numbers! {
    /// An event's place in its session, from 0 and without gaps. Adding a count of events gives
    /// another place, and the difference between two places is a count.
    Seq(u64);
    /// A session's number within its tree: the root, then its subagents in the order they were made.
    /// Events name sessions of their own tree this way, so they stay true in a fork of the tree.
    Member(u32);
}

pub const ROOT: Member = Member(0);

/// A count of nothing is left out of an event.
pub(crate) fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

impl Member {
    /// The root, and every subagent up to `last`.
    pub fn through(last: Self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..=last.0).map(Self)
    }

    /// Every subagent up to `last`, without the root.
    pub fn subagents_through(last: Self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (1..=last.0).map(Self)
    }
}

impl Seq {
    pub const FIRST: Self = Self(0);
    pub const ALL: Range<Self> = Self::FIRST..Self::MAX;

    pub fn each(range: Range<Self>) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (range.start.0..range.end.0).map(Self)
    }

    /// Cuts a range into parts of at most `size` events.
    pub fn pages(range: Range<Self>, size: u64) -> impl Iterator<Item = Range<Self>> {
        let page = move |from: Self| {
            (from < range.end).then(|| from..range.end.min(from.saturating_add(size)))
        };
        std::iter::successors(page(range.start), move |last| page(last.end))
    }

    /// The place before this one, which the first does not have.
    pub fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }

    pub fn saturating_add(self, count: u64) -> Self {
        Self(self.0.saturating_add(count))
    }

    pub fn saturating_sub(self, count: u64) -> Self {
        Self(self.0.saturating_sub(count))
    }

    /// How many events lie from `earlier` up to this place: none, if it is not earlier.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u64> for Seq {
    type Output = Self;

    fn add(self, count: u64) -> Self {
        Self(self.0 + count)
    }
}

impl AddAssign<u64> for Seq {
    fn add_assign(&mut self, count: u64) {
        self.0 += count;
    }
}

impl Sub<u64> for Seq {
    type Output = Self;

    fn sub(self, count: u64) -> Self {
        Self(self.0 - count)
    }
}

impl Sub for Seq {
    type Output = u64;

    fn sub(self, earlier: Self) -> u64 {
        self.0 - earlier.0
    }
}
