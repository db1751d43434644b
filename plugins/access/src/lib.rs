//! Keys, approvals, and questions for the user.

mod approval;
mod ask_user;
mod credentials;
mod terminal;

pub use credentials::{is_env_file, secrets, secrets_in_env_file, secrets_of};
use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![credentials::plugin(), approval::plugin(), ask_user::plugin(), terminal::plugin()]
}
