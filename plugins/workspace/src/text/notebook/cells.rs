//! Adds and removes cells, through an edit whose text has the headings that `read` shows.

use dsh_actors::{seams::Secrets, tool::ToolError};
use serde::Serialize;
use serde_json::{Serializer, Value, json, ser::PrettyFormatter};

use super::{Document, Notebook, Replacement, span};

pub const HOW: &str = "(To add a cell, put a line such as \"--- cell, code ---\" into an edit's new \
    text. To remove one, replace its heading and all its source with nothing.)\n";

pub const OUTPUT: &str = "--- output ---";

/// Reads a heading's number, if it has one, and the cell's type.
fn heading(line: &str) -> Option<(Option<usize>, &str)> {
    let (number, kind) = line.strip_prefix("--- cell")?.strip_suffix(" ---")?.split_once(", ")?;
    ["code", "markdown", "raw"].contains(&kind).then(|| (number.trim().parse().ok(), kind))
}

pub fn are_named(Replacement { old, new, .. }: &Replacement) -> bool {
    old.lines().chain(new.lines()).any(|line| heading(line).is_some())
}

/// Returns `text` without the outputs that `read` shows, and those outputs.
fn part_from_outputs(text: &str) -> (String, Vec<String>) {
    let (mut rest, mut outputs, mut is_output) = (String::new(), Vec::<String>::new(), false);
    for line in text.split_inclusive('\n') {
        if line.trim_end() == OUTPUT {
            outputs.push(String::new());
        }
        is_output = line.trim_end() == OUTPUT || is_output && heading(line.trim_end()).is_none();
        outputs.last_mut().filter(|_| is_output).unwrap_or(&mut rest).push_str(line);
    }
    if is_output && !text.ends_with('\n') {
        rest.pop();
    }
    (rest, outputs.iter().map(|it| it.trim_end().into()).collect())
}

