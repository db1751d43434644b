//! The README and the pages of `docs/`: their commands, their example files and their links.
//!
//! A fenced block says what it is. `sh` is run, and `text` is output. `yaml` alone is a patch; any
//! other example names its file after its language, as in ```` ```json mcp.json ````.

mod commands;
mod examples;
mod links;
mod reader;
mod unattended;

use std::{fs, path::PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::*;
use reader::Reader;

#[derive(Default)]
struct Page {
    /// From the repository's root.
    path: PathBuf,
    blocks: Vec<Block>,
    /// Code within sentences and tables.
    spans: Vec<String>,
    headings: Vec<String>,
    links: Vec<String>,
}

struct Block {
    /// What follows the opening fence.
    info: String,
    text: String,
}

impl Block {
    fn file(&self) -> Option<&str> {
        Some(self.info.split_once(' ')?.1)
    }
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let source = fs::read_to_string(repository().join(&path)).unwrap();
        let (mut page, mut text) = (Self { path, ..Self::default() }, String::new());
        let mut info = String::new();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    info = match kind {
                        CodeBlockKind::Fenced(info) => info.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { info: info.clone(), text: text.clone() });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(piece) => text += &piece,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.into_string());
                }
                _ => {}
            }
        }
        page
    }

    fn texts<'a>(&'a self, info: &'a str) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().filter(move |block| block.info == info).map(|block| &*block.text)
    }

    /// The lines of its `sh` blocks, without their comments.
    fn commands(&self) -> Vec<&str> {
        let lines = self.texts("sh").flat_map(str::lines);
        let commands = lines.map(|line| line.split(" # ").next().unwrap().trim());
        commands.filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
    }
}

fn pages() -> Vec<Page> {
    let mut paths =
        vec![PathBuf::from("README.md"), "CHANGELOG.md".into(), "CONTRIBUTING.md".into()];
    for folder in ["docs", "docs/catalogues"] {
        let entries = fs::read_dir(repository().join(folder)).unwrap();
        paths.extend(entries.map(|entry| PathBuf::from(folder).join(entry.unwrap().file_name())));
    }
    paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
    paths.into_iter().map(Page::read).collect()
}
