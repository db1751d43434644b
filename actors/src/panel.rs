//! Panels: what a plugin shows beside a conversation, in any interface.

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;
use ts_rs::TS;

use crate::{BoxFuture, Registered, Scope, Session};

/// An extension point: one panel. It gives `None` for a session in which it has nothing to show.
pub struct Panel {
    pub id: String,
    pub title: String,
    pub render: Box<Render>,
}

type Render = dyn Fn(Session) -> BoxFuture<'static, Result<Option<PanelContent>>> + Send + Sync;

pub struct PanelContent {
    pub text: String,
    pub html: Option<String>,
}

/// All of it is a plugin's, so never trust it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct PanelView {
    /// `ROW/NAME`.
    pub id: String,
    pub title: String,
    /// For a terminal, and for a browser if there is no `html`.
    pub text: String,
    /// To be shown only in a frame with no origin and no network.
    pub html: Option<String>,
}

impl Scope {
    /// The session's panels as they are now. One that fails shows its error.
    pub async fn panels(&self, session: &Session) -> Vec<PanelView> {
        let panels = self.registered::<Panel>();
        let views = panels.iter().map(|panel| view(panel.clone(), session.clone()));
        join_all(views.collect::<Vec<_>>()).await.into_iter().flatten().collect()
    }
}

async fn view(panel: Registered<Panel>, session: Session) -> Option<PanelView> {
    let rendered = panel.scope.run(async { (panel.render)(session).await }).await.ok()?;
    let PanelContent { text, html } = rendered
        .unwrap_or_else(|error| Some(PanelContent { text: format!("{error:#}"), html: None }))?;
    Some(PanelView { id: panel.id.clone(), title: panel.title.clone(), text, html })
}
