//! `session_search`.

use dsh_actors::{
    seams::{Journal, JournalSearch, SessionHits},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Seq};
use dsh_projections::{Hit, Query};
use schemars::JsonSchema;
use serde::Deserialize;

const MOST_HITS: usize = 30;
const MOST_HITS_PER_SESSION: usize = 15;
const MOST_SESSIONS: usize = 200;

pub struct SessionSearch(pub Journal);

/// Search all that was said and done in this session, compacted parts included, then in this workspace's other sessions. Newest first.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Words or "phrases" that must all occur
    query: String,
    session_ids: Option<Vec<String>>,
    /// Skip later events
    event_seq_to: Option<Seq>,
}

impl Tool for SessionSearch {
    type Args = Args;
    const NAME: &str = "session_search";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let search = JournalSearch {
            query: Query::parse(&args.query).map_err(ToolError::invalid_arguments)?,
            through: args.event_seq_to.unwrap_or(Seq::MAX),
            most: MOST_HITS,
            most_per_session: MOST_HITS_PER_SESSION,
            most_sessions: MOST_SESSIONS,
            with_subagents: false,
        };
        let ids = args.session_ids.into_iter().flatten().map(Into::into).collect();
        let found = self.0.search(call.session.clone(), ids, search).await?;
        let mut lines = Vec::new();
        for SessionHits { session, title, hits, more, error, .. } in found {
            lines.push(match session == *call.session.id() {
                true => format!("This session ({session}):"),
                false => format!("Session {session}, {title:?}:"),
            });
            let line = |Hit { seq, speaker, excerpt, .. }: &Hit| {
                format!("event {seq}, {speaker}: {excerpt}")
            };
            lines.extend(hits.iter().map(line));
            if let Some(oldest) = hits.last().filter(|_| more > 0) {
                lines.push(format!("{more} more with event_seq_to={}", oldest.seq - 1));
            }
            lines.extend(error.map(|error| format!("The rest cannot be read: {error}")));
        }
        if lines.is_empty() {
            lines.push("No matches. Every word must occur in one message, so try fewer.".into());
        }
        Ok(Output::text(lines.join("\n")))
    }
}
