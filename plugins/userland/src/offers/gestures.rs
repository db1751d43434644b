//! A plugin's reactions to the user: keys in its panel, words to complete, and leaving a session.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{Gesture, Reaction, Responder, Session};
use dsh_projections::{glimpse, one_line};
use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::{
    instance::Instance,
    link::parse,
    visit::{Visit, check_draft},
};

/// The user is waiting for the answer.
const GESTURE_LIMIT: Duration = Duration::from_secs(3);
const MOST_PROPOSALS: usize = 50;
const MOST_CHARS: usize = 200;

/// Gives the handler's input, if the gesture is meant for it.
type Pick = dyn Fn(&Gesture) -> Option<Value> + Send + Sync;

pub fn take_keys(instance: &Arc<Instance>, handler: u32, id: String) {
    let pick = move |gesture: &Gesture| match gesture {
        Gesture::Key { panel, key, draft } if *panel == id => {
            Some(json!({"key": key, "draft": draft}))
        }
        _ => None,
    };
    respond(instance, handler, Box::new(pick));
}

pub fn complete(instance: &Arc<Instance>, handler: u32, sign: char) {
    let pick = move |gesture: &Gesture| match gesture {
        Gesture::Complete { word } => word.strip_prefix(sign).map(Value::from),
        _ => None,
    };
    respond(instance, handler, Box::new(pick));
}

pub fn warn(instance: &Arc<Instance>, handler: u32) {
    let pick = |gesture: &Gesture| match gesture {
        Gesture::Leave { how } => Some(json!(how)),
        _ => None,
    };
    respond(instance, handler, Box::new(pick));
}

/// A handler that fails is reported, and then counts as having had nothing to say.
fn respond(instance: &Arc<Instance>, handler: u32, pick: Box<Pick>) {
    let own = instance.clone();
    let react = move |session: Session, gesture: Gesture| {
        let (instance, input) = (own.clone(), pick(&gesture).filter(|_| own.serves(session.id())));
        async move {
            let reaction = run(&instance, &session, handler, input?).await;
            let log = &instance.placement.log;
            reaction
                .inspect_err(|error| log(format!("its answer to the user failed: {error:#}")))
                .ok()
        }
        .boxed()
    };
    instance.scope.register(Responder(Box::new(react)));
}

async fn run(
    instance: &Arc<Instance>,
    session: &Session,
    handler: u32,
    input: Value,
) -> Result<Reaction> {
    let mut visit = Visit::new(instance, Some(session));
    visit.only_draws = true;
    let typed = input["draft"]["text"].clone();
    let said: Option<Reaction> = parse(visit.run_within(GESTURE_LIMIT, handler, input).await?)?;
    let mut reaction = said.unwrap_or_default();
    if let Some(draft) = reaction.draft.as_ref().filter(|draft| typed != draft.text) {
        check_draft(&draft.text)?;
    }
    reaction.proposals.truncate(MOST_PROPOSALS);
    for proposal in &mut reaction.proposals {
        check_draft(&proposal.text)?;
        (proposal.text, proposal.detail) =
            (one_line(&proposal.text), glimpse(&proposal.detail, MOST_CHARS));
    }
    let signed =
        |text: String| format!("Plugin {}: {}", instance.name(), glimpse(&text, MOST_CHARS));
    Ok(Reaction { warning: reaction.warning.map(signed), ..reaction })
}
