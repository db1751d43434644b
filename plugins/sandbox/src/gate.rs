//! Answers a warden's questions about connections: from the policy, or by asking the user on behalf
//! of the call that started the command.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_actors::Scope;
use dsh_actors::seams::{Approval, Host};
use dsh_actors::tool::Invocation;
use dsh_events::{Effects, SessionId};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::enclosure::Enclosure;
use crate::link::Link;
use crate::relayed::Relayed;
use crate::wire::{Channel, ToGate};

/// A command's wish to connect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wish {
    host: Host,
    /// The sessions that work in the command's workspace.
    sessions: Vec<SessionId>,
    /// The session that the command claims to be of.
    named: Option<String>,
}

/// The sessions that have made calls, each with its latest call that could start a command.
#[derive(Default)]
pub struct Callers(Mutex<HashMap<SessionId, Option<Arc<Caller>>>>);

struct Caller {
    call: Invocation,
    /// The lock is held through a question, so that the user is asked once about many connections
    /// to one host.
    asking: tokio::sync::Mutex<()>,
    /// The answers so far, by the rule that each covers. A yes for "once" lasts as long as this
    /// caller does.
    answers: Mutex<HashMap<String, bool>>,
    /// What the model has yet to be told.
    refusals: Mutex<Vec<String>>,
}

impl Callers {
    pub fn note(&self, call: &Invocation) {
        let mut all = self.0.lock();
        let latest = all.entry(call.session.id().clone()).or_default();
        if call.effects == Effects::Irreversible {
            let untold = latest.take().map(|it| std::mem::take(&mut *it.refusals.lock()));
            let (asking, answers, refusals) =
                (Default::default(), Mutex::default(), Mutex::new(untold.unwrap_or_default()));
            *latest = Some(Arc::new(Caller { call: call.clone(), asking, answers, refusals }));
        }
    }

    pub fn knows(&self, session: &SessionId) -> bool {
        self.0.lock().contains_key(session)
    }

    /// Adds a session that uses the sandbox without a call that could be noted.
    pub fn admit(&self, session: &SessionId) {
        self.0.lock().entry(session.clone()).or_default();
    }

    pub fn take_refusals(&self, session: &SessionId) -> Vec<String> {
        let caller = self.0.lock().get(session).cloned().flatten();
        caller.map(|it| std::mem::take(&mut *it.refusals.lock())).unwrap_or_default()
    }

    /// Returns whether the session, or one of its subagents, had made any call.
    pub fn forget(&self, session: &SessionId) -> bool {
        self.0.lock().extract_if(|id, _| ends_with(id, session)).count() > 0
    }

    /// Returns `None` if there is no call on whose behalf the user could be asked.
    pub async fn decide(scope: &Scope, wish: &Wish) -> Option<bool> {
        let callers = Arc::clone(scope.registered::<Arc<Self>>().first()?);
        let caller = callers.find(&wish.sessions, wish.named.as_deref())?;
        Some(caller.may_reach(&scope.lookup::<Approval>()?, &wish.host).await)
    }

    /// The one of `sessions` that a command names, or any if it has dropped the name.
    fn find(&self, sessions: &[SessionId], named: Option<&str>) -> Option<Arc<Caller>> {
        let all = self.0.lock();
        let callers = || sessions.iter().filter_map(|id| all.get(id)?.clone());
        callers()
            .find(|it| Some(it.call.session.id().as_str()) == named)
            .or_else(|| callers().next())
    }
}

/// Whether the end of `ended` is the end of `session` too.
pub fn ends_with(session: &SessionId, ended: &SessionId) -> bool {
    session == ended || session.split().0 == *ended
}

impl Caller {
    async fn may_reach(&self, approval: &Approval, host: &Host) -> bool {
        let covered = host.rule().to_string();
        let known = || self.answers.lock().get(&covered).copied();
        if let Some(answer) = known() {
            return answer;
        }
        let _alone = self.asking.lock().await;
        if let Some(answer) = known() {
            return answer;
        }
        let outcome = approval.reach(&self.call, host, None).await;
        self.answers.lock().insert(covered, outcome.is_ok());
        outcome.map_err(|error| self.refusals.lock().push(error.message)).is_ok()
    }
}

/// Returns when the warden has gone. `sessions` gives those that work in the enclosure's workspace.
pub async fn serve(
    warden: Link,
    enclosure: Arc<Enclosure>,
    scope: Scope,
    relayed: Arc<Relayed>,
    sessions: impl Fn() -> Vec<SessionId>,
) {
    let decide = |host: Host, named: Option<String>| {
        let (wish, enclosure, scope, relayed) =
            (Wish { host, sessions: sessions(), named }, &enclosure, &scope, &relayed);
        async move {
            let host = &wish.host;
            if enclosure.policy.hosts.iter().any(|it| it.covers(host)) {
                return true;
            }
            let answer = match Callers::decide(scope, &wish).await {
                None => relayed.ask(wish.clone()).await,
                answer => answer,
            };
            answer.unwrap_or_else(|| {
                enclosure
                    .tell(format!("{host} was not reached; --allow-host {host} would allow it"));
                false
            })
        }
    };
    let mut open = FuturesUnordered::new();
    loop {
        let received = tokio::select! {
            received = warden.receive::<ToGate>() => received,
            Some(()) = open.next() => continue,
        };
        match received {
            Ok((ToGate::Reach { host, session }, mut attached)) => {
                let Some(Ok(asker)) = attached.pop().map(Channel).map(Link::new) else { continue };
                let decision = decide(host, session);
                open.push(async move {
                    tokio::select! {
                        allowed = decision => drop(asker.send(&allowed, &[]).await),
                        // The command has ended, which takes the question back.
                        _ = asker.receive::<()>() => {}
                    }
                });
            }
            Ok((ToGate::Tell(notice), _)) => enclosure.tell(notice),
            Err(_) => return,
        }
    }
}
