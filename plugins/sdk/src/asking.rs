//! Approvals and questions, as requests to a client that has asked for them.
//!
//! The original sends no requests, so a client that was written for it would never answer one.

use std::sync::{Arc, atomic::Ordering};

use dsh_actors::{
    BoxFuture, Session,
    seams::{Person, Verdict},
};
use dsh_events::{ApprovalAsked, Decision, QuestionAnswer, QuestionAsked, QuestionId};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Server;

pub struct Client(pub Arc<Server>);

#[derive(Deserialize)]
struct Decided {
    outcome: Decision,
    /// What the model should do instead.
    message: Option<String>,
}

#[derive(Deserialize)]
struct Answered {
    answers: Vec<QuestionAnswer>,
}

impl Client {
    /// An answer that makes no sense counts as none, and the session is told why.
    async fn ask<T: DeserializeOwned>(
        &self,
        session: &Session,
        method: &str,
        asked: &(impl Serialize + Sync),
    ) -> Option<T> {
        let reporter = self.0.reporter(session.id())?;
        reporter.feed.caught_up().await;
        let mut params = serde_json::to_value(asked).ok()?;
        params["sessionId"] = reporter.subject.name.clone().into();
        let answer = serde_json::from_value(self.0.request(method, params).await?);
        answer
            .map_err(|error| session.notify(format!("the answer to {method} is wrong: {error}")))
            .ok()
    }
}

impl Person for Client {
    fn serves(&self, _: &Session) -> bool {
        self.0.answers.load(Ordering::Relaxed)
    }

    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        Box::pin(async move {
            let Decided { outcome, message } = self.ask(session, "approval/request", asked).await?;
            Some(match outcome {
                Decision::AllowedOnce => Verdict::Once,
                Decision::AllowedForSession => Verdict::ForSession,
                Decision::AllowedAlways => Verdict::Always,
                _ => Verdict::No(message),
            })
        })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async move {
            let Answered { answers } = self.ask(session, "question/request", asked).await?;
            let answer_to = |id: &QuestionId| answers.iter().find(|it| it.id == *id).cloned();
            asked.questions.iter().map(|question| answer_to(&question.id)).collect()
        })
    }
}
