//! A Jupyter notebook as cells of text, and changes to a cell that touch nothing else in the file.

mod cells;

use std::{fmt::Write, ops::Range};

use dsh_actors::{seams::Secrets, tool::ToolError};
use dsh_events::ToolCode;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Document, Replacement, nearest::explain_miss};

/// How many lines of one output are shown.
const OUTPUT_LINES: usize = 40;

pub struct Notebook<'a> {
    cells: Vec<Cell<'a>>,
    /// The JSON of each cell.
    written: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Value>,
}

/// The format allows a text whole, or as a list of its lines.
fn joined(text: &Value) -> String {
    let lines = text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice);
    lines.iter().filter_map(Value::as_str).collect()
}

/// Where a part of the file's text lies in it.
fn span(file: &Document, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - file.text.as_ptr().addr();
    start..start + part.get().len()
}

impl Cell<'_> {
    fn heading(&self, number: usize) -> String {
        format!("--- cell {number}, {} ---", self.cell_type)
    }

    fn text(&self) -> String {
        joined(&self.source.get().parse().unwrap_or_default())
    }

    /// The JSON of another text, laid out as this cell's is.
    fn source_for(&self, text: &str) -> String {
        let Some(list) = self.source.get().strip_prefix('[').and_then(|it| it.strip_suffix(']'))
        else {
            return Value::from(text).to_string();
        };
        let indent = &list[..list.len() - list.trim_start().len()];
        let line = |line| format!("{indent}{}", Value::from(line));
        let lines: Vec<_> = text.split_inclusive('\n').map(line).collect();
        let end = if lines.is_empty() { "" } else { &list[list.trim_end().len()..] };
        format!("[{}{end}]", lines.join(","))
    }
}

fn output_text(output: &Value) -> String {
    if let Some(error) = output["ename"].as_str() {
        return format!("{error}: {}", joined(&output["evalue"]));
    }
    let kinds = output["data"].as_object().into_iter().flat_map(|data| data.keys());
    let images = kinds.filter(|kind| kind.starts_with("image/")).map(|kind| format!("[{kind}]\n"));
    images.chain([joined(&output["text"]), joined(&output["data"]["text/plain"])]).collect()
}

impl<'a> Notebook<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct File<'a> {
            #[serde(borrow)]
            cells: Vec<&'a RawValue>,
        }
        let written = serde_json::from_str::<File>(json).ok()?.cells;
        let cells = written.iter().map(|cell| serde_json::from_str(cell.get()).ok());
        Some(Self { cells: cells.collect::<Option<_>>()?, written })
    }

    pub fn view(&self) -> String {
        let mut view = String::new();
        for (number, cell) in (1..).zip(&self.cells) {
            writeln!(view, "{}\n{}", cell.heading(number), cell.text()).ok();
            for output in cell.outputs.iter().map(output_text) {
                view.extend([cells::OUTPUT, "\n"]);
                let mut lines = output.lines();
                lines.by_ref().take(OUTPUT_LINES).for_each(|line| view.extend([line, "\n"]));
                if let more @ 1.. = lines.count() {
                    writeln!(view, "[{more} more lines]").ok();
                }
            }
        }
        view + cells::HOW
    }

    /// As [`Replacement::apply`], in the cells of the `file` that this was parsed from. Text that no
    /// cell has is looked for in the JSON itself, such as a kernel's name.
    pub fn replace(
        &self,
        file: &Document,
        replacement: &Replacement,
        secrets: &Secrets,
    ) -> Result<(Vec<u8>, usize), ToolError> {
        let replacement = &self.meant_by(replacement)?;
        if cells::are_named(replacement) {
            return Ok((self.rearrange(file, replacement, secrets)?, 1));
        }
        let cells = (1..).zip(&self.cells);
        let found: Vec<(u32, _)> =
            cells.filter(|(_, cell)| cell.text().contains(&replacement.old)).collect();
        let is_in_output = || {
            self.cells
                .iter()
                .flat_map(|it| &it.outputs)
                .any(|it| output_text(it).contains(&replacement.old))
        };
        match found.len() {
            0 if is_in_output() => {
                return Err(ToolError::new(
                    ToolCode::FS_NO_MATCH,
                    "the text to replace is only in an output; change the cell's source",
                ));
            }
            0 if file.text.contains(&replacement.old) => return replacement.apply(file, secrets),
            0 => {
                let miss = explain_miss(&self.view(), &replacement.old, secrets);
                return Err(ToolError::new(
                    ToolCode::FS_NO_MATCH,
                    format!("an edit stays within one cell, and {miss}"),
                ));
            }
            2.. if !replacement.all => {
                let numbers: Vec<_> = found.iter().map(|(number, _)| number).collect();
                let message = format!(
                    "the text to replace is in the cells {numbers:?}. Include more of the one you mean"
                );
                return Err(ToolError::new(ToolCode::FS_AMBIGUOUS_MATCH, message));
            }
            _ => {}
        }
        let (mut changes, mut places) = (Vec::new(), 0);
        for (_, cell) in found {
            let (text, count) =
                replacement.apply(&Document::new(cell.text().as_bytes()), secrets)?;
            let source = cell.source_for(&String::from_utf8_lossy(&text));
            changes.push((span(file, cell.source), source));
            places += count;
        }
        Ok((file.splice(changes.iter().map(|(range, text)| (range.clone(), &**text)))?, places))
    }
}
