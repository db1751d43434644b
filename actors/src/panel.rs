//! Panels: what a plugin shows beside a conversation, in any interface.

use anyhow::Result;
use dsh_events::Event;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{BoxFuture, Registered, Scope, Session};

/// An extension point: one panel. It gives `None` for a session in which it has nothing to show.
pub struct Panel {
    pub id: String,
    pub title: String,
    pub place: PanelPlace,
    pub render: Box<Render>,
}

impl Panel {
    /// Whether an interface should draw the panels again after this event.
    pub fn is_outdated_by(event: &Event) -> bool {
        matches!(
            event,
            Event::TurnStart(_)
                | Event::TurnEnd(_)
                | Event::ToolResult(_)
                | Event::CommandDone(_)
                | Event::ModelSelection(_)
                | Event::Plugin(_)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum PanelPlace {
    Panel,
    /// One short line, among the session's figures.
    Status,
    /// Lines at the top of the conversation. A terminal draws them only until the first turn.
    Header,
    /// Lines above the editor.
    Above,
    /// Lines below the editor.
    Below,
    /// One short line, on the editor's upper edge.
    Border,
    /// The title of the window or the tab.
    Title,
    /// The words that say that the agent is at work.
    Working,
    /// Each line is a frame of the mark beside those words.
    Spinner,
    /// The label of reasoning that is folded away.
    Thinking,
    /// `light` or `dark`. A terminal keeps its own colours.
    Theme,
}

/// A run of a panel's text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields, default)]
pub struct Styled {
    pub text: String,
    pub color: Option<Tint>,
    pub bold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Tint {
    Red,
    Green,
    Yellow,
    Blue,
    Magenta,
    Cyan,
    Gray,
}

type Render = dyn Fn(Session) -> BoxFuture<'static, Result<Option<PanelContent>>> + Send + Sync;

#[derive(Default)]
pub struct PanelContent {
    pub text: String,
    pub html: Option<String>,
    pub controls: Controls,
    pub spans: Vec<Styled>,
    pub every_ms: Option<u32>,
    pub takes_keys: bool,
}

/// A front end presses a button with the command `/panel ID {"button": …, "values": {…}}`.
/// `/panel ID` alone asks the user for both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Controls {
    pub fields: Vec<PanelField>,
    /// Their labels.
    pub buttons: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct PanelField {
    pub name: String,
    pub label: String,
    #[serde(default)]
    pub value: String,
    /// With none, it takes any text.
    #[serde(default)]
    pub options: Vec<String>,
}

/// All of it is a plugin's, so never trust it.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct PanelView {
    /// `ROW/NAME`.
    pub id: String,
    pub title: String,
    /// For a terminal, and for a browser if there is no `html`.
    pub text: String,
    /// To be shown only in a frame with no origin and no network.
    pub html: Option<String>,
    pub place: PanelPlace,
    pub controls: Controls,
    /// The text again, in runs, if any of it is styled.
    pub spans: Vec<Styled>,
    /// It should be drawn again after this long.
    pub every_ms: Option<u32>,
    pub takes_keys: bool,
}

impl PanelView {
    /// Its fields and buttons, for a front end that draws only text.
    pub fn control_lines(&self) -> Vec<String> {
        let Controls { fields, buttons } = &self.controls;
        let field = |PanelField { label, value, .. }: &PanelField| {
            format!("{label}: {}", if value.is_empty() { "____" } else { value })
        };
        let buttons: String = buttons.iter().map(|label| format!("[{label}] ")).collect();
        let plugin = self.id.split('/').next().unwrap_or_default();
        let buttons = (!buttons.is_empty()).then(|| format!("{buttons} /panel {plugin}"));
        fields.iter().map(field).chain(buttons).collect()
    }
}

/// An extension point: a key that runs a slash command.
#[derive(Clone, Debug, Serialize, TS)]
pub struct KeyBinding {
    /// As `alt+r` or `f6`.
    pub key: String,
    /// Without the slash.
    pub command: String,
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
    let PanelContent { text, html, controls, spans, every_ms, takes_keys } = rendered
        .unwrap_or_else(|error| {
            Some(PanelContent { text: format!("{error:#}"), ..Default::default() })
        })?;
    let (id, title, place) = (panel.id.clone(), panel.title.clone(), panel.place);
    Some(PanelView { id, title, text, html, place, controls, spans, every_ms, takes_keys })
}
