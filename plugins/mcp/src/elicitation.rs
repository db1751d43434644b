//! Puts a server's questions to the user whose call it is serving.

use std::sync::Arc;

use dsh_actors::{
    CancellationToken,
    seams::{Approval, Proposal},
    tool::Invocation,
};
use dsh_events::{Question, QuestionAnswer, QuestionOption};
use dsh_projections::glimpse;
use parking_lot::Mutex;
use rmcp::model::{ElicitResult, ElicitationAction};
use serde_json::{Map, Value};

use crate::call::Line;

/// What the user types to give no value.
const SKIP: &str = "-";
const SHOWN_CHARACTERS: usize = 2000;

/// The calls that a server is working on, each with a token that is cancelled when the call ends.
#[derive(Clone, Default)]
pub struct Callers(Arc<Mutex<Vec<(Invocation, CancellationToken)>>>);

/// While it lives, the server may ask this call's user.
pub struct Calling {
    callers: Callers,
    ended: CancellationToken,
}

impl Drop for Calling {
    fn drop(&mut self) {
        self.ended.cancel();
        self.callers.0.lock().retain(|(_, ended)| !ended.is_cancelled());
    }
}

impl Callers {
    pub fn enter(&self, call: &Invocation) -> Calling {
        let ended = CancellationToken::new();
        self.0.lock().push((call.clone(), ended.clone()));
        Calling { callers: self.clone(), ended }
    }

    /// A question does not say which call it is for, so it is put only if all are of one tree.
    fn asked(&self) -> Option<(Invocation, CancellationToken)> {
        let calls = self.0.lock();
        let root = |call: &Invocation| call.session.id().split().0;
        calls.last().filter(|last| calls.iter().all(|it| root(&it.0) == root(&last.0))).cloned()
    }
}

/// With nobody to ask, the question is cancelled.
pub async fn elicit(line: &Line, request: &Value) -> ElicitResult {
    let answered = async {
        let (approval, (call, ended)) =
            line.scope.lookup::<Approval>().zip(line.callers.asked())?;
        let _waiting = line.activity.pause();
        ended.run_until_cancelled(ask(&approval, &call, &line.name, request)).await?
    };
    answered.await.unwrap_or(ElicitResult::new(ElicitationAction::Cancel))
}

async fn ask(
    approval: &Approval,
    call: &Invocation,
    server: &str,
    request: &Value,
) -> Option<ElicitResult> {
    let (schema, none) = (&request["requestedSchema"], Map::new());
    let fields = schema["properties"].as_object().unwrap_or(&none);
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
    };
    let message = glimpse(request["message"].as_str().unwrap_or_default(), SHOWN_CHARACTERS);
    let proposal = Proposal {
        id: "elicitation",
        header: "MCP",
        question: format!("The MCP server {server} asks: {message}"),
        detail: fields.iter().map(|(name, field)| format!("- {}\n", title(name, field))).collect(),
        choices: [if fields.is_empty() { "Accept" } else { "Answer" }, "Decline"],
    };
    if !approval.propose(call, proposal).await.ok()?.0 {
        return Some(ElicitResult::new(ElicitationAction::Decline));
    }
    let (mut content, mut open) = (Map::new(), fields.iter().collect::<Vec<_>>());
    // A field whose answer does not fit is asked again.
    while !open.is_empty() {
        let questions = open.iter().map(|(name, field)| question(name, field, is_required(name)));
        let answers = approval.ask(call.clone(), questions.collect()).await.ok()?.await.ok()?;
        let mut has_typed = false;
        open.retain(|(name, field)| {
            let said =
                answers.iter().find(|it| it.id.as_str() == **name).map(words).unwrap_or_default();
            has_typed |= !said.is_empty();
            let value = if said.is_empty() {
                field.get("default").cloned()
            } else {
                value_of(field, &said)
            };
            let is_open = value.is_none() && (is_required(name) || !said.is_empty());
            content.extend(value.map(|value| ((*name).clone(), value)));
            is_open
        });
        if !open.is_empty() && !has_typed {
            return Some(ElicitResult::new(ElicitationAction::Decline));
        }
    }
    Some(ElicitResult::new(ElicitationAction::Accept).with_content(content.into()))
}

fn title(name: &str, field: &Value) -> String {
    let mut text = field["title"].as_str().unwrap_or(name).to_owned();
    text.extend(field["description"].as_str().map(|about| format!(": {about}")));
    glimpse(&text, SHOWN_CHARACTERS)
}

fn question(name: &str, field: &Value, is_required: bool) -> Question {
    let option = |(label, _)| QuestionOption { label, description: None };
    let options: Vec<_> = choices(field).into_iter().map(option).collect();
    let mut question = title(name, field);
    question
        .extend(field["type"].as_str().filter(|_| options.is_empty()).map(|it| format!(" ({it})")));
    match field.get("default") {
        Some(default) => question += &format!(" [{SKIP} for {default}]"),
        None if !is_required => question += &format!(" [{SKIP} for none]"),
        None => {}
    }
    let multi_select = field["type"] == "array";
    Question { id: name.into(), question, header: None, detail: None, options, multi_select }
}

/// Each label, and the value that it stands for.
fn choices(field: &Value) -> Vec<(String, Value)> {
    if field["type"] == "boolean" {
        return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
    }
    let field = field.get("items").unwrap_or(field);
    let listed = ["enum", "oneOf", "anyOf"].iter().filter_map(|key| field[key].as_array());
    let choice = |choice: &Value| {
        let value = choice.get("const").unwrap_or(choice);
        Some((choice["title"].as_str().or(value.as_str())?.to_owned(), value.clone()))
    };
    listed.flatten().filter_map(choice).collect()
}

fn words(answer: &QuestionAnswer) -> Vec<&str> {
    let all = answer.selected.iter().chain(&answer.custom).map(|word| word.trim());
    all.filter(|word| !word.is_empty() && *word != SKIP).collect()
}

/// Returns `None` if the field cannot take the answer. Finer rules, such as a range, are the
/// server's to check.
fn value_of(field: &Value, said: &[&str]) -> Option<Value> {
    let choices = choices(field);
    let one = |word: &&str| match field["type"].as_str() {
        _ if !choices.is_empty() => {
            let is_it = |it: &&(String, Value)| it.0.eq_ignore_ascii_case(word) || it.1 == **word;
            choices.iter().find(is_it).map(|(_, value)| value.clone())
        }
        Some("integer") => word.parse::<i64>().ok().map(Value::from),
        Some("number") => word.parse().ok().map(Value::Number),
        _ => Some((*word).into()),
    };
    if field["type"] == "array" { said.iter().map(one).collect() } else { one(said.first()?) }
}
