//! Models over HTTP: three protocols, with each provider as a row of data.

mod catalog;
mod decode;
mod encode;
mod failure;
mod provider;
mod recovery;
mod router;
mod wire;

use dsh_actors::Plugin;

pub use catalog::Effort;
pub use decode::Decoder;
pub use encode::request_body;
pub use wire::Api;

pub fn plugins() -> Vec<Plugin> {
    vec![router::plugin(), provider::deepseek(), provider::others(), recovery::plugin()]
}
