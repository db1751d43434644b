//! Puts a request to the user wherever they are: at a front end of this process, or of another.

use dsh_events::Effects;
use dsh_projections::SessionState;

use crate::{
    Registered, Scope, Session, new_id,
    seams::{Answerer, Consultation, OpenConsultation, Response, Sessions},
};

impl Scope {
    /// The front end of this process that can ask about the session.
    pub fn answerer_for(&self, session: &Session) -> Option<Registered<Answerer>> {
        let serves =
            |it: &&Registered<Answerer>| it.scope.call(|| it.0.serves(session)).unwrap_or(false);
        self.registered::<Answerer>().iter().find(serves).cloned()
    }

    /// Whether a request would wait for an answer, as far as can be told without making one.
    pub fn can_consult(&self, session: &Session) -> bool {
        self.answerer_for(session).is_some() || session.read(|state| state.settings.durable)
    }

    /// The first answer to a request that is in the journal. `None` if nobody is there, which in
    /// a durable run is never the case: somebody may yet come.
    pub async fn consult(&self, session: &Session, request: Consultation) -> Option<Response> {
        // The request is made again after a reload, so it need not hold one off unless a command is
        // waiting for the answer.
        let is_running = |state: &SessionState| {
            let calls = state.position.open_calls().iter();
            let inner = calls.clone().flat_map(|it| state.position.calls_within(&it.call.id));
            calls.chain(inner).any(|it| matches!(it.started, Some((_, Effects::Irreversible))))
        };
        let _aside = (!session.read(is_running)).then(|| self.stand_aside(session.id().as_str()));
        let root = self.root_of(session).await.ok()?;
        loop {
            let open = OpenConsultation {
                id: new_id(),
                session: session.id().clone(),
                request: request.clone(),
            };
            let posted = async { self.wanted::<Sessions>().await?.post(root.clone(), open).await };
            let Ok(posted) = posted.await else { return self.ask_here(session, &request).await };
            let here = async {
                let response = self.ask_here(session, &request).await;
                if response.is_none() && root.read(|state| state.settings.durable) {
                    let id = root.id();
                    session
                        .notify(format!("the run waits for you; \"dsh approve {id}\" shows why"))
                        .ok();
                    std::future::pending::<()>().await;
                } else if response.is_none() {
                    posted.unattended.await;
                }
                response
            };
            tokio::select! {
                response = here => return response,
                response = posted.response => if response.is_some() {
                    return response;
                }
            }
        }
    }

    /// `None` if nobody is there. A front end that stops has not said no: its next life is asked, and
    /// if the process is ending, the request stays open for a resume.
    pub(super) async fn ask_here(
        &self,
        session: &Session,
        request: &Consultation,
    ) -> Option<Response> {
        loop {
            if self.answerer_for(session).is_none() {
                self.settled().await;
            }
            let person = self.answerer_for(session)?;
            let ask = async {
                match request {
                    Consultation::Approval(it) => {
                        person.0.approve(session, it).await.map(Response::Verdict)
                    }
                    Consultation::Questions(it) => {
                        person.0.answer(session, it).await.map(Response::Answers)
                    }
                }
            };
            if let Ok(response) = person.scope.run(ask).await {
                return response;
            }
        }
    }
}
