//! The events of waiting for the user: `PermissionRequest` and `Notification`.
//!
//! The row comes before the front ends, so it is asked first, and passes each request on to them.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Registered, Session,
    seams::{Answerer, Person, Verdict},
};
use dsh_events::{ApprovalAsked, Phase, QuestionAnswer, QuestionAsked};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    calls::{fields, view},
    engine::{Engine, halt},
    file::Point,
};

/// How long the hooks have before the user is asked too. Some wait for the user themselves.
const HEAD_START: Duration = Duration::from_secs(1);

pub struct Doorman(pub Arc<Engine>);

impl Person for Doorman {
    /// Hooks take part only beside a front end, since they must not make it seem that someone is
    /// there.
    fn serves(&self, session: &Session) -> bool {
        let points = [Point::PermissionRequest, Point::Notification];
        points.into_iter().any(|point| self.0.knows_of(session, point))
            && self.0.front_end(session).is_some()
    }

    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        let by_hook = async {
            match self.0.judge(session, asked).await {
                Ok(Some(verdict)) => verdict,
                _ => pending().await,
            }
        };
        let by_user = async {
            if self.0.knows_of(session, Point::PermissionRequest) {
                sleep(HEAD_START).await;
            }
            let user = self.0.front_end(session)?;
            let message = format!("dsh needs your permission to use {}", asked.tool_name);
            self.0.announce(session, "permission_prompt", message);
            user.scope.run(async { user.0.approve(session, asked).await }).await.ok()?
        };
        Box::pin(async {
            tokio::select! {
                verdict = by_hook => Some(verdict),
                verdict = by_user => verdict,
            }
        })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async {
            let user = self.0.front_end(session)?;
            self.0.announce(session, "permission_prompt", "dsh has a question for you".into());
            user.scope.run(async { user.0.answer(session, asked).await }).await.ok()?
        })
    }
}

impl Engine {
    fn front_end(&self, session: &Session) -> Option<Registered<Answerer>> {
        let all = self.scope.registered::<Answerer>();
        let mut others = all.iter().filter(|it| it.scope.name() != self.scope.name());
        others.find(|it| it.scope.call(|| it.0.serves(session)).unwrap_or(false)).cloned()
    }

    /// A refusal outranks a yes.
    async fn judge(&self, session: &Session, asked: &ApprovalAsked) -> Result<Option<Verdict>> {
        let key = (session.id().clone(), asked.call_id.clone());
        let Some(call) = self.undecided.lock().get(&key).cloned() else { return Ok(None) };
        let (book, mut round) = (self.book(session).await?, self.round(session));
        let (mut is_allowed, mut is_doubted) = (false, false);
        for hook in book.at(Point::PermissionRequest) {
            let Some(view) = view(hook, &call) else { continue };
            let mut fields = fields(&view, &call);
            fields["dsh_permission"] = json!(asked.wanted);
            let reply = round.run(hook, fields).await?;
            reply.halt.as_ref().map(|why| halt(session, why)).transpose()?;
            if let Some(why) = reply.block.or(reply.halt) {
                return Ok(Some(Verdict::No(Some(format!("(through a hook) {why}")))));
            }
            is_allowed |= reply.allows;
            is_doubted |= reply.ask.is_some();
        }
        is_allowed &= !is_doubted;
        if is_allowed && !self.config.may_approve {
            session.notify(
                "a PermissionRequest hook would allow this; for that to count, run: \
                 dsh config set hooks '{mayApprove: true}'",
            )?;
        }
        Ok((is_allowed && self.config.may_approve).then_some(Verdict::Once))
    }

    /// Nothing waits for these hooks.
    fn announce(self: &Arc<Self>, session: &Session, kind: &'static str, message: String) {
        let (engine, session) = (self.clone(), session.clone());
        let fields = json!({"notification_type": kind, "title": "dsh", "message": message});
        self.scope.spawn(async move {
            engine.fire(&session, Point::Notification, Some(kind), fields).await.ok();
        });
    }

    /// Call it when a turn is about to end. It tells the hooks if no other turn follows soon.
    pub fn watch_for_idleness(self: &Arc<Self>, root: &Session) {
        if !self.knows_of(root, Point::Notification) {
            return;
        }
        let (engine, id) = (self.clone(), root.id().clone());
        let at = root.read(|state| state.position.at());
        self.scope.spawn(async move {
            sleep(Duration::from_millis(engine.config.idle_after_ms)).await;
            // It may have been closed meanwhile.
            let begun = engine.trees.lock().get(&id).and_then(|tree| tree.begun.clone());
            if let Some(root) = begun.map(|begun| begun.root)
                && root.read(|it| it.position.phase() == Phase::Idle && it.position.at() == at)
                && engine.front_end(&root).is_some()
            {
                engine.announce(&root, "idle_prompt", "dsh is waiting for your input".into());
            }
        });
    }
}
