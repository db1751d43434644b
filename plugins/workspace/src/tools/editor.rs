//! The `str_replace_editor` tool: reading and changing files in the shape that some models know best.

use std::{fmt::Write, path::Path};

use dsh_actors::{
    seams::FileKind,
    tool::{Escalation, EscalationArgs, Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::Access,
    change::{Revision, Target},
    read::Part,
};
use crate::text::{Document, Replacement};

const VIEW_BYTES: usize = 16_000;
const UNLISTED: [&str; 2] = ["node_modules", "__pycache__"];

pub struct Editor(pub Files);

/// View a file or folder, create a new file, or change a file that you have viewed.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: Command,
    path: String,
    /// For create
    file_text: Option<String>,
    /// For str_replace: must occur once
    old_str: Option<String>,
    /// For str_replace and insert
    new_str: Option<String>,
    /// Insert after this line; 0 is the top
    insert_line: Option<usize>,
    /// First and last line, from 1; -1 is the end
    view_range: Option<Vec<i64>>,
    #[serde(flatten)]
    escalation: EscalationArgs,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
}

impl Tool for Editor {
    type Args = Args;
    const NAME: &str = "str_replace_editor";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let access = self.0.access(call, &args.path).await?;
        match args.command {
            Command::View => view(&access, args.view_range.as_deref()).await,
            Command::Create => {
                access.write(Target::New, needed(args.file_text, "file_text")?).await
            }
            Command::StrReplace => {
                let (old, new) = (needed(args.old_str, "old_str")?, args.new_str);
                access.replace(Replacement::new(&old, &new.unwrap_or_default(), false)?).await
            }
            Command::Insert => {
                let after = needed(args.insert_line, "insert_line")?;
                let lines = needed(args.new_str, "new_str")?;
                access.change(Target::Part(None), move |file, _| insert(file, after, &lines)).await
            }
        }
    }

    fn escalation(&self, args: &Args) -> Option<Escalation> {
        self.0.escalation(&args.escalation, &args.path)
    }
}

fn needed<T>(argument: Option<T>, name: &str) -> Result<T, ToolError> {
    argument.ok_or_else(|| ToolError::invalid_arguments(format!("this command needs {name}")))
}

async fn view(access: &Access<'_>, range: Option<&[i64]>) -> Outcome {
    if access.is_folder().await? {
        return view_folder(access).await;
    }
    let (first, count) = match *range.unwrap_or(&[1, -1]) {
        [first, -1] if first >= 1 => (first, usize::MAX),
        [first, last] if (1..=last).contains(&first) => (first, (last - first + 1) as usize),
        _ => {
            return Err(ToolError::invalid_arguments(
                "view_range must be [first, last], counting from 1, with -1 for the end",
            ));
        }
    };
    access.numbered_lines(Part { first: first as u64, count, bytes: VIEW_BYTES }).await
}

async fn view_folder(access: &Access<'_>) -> Outcome {
    let is_listed = |path: &Path| {
        let mut names = path.iter().map(|name| name.to_string_lossy());
        !names.any(|name| name.starts_with('.') || UNLISTED.contains(&&*name))
    };
    let entries = access.fs.list(access.policy.clone(), access.path.clone(), 2).await?;
    let mut text = format!("{}, two levels down:", access.path.display());
    for entry in entries.iter().filter(|entry| is_listed(&entry.path)) {
        if text.len() > VIEW_BYTES {
            text += "\n(There is more. View a folder further down.)";
            break;
        }
        let slash = if entry.kind == FileKind::Folder { "/" } else { "" };
        write!(text, "\n{}{slash}", entry.path.display()).ok();
    }
    Ok(Output::text(text))
}

fn insert(file: &Document, after: usize, lines: &str) -> Result<Revision, ToolError> {
    let total = file.text.lines().count();
    if after > total {
        let message = format!("there is no line {after}; the file ends at line {total}");
        return Err(ToolError::invalid_arguments(message));
    }
    let at: usize = file.text.split_inclusive('\n').take(after).map(str::len).sum();
    let lines = lines.replace("\r\n", "\n");
    let lines = lines.strip_suffix('\n').unwrap_or(&lines);
    // A file that ends without a newline still does.
    let is_mid_line = at > 0 && !file.text[..at].ends_with('\n');
    let text = if is_mid_line { format!("\n{lines}") } else { format!("{lines}\n") };
    Ok(Revision { content: file.splice([(at..at, &*text)])?, remark: String::new() })
}
