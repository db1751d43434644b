//! The archive that `dsh export` writes and `dsh import` reads, and how far one is trusted.

pub mod format;
pub mod import;
pub mod trust;
