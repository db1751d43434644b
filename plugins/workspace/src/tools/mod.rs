//! The file tools. They reach files only through the `fs` seam.

mod access;
mod change;
mod directory;
mod edit;
mod editor;
mod image;
mod listing;
mod patch;
mod read;
mod search;
mod write;

pub use access::{Files, compute};
pub use directory::WorkingDirectory;
pub use edit::Edit;
pub use editor::Editor;
pub use image::ReadImage;
pub use patch::ApplyPatch;
pub use read::{Read, ReadLimits};
pub use search::{Glob, Grep};
pub use write::Write;
