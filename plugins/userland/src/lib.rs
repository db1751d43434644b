//! Plugins written in JavaScript or TypeScript, by people or by the agent.
//!
//! Each runs in a confined process of its own. What its `setup` offers becomes ordinary entries of
//! the extension points, and all that its handlers ask for is checked against what it declared.

mod bundle;
mod creator;
mod fetch;
mod installed;
mod instance;
mod link;
mod manifest;
mod offered;
mod offers;
mod pack;
mod permissions;
mod row;
mod standing;
mod status;
mod visit;

use dsh_actors::Plugin;
pub use fetch::{Fetched, entry_of};
pub use installed::{Installed, Origin, Pin, not_installed};
pub use instance::FLAG;
pub use manifest::{DECLARATIONS, Manifest, Source, check_name};
pub use offered::Offered;
pub use offers::machine::carry;
pub use permissions::Permissions;
pub use row::PROJECT_FOLDER;
pub use status::RowState;
pub use visit::Rerun;

pub fn plugins() -> Vec<Plugin> {
    vec![status::plugin(), creator::plugin()]
}
