//! HTML to Markdown, less what a reader would not see.

use anyhow::Result;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::Handlers,
    options::{BulletListMarker, NestingDepthLimit, Options},
};

use super::{parse_cost, text::Page};

/// The converter recurses, so this bounds its stack.
const DEEPEST: usize = 150;

const UNSEEN: [&str; 7] = ["head", "script", "style", "template", "svg", "iframe", "noscript"];

pub fn convert(html: &str) -> Result<Page> {
    let converter = HtmlToMarkdown::builder()
        .options(Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            pad_table_cells: false,
            bare_pre_as_code_block: true,
            nesting_depth_limit: NestingDepthLimit::Omit(DEEPEST),
            ..Default::default()
        })
        .skip_tags(UNSEEN.into())
        .add_handler(vec!["img"], |handlers: &dyn Handlers, image: &Element| {
            if image.node.attr("src")?.starts_with("data:") {
                return Some(image.node.attr("alt")?.to_string().into());
            }
            handlers.fallback(image)
        })
        .build();
    let affordable = parse_cost::affordable_start(html);
    let tree = converter.html_to_tree(affordable)?;
    let title = tree.root().find(|node| node.tag_name() == Some("title"));
    let title = title.and_then(|title| Some(title.first_child()?.text()?.trim().to_owned()));
    let heading = title.map(|title| format!("Title: {title}\n\n")).unwrap_or_default();
    Ok(Page { text: heading + &converter.convert(&tree)?, cut: affordable.len() < html.len() })
}
