//! The `read` tool.

use std::{fmt::Write, num::NonZeroUsize, time::Duration};

use dsh_actors::{
    seams::LineWindow,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, FileVersion};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{Access, seen},
};
use crate::text::{CUT_MARGIN, LINE_LIMIT, cut};

pub struct Read {
    pub files: Files,
    pub limits: ReadLimits,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReadLimits {
    /// The most lines that one `read` returns; 2000 unless set.
    read_max_lines: Option<NonZeroUsize>,
    /// The most bytes that one `read` returns; 51200 unless set.
    read_max_bytes: Option<NonZeroUsize>,
}

/// Read a text file as numbered lines. The "N: " prefixes are not in the file.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    /// First line, from 1
    offset: Option<u64>,
    /// How many lines
    limit: Option<usize>,
}

impl Tool for Read {
    type Args = Args;
    const NAME: &str = "read";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let most = self.limits.read_max_lines.map_or(2000, NonZeroUsize::get);
        let bytes = self.limits.read_max_bytes.map_or(51_200, NonZeroUsize::get);
        let count = args.limit.filter(|limit| (1..most).contains(limit)).unwrap_or(most);
        let access = self.files.access(call, &args.file_path).await?;
        access.numbered_lines(args.offset.unwrap_or(1).max(1), count, bytes).await
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(40))
    }
}

impl Access<'_> {
    pub async fn numbered_lines(&self, first: u64, count: usize, bytes: usize) -> Outcome {
        let line_bytes = LINE_LIMIT + CUT_MARGIN;
        // The margins are not shown, so more is fetched than can be.
        let fetched = bytes.saturating_mul(line_bytes / LINE_LIMIT + 1);
        let window = LineWindow { first, count, bytes: fetched, line_bytes };
        let page = self.fs.read_lines(self.policy.clone(), self.path.clone(), window).await?;
        let (mut text, mut last) = (String::new(), first - 1);
        let mut whole = Vec::new();
        for line in &page.lines {
            let (end, is_whole) = (text.len(), line.len() <= LINE_LIMIT);
            let line = cut(line, LINE_LIMIT, self.call.session.secrets());
            writeln!(text, "{}: {line}", last + 1).ok();
            if text.len() > bytes && end > 0 {
                text.truncate(end);
                break;
            }
            last += 1;
            whole.push(is_whole);
        }
        match page.total {
            Some(0) => text += "(The file is empty.)",
            Some(total) if total < first => {
                let message = format!("there is no line {first}; the file ends at line {total}");
                return Err(ToolError::invalid_arguments(message));
            }
            Some(total) if total == last => _ = text.pop(),
            total => {
                let of = total.map(|total| format!(" of {total}")).unwrap_or_default();
                write!(text, "(Lines {first}-{last}{of}. The rest starts at {}.)", last + 1).ok();
            }
        }
        let mut output = Output::text(text);
        let unseen = FileVersion::unseen_by(first, &whole, page.total);
        output.meta.file = seen(&page.path, page.version, unseen);
        Ok(output)
    }
}