impl Notebook<'_> {
    /// The headings and sources as one text.
    pub fn sources(&self) -> String {
        let cells = (1..)
            .zip(&self.cells)
            .map(|(number, cell)| format!("{}\n{}\n", cell.heading(number), cell.text()));
        cells.collect::<String>().replace("\r\n", "\n")
    }

    /// What lies between the line that starts at `at` in [`Self::sources`] and the start of its cell.
    pub fn back_to_heading(sources: &str, at: usize) -> &str {
        let starts = sources[..at].rmatch_indices('\n').map(|(end, _)| end + 1);
        let mut starts =
            starts.filter(|start| sources[*start..].lines().next().and_then(heading).is_some());
        &sources[starts.next().unwrap_or(0)..at]
    }

    /// A model may quote a cell with its outputs, which are no part of the source.
    pub(super) fn meant_by(&self, given: &Replacement) -> Result<Replacement, ToolError> {
        let refusal =
            |why: &str| Err(ToolError::invalid_arguments(format!("{why}. {}", HOW.trim())));
        let is_own = |line: &str| self.cells.iter().any(|cell| cell.text().contains(line));
        let is_slip = |line: &&str| {
            line.starts_with("--- cell")
                && line.ends_with(" ---")
                && heading(line).is_none()
                && !is_own(line)
        };
        if let Some(line) = given.new.lines().find(is_slip) {
            return refusal(&format!("{line:?} is no heading: a cell is code, markdown or raw"));
        }
        let [(old, quoted), (new, written)] =
            [&given.old, &given.new].map(|it| match is_own(OUTPUT) {
                true => (it.clone(), Vec::new()),
                false => part_from_outputs(it),
            });
        if written.iter().any(|it| !quoted.contains(it)) || old.is_empty() && !quoted.is_empty() {
            return refusal("outputs come from running a cell, so leave them out of an edit");
        }
        Ok(Replacement { old, new, all: given.all })
    }

    /// Edits the headings and sources as one text. A cell keeps its id, metadata and outputs for as
    /// long as it keeps its source or its heading.
    pub(super) fn rearrange(
        &self,
        file: &Document,
        replacement: &Replacement,
        secrets: &Secrets,
    ) -> Result<Vec<u8>, ToolError> {
        let refusal = |why: &str| ToolError::invalid_arguments(format!("{why}. {}", HOW.trim()));
        let sources: Vec<_> = self.cells.iter().map(|cell| cell.text()).collect();
        let (Some(first), Some(last)) = (self.written.first(), self.written.last()) else {
            return Err(refusal("it has no cell yet, so write its JSON"));
        };
        if sources.iter().flat_map(|text| text.lines()).any(|line| heading(line).is_some()) {
            return Err(refusal("a line of its own looks like a heading, so use a command"));
        }
        let (after, _) = replacement.apply(&Document::new(self.sources().as_bytes()), secrets)?;
        let after = String::from_utf8_lossy(&after);
        let mut pieces: Vec<(_, Vec<&str>)> = Vec::new();
        for line in after.split_terminator('\n') {
            match (heading(line), pieces.last_mut()) {
                (Some(heading), _) => pieces.push((heading, Vec::new())),
                (None, Some((_, lines))) => lines.push(line),
                (None, None) if line.trim().is_empty() => {}
                (None, None) => return Err(refusal("text would be left before the first cell")),
            }
        }

        let whole = span(file, first).start..span(file, last).end;
        let lead = &file.text[file.text[..whole.start].trim_end().len()..whole.start];
        // A new cell may be given the number that it will have, and the old ones may be renumbered.
        let (mut olds, mut is_claimed) = (vec![None; pieces.len()], vec![false; sources.len()]);
        for (by_number, by_source) in [(true, true), (false, true), (true, false)] {
            for (claim, ((number, kind), lines)) in
                olds.iter_mut().zip(&pieces).filter(|it| it.0.is_none())
            {
                let source = lines.join("\n");
                *claim = (0..sources.len()).find(|old| {
                    !is_claimed[*old]
                        && self.cells[*old].cell_type == *kind
                        && (!by_number || *number == Some(old + 1))
                        && (!by_source
                            || source.trim_end() == sources[*old].replace("\r\n", "\n").trim_end())
                });
                claim.inspect(|old| is_claimed[*old] = true);
            }
        }
        let mut cells = Vec::new();
        for (place, ((_, kind), lines)) in pieces.iter().enumerate() {
            let source = lines.join("\n");
            cells.push(match olds[place] {
                Some(old) => self.with_source(file, old, &source),
                None => self.new_cell(file, place, kind, source.trim_end()).replace('\n', lead),
            });
        }
        file.splice([(whole, cells.join(&format!(",{lead}")).as_str())])
    }

    fn with_source(&self, file: &Document, place: usize, source: &str) -> String {
        let (cell, whole) = (&self.cells[place], span(file, self.written[place]));
        // Removing the next cell can leave its last line ending behind.
        if source.trim_end() == cell.text().replace("\r\n", "\n").trim_end() {
            return file.text[whole].into();
        }
        let inner = span(file, cell.source);
        let (start, end) = (&file.text[whole.start..inner.start], &file.text[inner.end..whole.end]);
        format!("{start}{}{end}", cell.source_for(source.trim_end_matches('\n')))
    }

    /// The cell is laid out as Jupyter would do it. Its id is a hash, so that a rerun makes the
    /// same file.
    fn new_cell(&self, file: &Document, place: usize, kind: &str, source: &str) -> String {
        let id = blake3::hash(format!("{place} {source} {}", file.text).as_bytes()).to_hex();
        let lines: Vec<_> = source.split_inclusive('\n').collect();
        let mut cell = json!({
            "cell_type": kind, "execution_count": null, "id": &id[..8],
            "metadata": {}, "outputs": [], "source": lines,
        });
        let has_ids = self.written[0].get().parse().is_ok_and(|it: Value| it["id"].is_string());
        if let Some(fields) = cell.as_object_mut() {
            fields.retain(|name, _| match name.as_str() {
                "id" => has_ids,
                "execution_count" | "outputs" => kind == "code",
                _ => true,
            });
        }
        let mut json = Vec::new();
        let indented = PrettyFormatter::with_indent(b" ");
        cell.serialize(&mut Serializer::with_formatter(&mut json, indented)).ok();
        String::from_utf8_lossy(&json).into()
    }
}
