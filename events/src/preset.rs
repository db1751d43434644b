//! The event that says which prompt, tools and context a session's model is given.

use serde::{Deserialize, Serialize};

use crate::ToolFilter;

/// It holds the whole definition, so a session does not change when a preset's file does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Preset {
    #[serde(rename = "agentPreset")]
    pub name: String,
    /// Takes the place of the whole system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    pub tools: ToolFilter,
    /// Reserved rows, whose tools are offered too, in place of any others of the same name.
    pub rows: Vec<String>,
    /// Nothing is told to the model unasked: no environment, instructions, skills or memory.
    pub no_context: bool,
}

impl Preset {
    /// Whether this row's tools are offered only to the presets that name it.
    pub fn reserves(row: &str) -> bool {
        row.starts_with("preset-")
    }
}
