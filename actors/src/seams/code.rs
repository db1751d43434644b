//! Running JavaScript that nobody has vouched for. It reaches nothing but the caller.

use std::collections::BTreeMap;

use dsh_events::{Millis, NoteKind, ToolCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{BoxFuture, seam, tool::ToolError};

seam! {
    /// Runs scripts within limits on time, memory and output.
    pub CodeRuntime: CodeRuntimeProvider = "code-runtime" {
        fn start(program: Program) -> Result<Box<dyn Script>, ToolError>;
        /// Starts a script that lives as long as it is wanted. Its source is a module, whose exports
        /// go to the global `main` that the prelude gives, and its clock is the real one. The limits
        /// on time and output are for each stretch between a reply and the next [`Said::Waiting`].
        fn host(program: Program) -> Result<Box<dyn Script>, ToolError>;
    }
}

/// The same program, given the same replies in the same order, says the same things.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// What errors call it.
    pub name: String,
    /// The body of an async function, or a module for [`CodeRuntime::host`].
    pub source: String,
    /// Whether it may hold types, which are erased.
    pub typescript: bool,
    /// A function `(host, input) => globals`. The host has `call(name, args)`, which gives a
    /// promise, `tell(name, args)`, `note(kind, ...values)`, `print(...values)`, `explain(error)`
    /// and `fail(message)`.
    pub prelude: String,
    pub input: Value,
    /// The seed of `Math.random`.
    pub seed: String,
    /// What its clock shows until the first reply.
    pub time: Millis,
    /// What a hosted module can import.
    #[serde(default)]
    pub imports: Imports,
}

/// Other files, found beforehand, since a script can open none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imports {
    /// Their texts, by names that start with `./`. An extension says what kind each is.
    pub files: BTreeMap<String, String>,
    /// For each file, the file that each of its specifiers means. The program's own is `""`.
    pub links: BTreeMap<String, BTreeMap<String, String>>,
}

/// Dropping it stops the script.
pub trait Script: Send {
    /// Fails if the script has passed a limit. After [`Said::Waiting`], reply before asking again.
    fn next(&mut self) -> BoxFuture<'_, Result<Said, ToolError>>;

    fn reply(&mut self, reply: HostReply) -> BoxFuture<'_, Result<(), ToolError>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Said {
    Call(HostCall),
    Note(NoteKind, String),
    Print(String),
    /// It can do no more until one of its calls has a reply.
    Waiting,
    /// It has returned this, and no call is open.
    Returned(Value),
    Failed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostCall {
    /// Calls are numbered from 1, in their order. A `tell` has the number 0, and takes no reply.
    pub number: u32,
    pub name: String,
    pub args: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostReply {
    pub number: u32,
    /// What the script's clock shows from now on.
    pub time: Millis,
    pub value: Value,
    /// With a code, the call throws an error whose message is the value.
    pub code: Option<ToolCode>,
}
