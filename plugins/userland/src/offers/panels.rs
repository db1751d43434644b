//! What a plugin draws in each place, and `/panel`, by which any front end presses a panel's button.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Controls, Panel, PanelContent, PanelField, PanelPlace, Scope, Session, Styled, new_id,
    seams::{CommandCall, CommandOutput, SlashCommand},
};
use dsh_events::QuestionOption;
use dsh_projections::glimpse;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{gestures, run_command};
use crate::{
    instance::Instance,
    link::parse,
    visit::{Field, Form, Visit},
};

const PANEL_LIMIT: Duration = Duration::from_secs(5);
const MOST_LINE_CHARS: usize = 60;
const MOST_SPANS: usize = 10_000;
const MOST_TEXT_BYTES: usize = 1 << 20;
const SHORTEST_PERIOD_MS: u32 = 50;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PanelOffer {
    handler: u32,
    /// The handler of its buttons.
    press: Option<u32>,
    /// The handler of the keys that it gets while it has the focus.
    key: Option<u32>,
    /// Only what is drawn in the place `panel` has one.
    title: Option<String>,
    place: PanelPlace,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct Drawn {
    spans: Vec<Styled>,
    every_ms: Option<u32>,
    html: Option<String>,
    fields: Vec<PanelField>,
    buttons: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Press {
    button: String,
    #[serde(default)]
    values: BTreeMap<String, String>,
}

/// An extension point: a panel that has buttons.
#[derive(Clone)]
struct Board {
    instance: Arc<Instance>,
    offer: PanelOffer,
}

impl PanelOffer {
    pub fn label(&self) -> String {
        match (&self.title, self.place) {
            (Some(title), _) => format!("panel {title}"),
            (None, place) => format!("{place:?} item").to_lowercase(),
        }
    }

    pub fn check(&self, instance: &Instance) -> Result<()> {
        match (self.place, self.key) {
            (PanelPlace::Panel | PanelPlace::Status, None) => Ok(()),
            _ => instance.require_interface(&format!("the {}", self.label())),
        }
    }

    pub fn register(self, instance: &Arc<Instance>) {
        let (scope, board) = (&instance.scope, Board { instance: instance.clone(), offer: self });
        if board.offer.press.is_some() {
            scope.register(board.clone());
            let own = scope.clone();
            scope.command_source(move |_| {
                let scope = own.clone();
                let run = move |call| use_panel(scope.clone(), call);
                let summary = "Fill in a plugin's panel, and press one of its buttons";
                std::future::ready(Ok(vec![SlashCommand::new("panel", "[PLUGIN]", summary, run)]))
            });
        }
        let (id, title) = (board.id(), board.offer.title.clone());
        let place = board.offer.place;
        if let Some(handler) = board.offer.key {
            gestures::take_keys(instance, handler, id.clone());
        }
        let title = title.unwrap_or_else(|| instance.name().into());
        let render = move |session: Session| {
            let board = board.clone();
            async move { board.render(&session).await }.boxed()
        };
        scope.register(Panel { id, title, place, render: Box::new(render) });
    }
}

impl Board {
    fn id(&self) -> String {
        format!("{}/{}", self.instance.name(), self.offer.handler)
    }

    async fn render(&self, session: &Session) -> Result<Option<PanelContent>> {
        if !self.instance.serves(session.id()) {
            return Ok(None);
        }
        let mut visit = Visit::new(&self.instance, Some(session));
        visit.only_draws = true;
        let said = visit.run_within(PANEL_LIMIT, self.offer.handler, Value::Null).await?;
        let drawn: Option<Drawn> =
            parse(said).context("it gave neither text nor an object with text")?;
        let Some(Drawn { spans, every_ms, html, fields, buttons }) = drawn else { return Ok(None) };
        let every_ms = every_ms.map(|millis| millis.max(SHORTEST_PERIOD_MS));
        let content = PanelContent { every_ms, ..fitted(spans, self.offer.place)? };
        if self.offer.place != PanelPlace::Panel {
            return Ok((!content.text.is_empty() || every_ms.is_some()).then_some(content));
        }
        ensure!(buttons.is_empty() || self.offer.press.is_some(), "it has buttons, and no press()");
        ensure!(fields.is_empty() || !buttons.is_empty(), "it has fields, and no button");
        let (controls, takes_keys) = (Controls { fields, buttons }, self.offer.key.is_some());
        Ok(Some(PanelContent { html, controls, takes_keys, ..content }))
    }

    /// Puts the fields to the user, and then the buttons if there is a choice.
    async fn ask(
        &self,
        session: &Session,
        Controls { fields, buttons }: &Controls,
    ) -> Result<Press> {
        let field = |question: String, labels: &[String]| {
            let option =
                |label: &String| QuestionOption { label: label.clone(), description: None };
            Field { question, options: labels.iter().map(option).collect(), ..Field::default() }
        };
        let of_field = |PanelField { label, value, options, .. }: &PanelField| match &options[..] {
            [] if !value.is_empty() => field(label.clone(), std::slice::from_ref(value)),
            options => field(label.clone(), options),
        };
        let mut asked: Vec<_> = fields.iter().map(of_field).collect();
        let asks_button = buttons.len() > 1 || fields.is_empty();
        asked.extend(
            asks_button.then(|| field(self.offer.title.clone().unwrap_or_default(), buttons)),
        );
        let form = Form { fields: asked, timeout_ms: None };
        let mut answers: Vec<Option<String>> =
            parse(Visit::new(&self.instance, Some(session)).ask(form, new_id()).await?)?;
        let button = if asks_button { answers.pop().flatten() } else { buttons.first().cloned() };
        let given =
            fields.iter().zip(answers).filter_map(|(it, said)| Some((it.name.clone(), said?)));
        Ok(Press { button: button.context("no button was pressed")?, values: given.collect() })
    }
}

/// A place that holds one short line loses the styles of a text that it has to cut.
fn fitted(mut spans: Vec<Styled>, place: PanelPlace) -> Result<PanelContent> {
    use PanelPlace::{Border, Status, Theme, Thinking, Title, Working};
    let whole: String = spans.iter().map(|span| span.text.as_str()).collect();
    ensure!(
        whole.len() <= MOST_TEXT_BYTES && spans.len() <= MOST_SPANS,
        "a plugin may draw 1 MB in {MOST_SPANS} runs at most"
    );
    let text = match place {
        Status | Border | Title | Working | Thinking | Theme => glimpse(&whole, MOST_LINE_CHARS),
        _ => whole.clone(),
    };
    if text != whole || spans.iter().all(|span| span.color.is_none() && !span.bold) {
        spans.clear();
    }
    Ok(PanelContent { text, spans, ..Default::default() })
}

async fn use_panel(
    scope: Scope,
    CommandCall { session, args }: CommandCall,
) -> Result<CommandOutput> {
    let (name, pressed) = args.split_once(char::is_whitespace).unwrap_or((&args, ""));
    let mut found = Vec::new();
    for board in scope.registered::<Board>().iter() {
        if ["", &board.id(), board.instance.name()].contains(&name) {
            let controls = board.render(&session).await?.map(|it| it.controls);
            found.extend(
                controls.filter(|it| !it.buttons.is_empty()).map(|it| (Board::clone(board), it)),
            );
        }
    }
    let (board, controls) = match &found[..] {
        [only] => only,
        [] => bail!("no such panel has a button just now; /panels shows them"),
        many => {
            let names: Vec<_> = many.iter().map(|it| it.0.id()).collect();
            bail!("name one of these panels: {}", names.join(", "))
        }
    };
    let Press { button, mut values } = match pressed.trim() {
        "" => board.ask(&session, controls).await?,
        json => {
            serde_json::from_str(json).context("it takes {\"button\": LABEL, \"values\": {…}}")?
        }
    };
    let Controls { fields, buttons } = controls;
    ensure!(buttons.contains(&button), "its buttons are {}", buttons.join(", "));
    let mut checked = BTreeMap::new();
    for PanelField { name, label, value, options } in fields {
        let value = values.remove(name).or_else(|| (!value.is_empty()).then(|| value.clone()));
        let value = value.or_else(|| options.first().cloned()).unwrap_or_default();
        ensure!(
            options.is_empty() || options.contains(&value),
            "{label} is one of {}",
            options.join(", ")
        );
        checked.insert(name.clone(), value);
    }
    let handler = board.offer.press.context("it has no press()")?;
    let visit = Visit::new(&board.instance, Some(&session));
    run_command(visit, handler, json!(Press { button, values: checked })).await
}
