//! Markdown as lines, in units that can be printed while the rest is still being written.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::{
    style::{Modifier, Style},
    text::{Line, Span},
};

use super::{Lines, Pen, line, span, table::table, theme::*, wrap};

/// A paragraph, a list item's text, a line of code or a table, with any blank line before it.
pub struct Unit {
    /// Where in the source its outermost block starts. Parsing can begin again there.
    pub block: usize,
    pub lines: Lines,
}

struct Indent {
    /// A list item's bullet, until it has been used.
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

struct Writer<'a> {
    pen: &'a mut Pen,
    units: Vec<Unit>,
    block: usize,
    gap: bool,
    indents: Vec<Indent>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    styles: Vec<Style>,
    inline: Lines,
    link: Option<(String, String)>,
    code: Option<(String, String)>,
    table: Vec<Lines>,
}

impl Pen {
    pub fn markdown(&mut self, text: &str) -> Lines {
        self.units(text).into_iter().flat_map(|unit| unit.lines).collect()
    }

    pub fn units(&mut self, text: &str) -> Vec<Unit> {
        let mut writer = Writer {
            pen: self,
            units: Vec::new(),
            block: 0,
            gap: false,
            indents: Vec::new(),
            lists: Vec::new(),
            styles: Vec::new(),
            inline: Vec::new(),
            link: None,
            code: None,
            table: Vec::new(),
        };
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
            if writer.styles.is_empty() {
                writer.block = text[..range.start].rfind('\n').map_or(0, |end| end + 1);
                writer.gap = true;
            }
            writer.take(event);
        }
        writer.units
    }
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => {
                let style = self.start(tag);
                self.styles.push(self.style().patch(style));
            }
            Event::End(tag) => {
                self.styles.pop();
                self.end(tag);
            }
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => *code += &text,
                None => self.write(&text, PLAIN),
            },
            Event::Code(text) => self.write(&text, ACCENT),
            Event::Html(text) => {
                self.write(text.trim_end(), PLAIN);
                self.flush();
            }
            // This tag is the only way for a table's cell to break its line.
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => {
                self.inline.push(Line::default())
            }
            Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.write(&text, PLAIN),
            Event::SoftBreak | Event::HardBreak => self.inline.push(Line::default()),
            Event::Rule => self.unit(vec![line("─".repeat(self.room().min(40)), DIM)]),
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, DIM),
        }
    }

    fn start(&mut self, tag: Tag) -> Style {
        match tag {
            Tag::Emphasis => return PLAIN.add_modifier(Modifier::ITALIC),
            Tag::Strong => return BOLD,
            Tag::Strikethrough => return PLAIN.add_modifier(Modifier::CROSSED_OUT),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.link = Some((dest_url.to_string(), String::new()));
                return PLAIN.add_modifier(Modifier::UNDERLINED);
            }
            _ => self.flush(),
        }
        match tag {
            Tag::Heading { level, .. } => return if level as usize <= 2 { CHOSEN } else { BOLD },
            Tag::BlockQuote(_) => {
                self.indents.push(Indent { first: None, rest: span("▎ ", DIM) })
            }
            Tag::CodeBlock(kind) => {
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => {
                        info.split([' ', ',']).next().unwrap_or_default()
                    }
                    CodeBlockKind::Indented => "",
                };
                self.code = Some((language.to_lowercase(), String::new()));
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let bullet = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".into(),
                };
                let rest = Span::raw(" ".repeat(bullet.chars().count()));
                self.indents.push(Indent { first: Some(span(bullet, DIM)), rest });
            }
            Tag::TableHead => {
                self.table.push(Vec::new());
                return BOLD;
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
        PLAIN
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {}
            // Where a link leads is always shown, as its text may claim otherwise.
            TagEnd::Link | TagEnd::Image => {
                if let Some((url, _)) = self.link.take().filter(|(url, text)| url != text) {
                    self.write(&format!(" ({url})"), DIM);
                }
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.indents.push(Indent { first: None, rest: Span::raw("  ") });
                for line in self.pen.highlighter.lines(&language, &code) {
                    self.unit(vec![line]);
                }
                self.indents.pop();
            }
            TagEnd::TableCell => {
                let parts: Vec<_> = self.inline.drain(..).map(|line| line.spans).collect();
                let cell = parts.join(&Span::raw(" ")).into();
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                let lines = table(&std::mem::take(&mut self.table), self.room());
                self.unit(lines);
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.indents.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => self.flush(),
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn room(&self) -> usize {
        self.pen.width.saturating_sub(self.indents.iter().map(|it| it.rest.width()).sum())
    }

    fn write(&mut self, text: &str, style: Style) {
        if let Some((_, shown)) = &mut self.link {
            *shown += text;
        }
        let span = span(text, self.style().patch(style));
        match self.inline.last_mut() {
            Some(line) => line.push_span(span),
            None => self.inline.push(span.into()),
        }
    }

    fn flush(&mut self) {
        let inline = std::mem::take(&mut self.inline);
        if !inline.is_empty() {
            self.unit(inline);
        }
    }

    fn unit(&mut self, content: Lines) {
        let mut lines = Vec::from_iter(std::mem::take(&mut self.gap).then(Line::default));
        // Nesting past half the width would leave no room for the text.
        let deepest = self.pen.width / 6;
        let rest: Vec<_> = self.indents.iter().take(deepest).map(|it| it.rest.clone()).collect();
        for line in content {
            let first = self.indents.iter_mut().take(deepest);
            let first: Vec<_> =
                first.map(|it| it.first.take().unwrap_or(it.rest.clone())).collect();
            lines.extend(wrap(&line, &first, &rest, self.pen.width));
        }
        self.units.push(Unit { block: self.block, lines });
    }
}
