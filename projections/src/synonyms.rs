//! The names that other harnesses have taught models for our tools and their fields.

use serde_json::Value;

/// Each line has our name for a tool, and then the others.
const TOOLS: &[&[&str]] = &[
    &["bash", "shell", "shell_command", "exec_command", "run_shell_command", "execute_command"],
    &["read", "read_file", "view_file"],
    &["write", "write_file", "write_to_file", "create_file"],
    &["edit", "edit_file", "str_replace", "replace"],
    &["apply_patch"],
    &["glob", "find_files"],
    &["grep", "grep_search", "search_file_content"],
    &["web_fetch"],
    &["web_search"],
    &["todo_write", "write_todos"],
    &["job_output", "bash_output"],
];

/// Within one tool, the names of a line mean the same.
const FIELDS: &[&[&str]] = &[
    &["file_path", "path", "file", "filename", "absolute_path", "target_file", "notebook_path"],
    &["path", "directory", "dir", "dir_path", "folder", "target_directory"],
    &["workdir", "cwd", "working_directory", "working_dir", "directory", "dir", "dir_path"],
    &["command", "cmd"],
    &["input", "patch", "patch_text"],
    &["content", "file_text", "contents", "text"],
    &["old_string", "old_str", "old_text"],
    &["new_string", "new_str", "new_text", "insert_text"],
    &["offset", "start_line"],
    &["limit", "head_limit", "max_results"],
    &["pattern", "regex", "query", "glob_pattern"],
    &["include", "glob", "file_pattern", "include_pattern"],
    &["ignore_case", "-i", "case_insensitive"],
    &["context", "-C", "context_lines"],
    &["before", "-B"],
    &["after", "-A"],
    &["timeout_ms", "timeout"],
    &["run_in_background", "background", "is_background"],
    &["job_id", "id", "bash_id", "shell_id", "task_id"],
    &["wait", "block"],
    &["queries", "query"],
    &["agent", "subagent_type"],
    &["agent_id", "subagent_id"],
    &["name", "skill"],
];

/// Whether two names differ only as `filePath`, `file_path` and `File-Path` do.
pub fn is_spelled_alike(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

fn lists(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| is_spelled_alike(known, name))
}

/// The tool of ours that goes by this name elsewhere, or else the name itself.
pub fn own_tool_name(name: &str) -> &str {
    TOOLS.iter().find(|names| lists(names, name)).map_or(name, |names| names[0])
}

pub fn is_field_synonym(a: &str, b: &str) -> bool {
    FIELDS.iter().any(|names| lists(names, a) && lists(names, b))
}

/// The text that a call gives for a field, under any of its names.
pub fn text_argument<'a>(arguments: &'a Value, field: &str) -> Option<&'a str> {
    arguments[field].as_str().or_else(|| {
        let mut fields = arguments.as_object()?.iter();
        fields.find_map(|(name, value)| value.as_str().filter(|_| is_field_synonym(field, name)))
    })
}
