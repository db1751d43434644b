//! When and in what form the model is told something.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Scope, Session,
    hooks::{PreStep, StepInput},
};
use dsh_events::Source;

/// A row that has something to say before a request. It speaks ahead of the user's messages, so
/// that a crash or a fork never parts a message from what it brought in.
pub trait Teller: Send + Sync + 'static {
    fn tell(&self, step: &mut StepInput) -> impl Future<Output = Result<()>> + Send;
}

pub fn before_each_request(scope: &Scope, teller: Arc<impl Teller>) {
    scope.around(PreStep, move |mut step, next| {
        let teller = teller.clone();
        async move {
            if !step.session.read(|state| state.settings.preset.no_context) {
                teller.tell(&mut step).await?;
            }
            next.run(step).await
        }
    });
}

/// What a person has typed for this step.
pub fn typed(step: &StepInput) -> impl Iterator<Item = &str> {
    let messages = step.messages.iter().filter(|message| message.source == Source::User);
    messages.flat_map(|message| message.texts())
}

pub fn is_visible(session: &Session, topic: &str) -> bool {
    session.read(|state| state.history.context(topic).is_some())
}

/// Tells `text` only if the model can see an earlier word on the topic.
pub fn take_back(session: &Session, topic: &str, text: &str) -> Result<()> {
    if is_visible(session, topic) {
        session.tell_context(topic, text.into())?;
    }
    Ok(())
}

/// `text` in a tag that it cannot close.
pub fn tagged(tag: &str, attributes: &[(&str, &str)], text: &str) -> String {
    let quoted = |(name, value): &(&str, &str)| format!(" {name}={}", serde_json::json!(value));
    let attributes: String = attributes.iter().map(quoted).collect();
    let text = text.replace(&format!("</{tag}"), &format!("<\\/{tag}"));
    format!("<{tag}{attributes}>\n{text}\n</{tag}>")
}

/// As many whole lines of `text` as fit in `bytes`, or else the start of its first.
pub fn start_of(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
}
