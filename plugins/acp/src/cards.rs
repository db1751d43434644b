//! A tool's card as an editor shows it.

use std::path::Path;

use agent_client_protocol::v1::schema as acp;
use dsh_projections::{ToolCard, ToolKind, ToolStatus, fenced, glimpse};

const TITLE_CHARS: usize = 200;

/// `prefix` says whose call it is.
pub fn call(id: String, card: &ToolCard, cwd: &Path, prefix: &str) -> acp::ToolCall {
    let title = match card.kind {
        ToolKind::Execute if !card.title.is_empty() => card.title.clone(),
        _ => format!("{} {}", card.name, card.title),
    };
    let kind = match card.kind {
        _ if card.name == "exit_plan_mode" => acp::ToolKind::SwitchMode,
        ToolKind::Read => acp::ToolKind::Read,
        ToolKind::Edit => acp::ToolKind::Edit,
        ToolKind::Search => acp::ToolKind::Search,
        ToolKind::Execute | ToolKind::Script => acp::ToolKind::Execute,
        ToolKind::Fetch => acp::ToolKind::Fetch,
        ToolKind::Think | ToolKind::Delegate => acp::ToolKind::Think,
        ToolKind::Other => acp::ToolKind::Other,
    };
    let status = match card.status {
        ToolStatus::Pending => acp::ToolCallStatus::Pending,
        ToolStatus::Running => acp::ToolCallStatus::InProgress,
        ToolStatus::Completed => acp::ToolCallStatus::Completed,
        ToolStatus::Failed | ToolStatus::Interrupted => acp::ToolCallStatus::Failed,
    };
    let path = card.path.as_ref().map(|path| cwd.join(path));
    let hunks = card.diff.as_deref().map(hunks).unwrap_or_default();
    let asked_line = card.arguments["offset"].as_u64().and_then(|line| line.try_into().ok());
    let line = hunks.first().map(|hunk| hunk.line).or(asked_line);
    let diff = |old: &str, new: &str| {
        let diff = acp::Diff::new(path.clone().unwrap_or_default(), new);
        diff.old_text((!old.is_empty()).then(|| old.to_owned())).into()
    };
    let content = match card.proposal() {
        _ if !hunks.is_empty() => hunks.iter().map(|hunk| diff(&hunk.old, &hunk.new)).collect(),
        Some((old, new)) if status != acp::ToolCallStatus::Failed => vec![diff(old, new)],
        _ if card.output.is_empty() => Vec::new(),
        _ => vec![fenced("", &card.output).into()],
    };
    acp::ToolCall::new(id, glimpse(&format!("{prefix}{title}"), TITLE_CHARS))
        .name(card.name.clone())
        .kind(kind)
        .status(status)
        .content(content)
        .locations(Vec::from_iter(path.map(|path| acp::ToolCallLocation::new(path).line(line))))
        .raw_input(card.arguments.clone())
}

#[derive(Default)]
struct Hunk {
    /// Where it starts in the new file.
    line: u32,
    old: String,
    new: String,
}

/// The protocol wants the two texts of a change, and the journal has a unified diff.
fn hunks(diff: &str) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    for line in diff.split_inclusive('\n') {
        match (line.split_at_checked(1), hunks.last_mut()) {
            (Some(("@", header)), _) => {
                let start =
                    header.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next());
                let line = start.and_then(|start| start.parse().ok()).unwrap_or(1);
                hunks.push(Hunk { line, ..Hunk::default() });
            }
            (Some(("-", text)), Some(hunk)) => hunk.old += text,
            (Some(("+", text)), Some(hunk)) => hunk.new += text,
            (Some((" ", text)), Some(hunk)) => {
                hunk.old += text;
                hunk.new += text;
            }
            _ => {}
        }
    }
    hunks
}
