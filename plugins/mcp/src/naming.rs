//! The names under which the model knows a server's tools.

use dsh_actors::seams::MCP_PREFIX;
use ring::digest::{SHA256, digest};

const LONGEST: usize = 64;
const KEPT: usize = 51;

pub fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Each illegal UTF-16 unit becomes one `_`, so that names match those of DeepSeek Harness.
fn legal(text: &str) -> String {
    let unit = |unit: u16| char::from_u32(unit.into()).filter(|c| is_legal(*c)).unwrap_or('_');
    text.encode_utf16().map(unit).collect()
}

/// The name is legal for every provider, and is the same in every process.
pub fn public_name(server: &str, tool: &str) -> String {
    let whole = format!("{MCP_PREFIX}{server}__{tool}");
    let mut name = legal(&whole);
    if name != whole || name.len() > LONGEST {
        let hash = digest(&SHA256, format!("{server}\0{tool}").as_bytes());
        name.truncate(KEPT);
        name.push('_');
        name.extend(hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")));
    }
    name
}

/// How the names of all this server's tools start.
pub fn prefix_of(server: &str) -> String {
    let mut prefix = legal(&format!("{MCP_PREFIX}{server}__"));
    prefix.truncate(KEPT);
    prefix
}
