//! The row `rehearsal-cast`: stands in for every model and for the user, so that a plugin can be tested with no key.

use std::{collections::VecDeque, future::ready};

use dsh_actors::{
    BoxFuture, Context, Plugin, Session,
    hooks::LlmStream,
    seams::{Answerer, ChunkStream, LlmCall, Person, Verdict},
};
use dsh_events::{ApprovalAsked, Question, QuestionAnswer, QuestionAsked, Role};
use futures_util::{FutureExt, StreamExt, stream::iter};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scripted::{Answer, Call};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// Each request to any model takes the first of these that fits it. With none left, the answer is "done".
    model: Vec<Line>,
    /// The user's answers to questions and approvals, in order. With none left, nobody is there.
    user: VecDeque<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Line {
    /// It fits only a request that has this text after the model's last answer.
    when: String,
    text: String,
    calls: Vec<Call>,
}

pub fn plugin() -> Plugin {
    Plugin::new("rehearsal-cast", |Config { model, user }, cx: &Context| {
        let lines = Mutex::new(model);
        cx.around(LlmStream, move |call, _| ready(Ok(speak(&mut lines.lock(), &call))));
        cx.register(Answerer(Box::new(User(Mutex::new(user)))));
        Ok(())
    })
}

fn speak(lines: &mut Vec<Line>, LlmCall { request, .. }: &LlmCall) -> ChunkStream {
    let messages = request.history.iter().rev().map(|entry| &entry.message);
    let new: String =
        messages.take_while(|it| it.role != Role::Assistant).map(|it| it.text()).collect();
    let Line { text, calls, .. } = match lines.iter().position(|line| new.contains(&line.when)) {
        Some(place) => lines.remove(place),
        None => Line { text: "done".into(), ..Line::default() },
    };
    let answer = Answer { text, calls, reasoning: String::new() };
    iter([Ok(answer.chunks(Some(request.tokens())))]).boxed()
}

struct User(Mutex<VecDeque<String>>);

impl Person for User {
    fn serves(&self, _: &Session) -> bool {
        !self.0.lock().is_empty()
    }

    fn approve<'a>(
        &'a self,
        _: &'a Session,
        _: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        let verdict = |said: String| match said.eq_ignore_ascii_case("yes") {
            true => Verdict::Once,
            false => Verdict::No(None),
        };
        ready(self.0.lock().pop_front().map(verdict)).boxed()
    }

    fn answer<'a>(
        &'a self,
        _: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        let answer = |Question { id, options, multi_select, .. }: &Question| {
            let said = self.0.lock().pop_front()?;
            let parts = if *multi_select { said.split(", ").collect() } else { vec![&*said] };
            let is_choice = parts.iter().all(|part| options.iter().any(|it| it.label == *part));
            let selected = parts.into_iter().filter(|_| is_choice).map(String::from).collect();
            Some(QuestionAnswer { id: id.clone(), selected, custom: (!is_choice).then_some(said) })
        };
        ready(asked.questions.iter().map(answer).collect()).boxed()
    }
}
