//! A call as Claude Code or Codex would have made it, and a rewritten one back in our terms.

use std::path::Path;

use anyhow::{Result, bail};
use dsh_actors::seams::without_dots;
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    ClaudeCode,
    Codex,
}

/// What the other harnesses call their tools, those that dsh lacks among them.
#[rustfmt::skip]
pub const FOREIGN_NAMES: &[&str] = &[
    "Bash", "Read", "Write", "Edit", "Glob", "Grep", "WebFetch", "WebSearch", "Agent", "Task",
    "TodoWrite", "Skill", "AskUserQuestion", "ExitPlanMode", "MultiEdit", "NotebookEdit",
    "NotebookRead", "EnterPlanMode", "BashOutput", "KillShell", "PowerShell", "SlashCommand", "LS",
    "TodoRead", "apply_patch", "shell", "shell_command", "exec_command", "local_shell",
];

/// Our name for an argument, then theirs.
type Renames = &'static [(&'static str, &'static str)];

const EDITOR: Renames = &[
    ("path", "file_path"),
    ("file_text", "content"),
    ("old_str", "old_string"),
    ("new_str", "new_string"),
];
/// Arguments that hooks for other harnesses cannot know, and so do not mean to take away.
const OURS_ALONE: [&str; 5] =
    ["sandbox_permissions", "justification", "workdir", "sessionId", "insert_line"];

/// How a hook sees one call.
pub struct View<'a> {
    /// The names that a matcher may use. The first is the one that the hook is given.
    pub names: Vec<&'a str>,
    pub input: Value,
    back: Back,
}

enum Back {
    Renamed(Renames),
    /// The hook saw only this argument, as `command`.
    Only(&'static str),
    /// It saw a patch that was made up from the arguments.
    Patch,
}

impl<'a> View<'a> {
    pub fn native(tool: &'a str, arguments: &Value) -> Self {
        Self { names: vec![tool], input: arguments.clone(), back: Back::Renamed(&[]) }
    }

    pub fn foreign(dialect: Dialect, tool: &'a str, arguments: &Value, cwd: &Path) -> Self {
        let claude = Self::of_claude(tool, arguments, cwd);
        match (dialect, claude.names[0]) {
            (Dialect::ClaudeCode, _) => claude,
            (Dialect::Codex, "Bash") => Self {
                names: vec!["Bash", "shell", "shell_command", "exec_command", "local_shell"],
                input: json!({"command": claude.input["command"]}),
                back: Back::Only(if tool == "bash" { "command" } else { "text" }),
            },
            (Dialect::Codex, "Edit" | "Write") => Self {
                names: vec!["apply_patch", "Edit", "Write"],
                input: json!({"command": patch(&claude.input, cwd)}),
                back: Back::Patch,
            },
            (Dialect::Codex, "apply_patch") => Self {
                names: vec![tool],
                input: json!({"command": arguments["input"]}),
                back: Back::Only("input"),
            },
            (Dialect::Codex, _) => {
                Self { names: vec![tool, claude.names[0]], ..Self::native(tool, arguments) }
            }
        }
    }

