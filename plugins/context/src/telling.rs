//! When and in what form the model is told something.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Scope, Session,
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

/// A teller that reads the user's files, and records in the ledger what became of each.
struct Reader(Box<dyn Fn(StepInput) -> BoxFuture<'static, Result<()>> + Send + Sync>);

/// Does what [`before_each_request`] does, and has the teller take part in a [`survey`] too.
pub fn from_files(scope: &Scope, teller: Arc<impl Teller>) {
    before_each_request(scope, teller.clone());
    scope.register(Reader(Box::new(move |mut step| {
        let teller = teller.clone();
        Box::pin(async move { teller.tell(&mut step).await })
    })));
}

/// Fills a draft's ledger as its first request would.
pub async fn survey(scope: &Scope, draft: &Session) -> Result<()> {
    let at = draft.read(|state| state.position.at());
    for reader in scope.registered::<Reader>().iter() {
        (reader.0)(StepInput { session: draft.clone(), at, messages: Vec::new() }).await?;
    }
    Ok(())
}

/// What a person has typed for this step.
pub fn typed(step: &StepInput) -> impl Iterator<Item = &str> {
    let messages = step.messages.iter().filter(|message| message.source == Source::User);
    messages.flat_map(|message| message.texts())
}

/// Tells `text` only if the model can see an earlier word on the topic.
pub fn take_back(session: &Session, topic: &str, text: &str) -> Result<()> {
    if session.read(|state| state.history.context(topic).is_some()) {
        session.tell_context(topic, text.into())?;
    }
    Ok(())
}

/// Puts `text` in a tag that it cannot close.
pub fn tagged(tag: &str, attributes: &[(&str, &str)], text: &str) -> String {
    let quoted = |(name, value): &(&str, &str)| format!(" {name}={}", serde_json::json!(value));
    let attributes: String = attributes.iter().map(quoted).collect();
    let text = text.replace(&format!("</{tag}"), &format!("<\\/{tag}"));
    format!("<{tag}{attributes}>\n{text}\n</{tag}>")
}

/// Returns as many whole lines of `text` as fit in `bytes`, or else the start of its first.
pub fn start_of(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
}
