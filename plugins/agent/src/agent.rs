//! The actor of one session. It only starts and cancels the loop, which runs as its task.
//!
//! It remembers nothing that matters: a restarted agent finds what is owed in the journal.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{Address, CancellationToken, Reply, Scope, Session, SessionError};
use tokio::sync::watch;

use crate::turn::{Loop, Services};

pub struct Agent {
    session: Session,
    services: Arc<Services>,
    scope: Scope,
    address: Address<Self>,
    running: Option<Running>,
    /// How the latest run ended; `None` while it goes on.
    outcome: watch::Sender<Option<Result<(), SessionError>>>,
}

struct Running {
    cancel: CancellationToken,
    /// Whether new work has come that this run may be too far along to see.
    again: bool,
}

impl Agent {
    pub fn start(
        session: Session,
        services: Arc<Services>,
        scope: Scope,
        address: Address<Self>,
    ) -> Self {
        let mut agent = Self {
            session,
            services,
            scope,
            address,
            running: None,
            outcome: watch::Sender::new(None),
        };
        agent.wake();
        agent
    }

    pub fn wake(&mut self) {
        if let Some(running) = &mut self.running {
            return running.again = true;
        }
        let (cancel, address) = (CancellationToken::new(), self.address.clone());
        self.running = Some(Running { cancel: cancel.clone(), again: false });
        self.outcome.send_replace(None);
        let work = Loop {
            session: self.session.clone(),
            services: self.services.clone(),
            scope: self.scope.clone(),
        };
        self.scope.spawn_local(async move {
            let outcome = work.run(cancel).await;
            address.tell(|agent| agent.finished(outcome));
        });
    }

    pub fn cancel(&mut self) {
        if let Some(running) = &mut self.running {
            running.cancel.cancel();
            running.again = false;
        }
    }

    pub fn idle(&mut self) -> Reply<Result<()>> {
        let mut outcome = self.outcome.subscribe();
        Reply::later(async move {
            let ended = outcome.wait_for(Option::is_some).await?.clone();
            Ok(ended.unwrap_or(Ok(()))?)
        })
    }

    fn finished(&mut self, outcome: Result<(), SessionError>) {
        if self.running.take().is_some_and(|running| running.again) && outcome.is_ok() {
            self.wake();
        } else {
            self.outcome.send_replace(Some(outcome));
        }
    }
}