    fn of_claude(tool: &'a str, arguments: &Value, cwd: &Path) -> Self {
        let (names, renames): (&[&str], Renames) = match (tool, arguments["command"].as_str()) {
            ("bash", _) => (&["Bash"], &[("timeoutMs", "timeout")]),
            ("terminal_send", _) => (&["Bash"], &[("text", "command")]),
            ("read" | "read_image", _) => (&["Read"], &[]),
            ("write", _) => (&["Write"], &[]),
            ("edit", _) => (&["Edit"], &[]),
            ("str_replace_editor", Some("view")) => (&["Read"], EDITOR),
            ("str_replace_editor", Some("create")) => (&["Write"], EDITOR),
            ("str_replace_editor", _) => (&["Edit"], EDITOR),
            ("glob", _) => (&["Glob"], &[]),
            ("grep", _) => (&["Grep"], &[("include", "glob")]),
            ("web_fetch", _) => (&["WebFetch"], &[]),
            ("web_search", _) => (&["WebSearch"], &[]),
            ("subagent" | "subagent_fork", _) => {
                (&["Agent", "Task"], &[("agent", "subagent_type")])
            }
            ("todo_write", _) => (&["TodoWrite"], &[]),
            ("skill", _) => (&["Skill"], &[("name", "skill")]),
            ("ask_user_question", _) => (&["AskUserQuestion"], &[]),
            ("exit_plan_mode", _) => (&["ExitPlanMode"], &[]),
            _ => return Self::native(tool, arguments),
        };
        let mut input = Value::from(renamed(arguments, renames.iter().copied()));
        // A guard compares paths as text.
        if let Some(path) = input["file_path"].as_str() {
            input["file_path"] = without_dots(&cwd.join(path)).to_string_lossy().into();
        }
        if let Some(queries) = input["queries"].as_array() {
            let queries: Vec<_> = queries.iter().filter_map(Value::as_str).collect();
            input["query"] = queries.join("\n").into();
        }
        Self { names: names.to_vec(), input, back: Back::Renamed(renames) }
    }

    /// The call's arguments, after a hook that saw this view has answered with `updated`.
    pub fn rewrite(&self, arguments: &Value, updated: &Value) -> Result<Value> {
        let mut new = arguments.clone();
        match self.back {
            _ if *updated == self.input => {}
            _ if !updated.is_object() => bail!("its updatedInput is not an object"),
            Back::Patch => bail!("dsh edits with no patches, so it cannot apply a rewritten one"),
            Back::Only(name) => new[name] = updated["command"].clone(),
            Back::Renamed(renames) => {
                let mut fields =
                    renamed(updated, renames.iter().map(|(ours, theirs)| (*theirs, *ours)));
                let action = (renames == EDITOR).then_some("command");
                for name in OURS_ALONE.into_iter().chain(action) {
                    if let Some(value) = arguments.get(name) {
                        fields.entry(name).or_insert_with(|| value.clone());
                    }
                }
                if self.names[0] == "WebSearch"
                    && let Some(Value::String(query)) = fields.shift_remove("query")
                    && self.input["query"] != query
                {
                    fields.insert("queries".into(), query.lines().collect());
                }
                new = fields.into();
            }
        }
        Ok(new)
    }

    /// Claude Code gives an object for the tools that scripts most often look into.
    pub fn response(&self, dialect: Dialect, text: String) -> Value {
        match (dialect, self.names[0]) {
            (Dialect::ClaudeCode, "Bash") => {
                json!({"stdout": text, "stderr": "", "interrupted": false})
            }
            (Dialect::ClaudeCode, "Write" | "Edit") => {
                json!({"filePath": self.input["file_path"], "success": true})
            }
            _ => text.into(),
        }
    }
}

fn renamed<'a>(
    arguments: &Value,
    renames: impl Iterator<Item = (&'a str, &'a str)>,
) -> Map<String, Value> {
    let mut fields = arguments.as_object().cloned().unwrap_or_default();
    for (from, to) in renames {
        if let Some(value) = fields.shift_remove(from) {
            fields.insert(to.into(), value);
        }
    }
    fields
}

/// An edit in the envelope of `apply_patch`, which is where Codex's hooks look for its path.
fn patch(edit: &Value, cwd: &Path) -> String {
    let marked = |mark: char, field: &str| -> String {
        let lines = edit[field].as_str().unwrap_or_default().lines();
        lines.map(|line| format!("{mark}{line}\n")).collect()
    };
    let path = Path::new(edit["file_path"].as_str().unwrap_or_default());
    let path = path.strip_prefix(cwd).unwrap_or(path).display();
    let change = match edit.get("content") {
        Some(_) => format!("Add File: {path}\n{}", marked('+', "content")),
        None => {
            format!(
                "Update File: {path}\n@@\n{}{}",
                marked('-', "old_string"),
                marked('+', "new_string")
            )
        }
    };
    format!("*** Begin Patch\n*** {change}*** End Patch")
}
