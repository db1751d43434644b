//! The pipeline that every tool call goes through.

use std::sync::Arc;

use dsh_events::{OpenCall, ToolSpec};

use crate::{
    BoxFuture, Session, Stopped, seam,
    tool::{Outcome, ToolError},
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
        /// In a stable order.
        fn specs() -> Result<Arc<[ToolSpec]>, Stopped>;
        fn prepare(session: Session, call: OpenCall) -> Result<PreparedCall, ToolError>;
    }
}
