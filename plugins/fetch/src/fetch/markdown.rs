//! HTML to Markdown, less what a reader would not see.

use anyhow::Result;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    node::Node,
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
        .add_handler(vec!["img"], image)
        .add_handler(vec!["a"], link)
        .build();
    let affordable = parse_cost::affordable_start(html);
    let tree = converter.html_to_tree(affordable)?;
    let title = tree.root().find(|node| node.tag_name() == Some("title"));
    let title = title.and_then(|title| Some(title.first_child()?.text()?.trim().to_owned()));
    let heading = title.map(|title| format!("Title: {title}\n\n")).unwrap_or_default();
    let body = match main_part(tree.root()) {
        Some(main) => converter.convert(&main)?,
        None => String::new(),
    };
    let body = if body.trim().is_empty() { converter.convert(&tree)? } else { body };
    Ok(Page { text: heading + &body, cut: affordable.len() < html.len() })
}

/// What the page itself marks as its content, if it marks just one part. The rest is mostly menus.
fn main_part(root: Node<'_>) -> Option<Node<'_>> {
    let is_main = |node: &Node| node.tag_name() == Some("main");
    let mut count = 0;
    let second = root.find(|node| {
        count += usize::from(is_main(node));
        count > 1
    });
    root.find(is_main).filter(|_| second.is_none())
}

fn image(handlers: &dyn Handlers, image: &Element) -> Option<HandlerResult> {
    if image.node.attr("src")?.starts_with("data:") {
        return Some(image.node.attr("alt")?.to_string().into());
    }
    handlers.fallback(image)
}

/// Keeps an address only if it can be fetched, and would not garble code.
fn link(handlers: &dyn Handlers, link: &Element) -> Option<HandlerResult> {
    let inside = handlers.walk_children(link.node, link.context);
    let href = link.node.attr("href").map(|href| href.trim().replace(' ', "%20"));
    let leads_away =
        |href: &String| !["#", "javascript:", "data:"].iter().any(|start| href.starts_with(start));
    let text = inside.content.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some(href) =
        href.filter(|href| leads_away(href) && !link.context.literal && !text.is_empty())
    else {
        return Some(inside);
    };
    let gap = |spaced| if spaced { " " } else { "" };
    let before = gap(inside.content.starts_with(char::is_whitespace));
    let after = gap(inside.content.ends_with(char::is_whitespace));
    Some(format!("{before}[{text}]({href}){after}").into())
}
