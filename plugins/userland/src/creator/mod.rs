//! The row `preset-creator`: the agent looks at the harness, and adds to it with the user's approval.

mod tools;
mod workshop;

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    Context, Kernel, Launch, NoConfig, Plugin, Scope, Session,
    hooks::{AgentWake, PreStep, SessionClose, StepInput},
    seams::{CodeRuntime, Journal},
};
use dsh_events::SessionId;
use parking_lot::Mutex;

use self::workshop::Workshop;

const BRIEF: &str = include_str!("brief.md");

pub fn plugin() -> Plugin {
    Plugin::new("creator", start).injects::<CodeRuntime>().injects::<Journal>()
}

struct Creator {
    scope: Scope,
    kernel: Kernel,
    launch: Arc<Launch>,
    runtime: CodeRuntime,
    journal: Journal,
    /// They are kept by the root of their tree.
    workshops: Mutex<HashMap<SessionId, Arc<Workshop>>>,
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let creator = Arc::new(Creator {
        scope: cx.scope.clone(),
        kernel: cx.kernel.clone(),
        launch: cx.launch.clone(),
        runtime: cx.inject()?,
        journal: cx.inject()?,
        workshops: Mutex::default(),
    });
    let own = creator.clone();
    cx.on(AgentWake, move |session| {
        let own = own.clone();
        async move { own.workshop(&session).await.map(drop) }
    });
    let own = creator.clone();
    cx.around(PreStep, move |input: StepInput, next| {
        let own = own.clone();
        async move {
            if own.workshop(&input.session).await?.is_some() && input.session.id().is_root() {
                input.session.tell_context("creator", BRIEF.into())?;
            }
            next.run(input).await
        }
    });
    let own = creator.clone();
    cx.command_source(move |session| {
        let own = own.clone();
        async move { Ok(own.workshop(&session).await?.map(|it| it.commands()).unwrap_or_default()) }
    });
    let own = creator.clone();
    cx.on(SessionClose, move |session: Session| {
        let workshop = own.workshops.lock().remove(session.id());
        async move {
            if let Some(workshop) = workshop {
                workshop.close().await;
            }
            Ok(())
        }
    });
    tools::add(cx, &creator)
}

impl Creator {
    fn is_chosen(&self, session: &Session) -> bool {
        session.read(|it| it.settings.preset.rows.iter().any(|row| **row == **self.scope.name()))
    }

    /// Gives the workshop of the session's tree, with all that its journal says is loaded. A tree
    /// has one for as long as its root's preset names this row.
    async fn workshop(&self, session: &Session) -> Result<Option<Arc<Workshop>>> {
        if !self.is_chosen(session) {
            self.workshops.lock().remove(session.id());
            return Ok(None);
        }
        let root = match session.id().is_root() {
            true => session.clone(),
            false => self.journal.open(session.id().split().0).await?,
        };
        if !self.is_chosen(&root) {
            return Ok(None);
        }
        let id = root.id().clone();
        let new = || Arc::new(Workshop::new(self, root));
        let workshop = self.workshops.lock().entry(id).or_insert_with(new).clone();
        workshop.restore().await?;
        Ok(Some(workshop))
    }
}
