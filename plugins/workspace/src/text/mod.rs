//! A file's bytes as text, and changes to that text as bytes. No I/O.

mod document;
mod encoding;
mod excerpt;
mod nearest;
mod notebook;
mod patch;
mod replace;
#[cfg(test)]
mod tests;

pub use document::Document;
pub use encoding::*;
pub use excerpt::{CUT_MARGIN, LINE_LIMIT, cut, diff};
pub use notebook::Notebook;
pub use patch::{Action, FilePatch, Hunk, differing, parse_patch, patched};
pub use replace::Replacement;
