//! The `read` tool.

use std::{fmt::Write, num::NonZeroUsize, time::Duration};

use dsh_actors::{
    pdf::{PDF_BYTES, pdf_text},
    seams::{Blobs, FileKind, LineWindow},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, FileVersion, ToolCode};
use dsh_projections::nearest;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{Access, compute, seen},
};
use crate::text::{CUT_MARGIN, Document, LINE_LIMIT, Notebook, cut};

const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub struct Read {
    pub files: Files,
    pub blobs: Blobs,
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

/// Read a text file, PDF, notebook or folder as numbered lines. The "N: " prefixes are not in the file.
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
        let part = Part { first: args.offset.unwrap_or(1).max(1), count, bytes };
        let read = match () {
            _ if access.is_a("pdf") => self.pdf(&access, part).await,
            _ if access.is_a("ipynb") => access.notebook(part).await,
            _ => access.numbered_lines(part).await,
        };
        // Asking first what the path is would cost every ordinary read a second trip.
        match read.as_ref().map_err(|error| &error.code) {
            Err(code) if *code == ToolCode::FS_NOT_REGULAR_FILE && access.is_folder().await? => {
                access.folder(part).await
            }
            Err(code)
                if *code == ToolCode::FS_NOT_TEXT && IMAGES.iter().any(|it| access.is_a(it)) =>
            {
                access.image(&self.blobs).await
            }
            Err(code) if *code == ToolCode::FS_NOT_FOUND => access.with_near_name(read).await,
            _ => read,
        }
    }

    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(40))
    }
}

impl Read {
    async fn pdf(&self, access: &Access<'_>, part: Part) -> Outcome {
        let (policy, path) = (access.policy.clone(), access.path.clone());
        let file = access.fs.read(policy, path, PDF_BYTES as u64 + 1).await?;
        let text = pdf_text(&self.files.scope, &access.call.session, &file.bytes).await?;
        Ok(Output::text(access.part_of(&text, part)?.0))
    }
}

/// Which lines to show, and in how many bytes at most.
#[derive(Clone, Copy)]
pub struct Part {
    pub first: u64,
    pub count: usize,
    pub bytes: usize,
}

/// The text for the model, and the stretches of lines that it leaves unseen.
type View = (String, Vec<(u64, u64)>);

impl Access<'_> {
    pub async fn numbered_lines(&self, part @ Part { first, count, bytes }: Part) -> Outcome {
        let line_bytes = LINE_LIMIT + CUT_MARGIN;
        // The margins are not shown, so more is fetched than can be.
        let fetched = bytes.saturating_mul(line_bytes / LINE_LIMIT + 1);
        let window = LineWindow { first, count, bytes: fetched, line_bytes };
        let page = self.fs.read_lines(self.policy.clone(), self.path.clone(), window).await?;
        let (text, unseen) = self.view(page.lines.iter().map(String::as_str), page.total, part)?;
        let mut output = Output::text(text);
        output.meta.file = seen(&page.path, page.version, unseen);
        Ok(output)
    }

    pub async fn is_folder(&self) -> Result<bool, ToolError> {
        Ok(self.fs.stat(self.policy.clone(), self.path.clone()).await?.kind == FileKind::Folder)
    }

    /// Adds to the error for a missing file the name beside it that was likely meant.
    async fn with_near_name(&self, missing: Outcome) -> Outcome {
        let Some((folder, name)) = self.path.parent().zip(self.path.file_name()) else {
            return missing;
        };
        let beside = self.fs.list(self.policy.clone(), folder.into(), 1).await.unwrap_or_default();
        let names = beside.iter().filter_map(|entry| entry.path.to_str());
        let Some(near) = nearest(&name.to_string_lossy(), names) else { return missing };
        missing.map_err(|error| {
            ToolError::new(error.code.clone(), format!("{error}. Its folder has {near}"))
        })
    }

    async fn folder(&self, part: Part) -> Outcome {
        let mut names = String::new();
        for entry in self.fs.list(self.policy.clone(), self.path.clone(), 1).await? {
            let slash = if entry.kind == FileKind::Folder { "/" } else { "" };
            writeln!(names, "{}{slash}", entry.path.display()).ok();
        }
        Ok(Output::text(match names.is_empty() {
            true => "(The folder is empty.)".into(),
            false => format!("A folder, which holds:\n{}", self.part_of(&names, part)?.0),
        }))
    }

    /// A notebook that does not parse, as after a merge with conflicts, is shown as the text that
    /// it is.
    async fn notebook(&self, part: Part) -> Outcome {
        let file = self.read_whole().await?;
        let cells =
            compute(move || Some(Notebook::parse(&Document::new(&file.bytes).text)?.view()));
        let Some(cells) = cells.await else { return self.numbered_lines(part).await };
        let (text, unseen) = self.part_of(&cells, part)?;
        let mut output = Output::text(text);
        output.meta.file = seen(&file.path, file.version, unseen);
        Ok(output)
    }

    fn part_of(&self, text: &str, part: Part) -> Result<View, ToolError> {
        let lines = text.lines().skip((part.first - 1) as usize).take(part.count);
        self.view(lines, Some(text.lines().count() as u64), part)
    }

    fn view<'l>(
        &self,
        lines: impl Iterator<Item = &'l str>,
        total: Option<u64>,
        Part { first, bytes, .. }: Part,
    ) -> Result<View, ToolError> {
        let (mut text, mut last, mut whole) = (String::new(), first - 1, Vec::new());
        for line in lines {
            let end = text.len();
            writeln!(text, "{}: {}", last + 1, cut(line, LINE_LIMIT, self.call.session.secrets()))
                .ok();
            if text.len() > bytes && end > 0 {
                text.truncate(end);
                break;
            }
            last += 1;
            whole.push(line.len() <= LINE_LIMIT);
        }
        match total {
            Some(0) => return Ok(("(The file is empty.)".into(), Vec::new())),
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
        Ok((text, FileVersion::unseen_by(first, &whole, total)))
    }
}
