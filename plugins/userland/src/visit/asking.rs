//! A plugin's questions to the user.

use std::time::Duration;

use anyhow::{Result, ensure};
use dsh_actors::{Session, seams::Approval, tool::Invocation};
use dsh_events::{CallId, Effects, Event, Question, QuestionAnswer, QuestionOption, ScriptAnswer};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Visit;

const MOST_QUESTIONS: usize = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Form {
    pub fields: Vec<Field>,
    pub timeout_ms: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub question: String,
    pub detail: Option<String>,
    #[serde(default)]
    pub options: Vec<QuestionOption>,
    #[serde(default)]
    pub multiple: bool,
}

/// Records the answer when it is dropped, so that a question that is taken back is closed too.
struct Open<'a>(&'a Session, ScriptAnswer);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let answer = std::mem::take(&mut self.1);
        let is_open = self.0.read(|state| {
            state.approvals.questions.iter().any(|it| Some(&it.call_id) == answer.question.as_ref())
        });
        if is_open || !answer.key.is_empty() {
            // If the journal has failed, the sync that follows says so.
            self.0.append(Event::ScriptAnswer(answer.into())).ok();
        }
    }
}

impl Visit {
    /// Gives an answer for each field, or null if the time ran out.
    pub async fn ask(&self, Form { fields, timeout_ms }: Form, key: String) -> Result<Value> {
        ensure!(
            (1..=MOST_QUESTIONS).contains(&fields.len()),
            "a form has 1 to {MOST_QUESTIONS} questions"
        );
        if let Some(answers) = self.recall_answer(&key).await? {
            return Ok(answers);
        }
        let (session, plugin) = (self.session()?, self.instance.name());
        // The id and the header say who is asking, so that no question can pass for the harness's own.
        let question = |(place, field): (usize, Field)| Question {
            id: format!("from-{plugin}{}", "+".repeat(place)).into(),
            header: Some(format!("Plugin {plugin}")),
            question: field.question,
            detail: field.detail,
            options: field.options,
            multi_select: field.multiple,
        };
        let questions: Vec<_> = fields.into_iter().enumerate().map(question).collect();
        let call = self.call.clone().unwrap_or_else(|| standing_for(session, plugin, &key));
        // A call has one open question at a time.
        let _floor = self.floor.lock().await;
        let question = Some(call.call_id.clone());
        let mut open =
            Open(session, ScriptAnswer { plugin: plugin.into(), question, ..Default::default() });
        let asking = self.seam::<Approval>()?.ask(call, questions.clone()).await?;
        let limit = timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let value = match tokio::time::timeout(limit, asking).await {
            Ok(answers) => {
                let answers = answers?;
                questions.iter().map(|question| answer_to(question, &answers)).collect()
            }
            Err(_) => Value::Null,
        };
        (open.1.key, open.1.value) = (key, value.clone());
        drop(open);
        session.sync().await?;
        Ok(value)
    }
}

/// What a question belongs to when its handler is about no call.
fn standing_for(session: &Session, plugin: &str, key: &str) -> Invocation {
    Invocation {
        session: session.clone(),
        call_id: CallId::from(format!("plugin-question-{key}")),
        name: plugin.into(),
        arguments: Default::default(),
        effects: Effects::ReadOnly,
        escalation: None,
        granted: None,
        earlier_intent: None,
    }
}

fn answer_to(question: &Question, answers: &[QuestionAnswer]) -> Value {
    let given = answers.iter().find(|answer| answer.id == question.id).cloned();
    let QuestionAnswer { selected, custom, .. } = given.unwrap_or_default();
    match question.multi_select {
        true => selected.into_iter().chain(custom).collect(),
        false => json!(custom.or(selected.into_iter().next())),
    }
}
