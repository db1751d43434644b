//! The pipeline that every tool call goes through.

use std::sync::Arc;

use dsh_events::{OpenCall, ToolSpec};
use serde_json::Value;

use crate::{
    BoxFuture, Session, Stopped, seam,
    tool::{Invocation, Outcome, ToolError},
};

/// A call that has been looked up and checked, but not started.
pub struct PreparedCall {
    /// Whether it may overlap with its neighbours.
    pub parallel: bool,
    /// Whether it only waits for a subagent, and so need not wait for room among them.
    pub delegates: bool,
    /// Asks the hooks, records the start and runs the tool. Dropping it stops the call.
    pub run: BoxFuture<'static, Outcome>,
}

seam! {
    /// Lists the registered tools, and runs calls to them.
    pub Tools: ToolsProvider = "tools" {
        /// Lists the tools, always in the same order.
        fn specs() -> Result<Arc<[ToolSpec]>, Stopped>;
        fn prepare(session: Session, call: OpenCall) -> Result<PreparedCall, ToolError>;
        /// The call with other arguments, checked as the model's are. It is for a `tools/pre-execute`
        /// hook that comes before the guards, which must see what will run.
        fn amend(call: Invocation, arguments: Value) -> Result<Invocation, ToolError>;
    }
}
