//! Colours code by its syntax. The tables are loaded when the first block needs them.

use std::sync::LazyLock;

use ratatui::{
    style::{Color, Style},
    text::Line,
};
use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
};

use super::{Lines, line, span, theme::*};

/// Past these a block goes on uncoloured, so that no block holds the screen up for long.
const LONGEST_LINE: usize = 500;
const MOST_LINES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// A token gets the first style whose name begins its innermost scope.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", THOUGHT),
        ("string", GOOD),
        ("constant", ACCENT),
        ("keyword.operator", PLAIN),
        ("keyword", MODE),
        ("storage", MODE),
        ("entity.name", BOLD.fg(Color::Blue)),
        ("support", ACCENT),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// It remembers the latest block, so one that is streaming in has each line parsed once.
#[derive(Default)]
pub struct Highlighter {
    language: String,
    /// The whole lines of the block that have been parsed.
    source: String,
    lines: Lines,
    parser: Option<(ParseState, ScopeStack)>,
}

impl Highlighter {
    pub fn lines(&mut self, language: &str, code: &str) -> Lines {
        let (whole, unfinished) = code.split_at(code.rfind('\n').map_or(0, |end| end + 1));
        if self.language != language || !whole.starts_with(&self.source) {
            *self = Self { language: language.into(), ..Self::default() };
        }
        if self.source.is_empty() {
            self.parser = parser(language);
        }
        for text in whole[self.source.len()..].split_inclusive('\n') {
            let coloured = self.parse(text);
            if coloured.is_none() {
                self.parser = None;
            }
            self.lines.push(coloured.unwrap_or_else(|| line(text.trim_end(), PLAIN)));
            self.source += text;
        }
        let last = (!unfinished.is_empty()).then(|| line(unfinished, PLAIN));
        self.lines.iter().cloned().chain(last).collect()
    }

    fn parse(&mut self, text: &str) -> Option<Line<'static>> {
        let within_limits = text.len() <= LONGEST_LINE && self.lines.len() < MOST_LINES;
        let (state, stack) = self.parser.as_mut().filter(|_| within_limits)?;
        let (changes, mut coloured) = (state.parse_line(text, &SYNTAXES).ok()?, Line::default());
        for (token, change) in ScopeRegionIterator::new(&changes, text) {
            stack.apply(change).ok()?;
            let style = stack.as_slice().iter().rev().find_map(|scope| {
                STYLES.iter().find(|(kind, _)| kind.is_prefix_of(*scope)).map(|(_, style)| *style)
            });
            coloured.push_span(span(token.trim_end_matches(['\r', '\n']), style.unwrap_or(PLAIN)));
        }
        Some(coloured)
    }
}

fn parser(language: &str) -> Option<(ParseState, ScopeStack)> {
    let token = match language {
        "" | "text" => return None,
        "ts" | "tsx" | "jsx" | "typescript" | "mjs" => "js",
        "shell" | "console" => "sh",
        other => other,
    };
    Some((ParseState::new(SYNTAXES.find_syntax_by_token(token)?), ScopeStack::new()))
}
