//! The file system seam, and the tools that read, search and change files.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
