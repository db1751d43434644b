//! Leaves out the one tool whose schema a server refuses, which would otherwise fail every request.

use anyhow::Result;
use dsh_actors::{Scope, Session, tool::ToolEntry};
use dsh_events::{Failure, RequestHeader, SessionId, ToolSpec};
use parking_lot::Mutex;

/// What comes before a tool's place in a complaint, the most exact first.
const PLACES: [&str; 3] = ["function_declarations[", "tools[", "tools."];

/// Each tool is kept with the provider that refused it, and the session in which it did. A tool
/// whose schema changes gets a new try.
#[derive(Default)]
pub struct RefusedTools(Mutex<Vec<(String, ToolSpec, SessionId)>>);

impl RefusedTools {
    /// Whether the failure names a tool, which later requests then do without.
    pub fn note(&self, scope: &Scope, session: &Session, failure: &Failure) -> Result<bool> {
        let header = session.read(|state| state.preamble.header().clone());
        // A server that refuses one of our own would refuse them all, one by one.
        let is_own = |tool: &ToolSpec| {
            scope.registered::<ToolEntry>().iter().any(|it| it.spec == *tool && it.body.is_typed())
        };
        let Some(tool) = named(&failure.message, &header.tools).filter(|tool| !is_own(tool)) else {
            return Ok(false);
        };
        let refused = (header.config.provider.clone(), tool.clone(), session.id().clone());
        if self.0.lock().contains(&refused) {
            return Ok(false);
        }
        session.notify(format!("the tool {} is left out: {failure}", tool.name))?;
        self.0.lock().push(refused);
        Ok(true)
    }

    pub fn leave_out(&self, mut header: RequestHeader) -> RequestHeader {
        for (_, refused, _) in self.0.lock().iter().filter(|it| it.0 == header.config.provider) {
            header.tools = header.tools.iter().filter(|tool| *tool != refused).cloned().collect();
        }
        header
    }
}

fn named<'a>(said: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    let place = |lead: &&str| said.split_once(lead)?.1.split([']', '.', ':']).next()?.parse().ok();
    let quoted = || {
        let words: Vec<_> = said.split(['\'', '"', '`']).collect();
        tools.iter().find(|tool| said.contains("schema") && words.contains(&&*tool.name))
    };
    PLACES.iter().find_map(place).map_or_else(quoted, |place: usize| tools.get(place))
}
