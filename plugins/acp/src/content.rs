//! An editor's prompt as a message.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Embedded};
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_actors::{Scope, new_id, seams::Images};
use dsh_events::{Block, Message, Role, Source};
use dsh_projections::fenced;
use url::Url;

use crate::connection::invalid;

/// What was typed comes first and in one piece, with each mention in its place. What the editor
/// attached follows.
pub async fn message(scope: &Scope, blocks: Vec<ContentBlock>) -> Result<Message> {
    let (mut typed, mut attached) = (String::new(), Vec::new());
    for block in blocks {
        match block {
            ContentBlock::Text(block) => typed += &block.text,
            ContentBlock::ResourceLink(link) => {
                let gap = if typed.ends_with(|c: char| !c.is_whitespace()) { " " } else { "" };
                typed += &format!("{gap}{} ", mention(&link.uri));
            }
            ContentBlock::Image(block) => attached.push(image(scope, &block.data).await?),
            ContentBlock::Resource(embedded) => attached.push(match embedded.resource {
                // The editor's text may not be saved yet, so the file is not read in its place.
                Embedded::TextResourceContents(it) => {
                    typed += &it.uri;
                    Block::text(format!("\n\n{}:\n{}", it.uri, fenced("", &it.text)))
                }
                Embedded::BlobResourceContents(it) => image(scope, &it.blob).await?,
                _ => return Err(invalid("an embedded resource must be text or an image")),
            }),
            _ => return Err(invalid("a prompt may hold text, images and resources, but no audio")),
        }
    }
    let typed = (!typed.trim().is_empty()).then(|| Block::text(typed));
    let content: Vec<_> = typed.into_iter().chain(attached).collect();
    ensure!(!content.is_empty(), invalid("the prompt is empty"));
    Ok(Message { id: new_id().into(), ..Message::new(Role::User, Source::User, content) })
}

/// A link to a file becomes an `@` reference, which brings the file in.
fn mention(uri: &str) -> String {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    match file.and_then(|url| url.to_file_path().ok()) {
        Some(path) if !path.to_string_lossy().contains('"') => format!("@\"{}\"", path.display()),
        _ => uri.into(),
    }
}

async fn image(scope: &Scope, base64: &str) -> Result<Block> {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| invalid("an image is not base64"))?;
    let images = scope.lookup::<Images>().context("the row images is off")?;
    let attachment = images.attach(bytes.into()).await;
    Ok(Block::Image { attachment: attachment.map_err(|error| invalid(format!("{error:#}")))? })
}
