//! Adds and removes cells, through an edit whose text has the headings that `read` shows.

use dsh_actors::{seams::Secrets, tool::ToolError};
use serde::Serialize;
use serde_json::{Serializer, Value, json, ser::PrettyFormatter};

use super::{Document, Notebook, Replacement, span};

pub const HOW: &str = "(To add a cell, put a line such as \"--- cell, code ---\" into an edit's new \
    text. To remove one, replace its heading and all its source with nothing.)\n";

/// The number, if it has one, and the type.
fn heading(line: &str) -> Option<(Option<usize>, &str)> {
    let (number, kind) = line.strip_prefix("--- cell")?.strip_suffix(" ---")?.split_once(", ")?;
    ["code", "markdown", "raw"].contains(&kind).then(|| (number.trim().parse().ok(), kind))
}

pub fn are_named(Replacement { old, new, .. }: &Replacement) -> bool {
    old.lines().chain(new.lines()).any(|line| heading(line).is_some())
}

impl Notebook<'_> {
    /// Edits the headings and sources as one text. A cell keeps its id, metadata and outputs for as
    /// long as it keeps its heading.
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
        let cells = (1..).zip(&self.cells).zip(&sources);
        let before: String = cells
            .map(|((number, cell), text)| format!("{}\n{text}\n", cell.heading(number)))
            .collect();
        let (after, _) = replacement.apply(&Document::new(before.as_bytes()), secrets)?;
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
        let mut unclaimed = vec![true; self.cells.len()];
        let mut cells = Vec::new();
        for (place, ((number, kind), lines)) in pieces.iter().enumerate() {
            let source = lines.join("\n");
            // A new cell may be given the number that it will have, which an old one has too.
            let is_it = |old: &usize| {
                let claims = |it: &&(_, Vec<&str>)| it.0 == (*number, *kind);
                let mut rivals = pieces[place + 1..].iter().filter(claims);
                self.cells.get(*old).is_some_and(|cell| cell.cell_type == *kind)
                    && unclaimed[*old]
                    && !rivals.any(|it| it.1.join("\n").trim_end() == sources[*old].trim_end())
            };
            cells.push(match number.and_then(|number| number.checked_sub(1)).filter(is_it) {
                Some(old) => {
                    unclaimed[old] = false;
                    self.with_source(file, old, &source)
                }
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

    /// Laid out as Jupyter does. Its id is a hash, so that a rerun makes the same file.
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
