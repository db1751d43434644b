//! Approvals and questions, which wait for whichever tab answers first, however long none is open.

use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_actors::{
    BoxFuture, Session, new_id,
    seams::{Consultation, Person, Response, Verdict},
};
use dsh_events::{ApprovalAsked, CallId, Question, QuestionAnswer, QuestionAsked, ROOT, SessionId};
use dsh_projections::ToolCard;
use serde::Serialize;
use tokio::sync::{oneshot, watch};
use ts_rs::TS;

use crate::app::App;

#[derive(Clone, Serialize, TS)]
pub struct Ask {
    /// The id is new at each asking, so an answer reaches only the request that it was meant for.
    id: String,
    session: SessionId,
    root: SessionId,
    /// The label of the subagent that asks. It is empty for a root.
    label: String,
    body: AskBody,
}

#[derive(Clone, Serialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum AskBody {
    Approval {
        asked: Box<ApprovalAsked>,
        /// What "for this session" and "always" would allow. Without it they are not offered.
        rule: Option<String>,
        diff: Option<String>,
    },
    Questions {
        call_id: CallId,
        questions: Vec<Question>,
    },
}

pub struct Open {
    pub ask: Ask,
    request: Consultation,
    reply: oneshot::Sender<Response>,
}

#[derive(Default)]
pub struct Asks(pub watch::Sender<Vec<Open>>);

/// Takes the request back when its call is cancelled.
struct Withdrawal<'a>(&'a Asks, String);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.close(&self.1);
    }
}

impl Asks {
    async fn put(
        &self,
        session: &Session,
        request: Consultation,
        body: AskBody,
    ) -> Option<Response> {
        let (id, label) = (session.id(), session.read(|it| it.family.descriptor.label.clone()));
        let ask = Ask { id: new_id(), session: id.clone(), root: id.relative(ROOT), label, body };
        let (_withdrawal, (reply, replied)) =
            (Withdrawal(self, ask.id.clone()), oneshot::channel());
        self.0.send_modify(|open| open.push(Open { ask, request, reply }));
        replied.await.ok()
    }

    /// A reply that does not fit leaves the request open.
    pub fn reply(&self, id: &str, reply: Response) -> Result<()> {
        let gone = "that request is no longer open: it was answered elsewhere, or taken back";
        self.0.borrow().iter().find(|it| it.ask.id == id).context(gone)?.request.check(&reply)?;
        self.close(id).and_then(|open| open.reply.send(reply).ok()).context(gone)
    }

    fn close(&self, id: &str) -> Option<Open> {
        let mut closed = None;
        self.0.send_if_modified(|open| {
            closed = open.extract_if(.., |open| open.ask.id == id).next();
            closed.is_some()
        });
        closed
    }
}

/// The person at any of the server's tabs.
pub struct Browser(pub Arc<App>);

impl Person for Browser {
    fn serves(&self, session: &Session) -> bool {
        self.0.holds.on_tree(session.id()).is_some_and(|hold| hold.session().is_some())
    }

    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        let diff = session.read(|state| {
            ToolCard::new(&state.position.call(&asked.call_id)?.call).proposed_diff()
        });
        let rule = asked.rule.as_ref().map(ToString::to_string);
        let body = AskBody::Approval { asked: Box::new(asked.clone()), rule, diff };
        Box::pin(async move {
            match self
                .0
                .asks
                .put(session, Consultation::Approval(asked.clone().into()), body)
                .await?
            {
                Response::Verdict(verdict) => Some(verdict),
                Response::Answers(_) => None,
            }
        })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        let QuestionAsked { call_id, questions } = asked.clone();
        let body = AskBody::Questions { call_id, questions };
        Box::pin(async move {
            match self.0.asks.put(session, Consultation::Questions(asked.clone()), body).await? {
                Response::Answers(answers) => Some(answers),
                Response::Verdict(_) => None,
            }
        })
    }
}
