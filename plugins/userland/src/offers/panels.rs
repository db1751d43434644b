//! A plugin's panels and status items, and `/panel`, by which any front end presses a panel's button.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Controls, Panel, PanelContent, PanelField, PanelPlace, Scope, Session, new_id,
    seams::{CommandCall, CommandOutput, SlashCommand},
};
use dsh_events::QuestionOption;
use dsh_projections::glimpse;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::run_command;
use crate::{
    instance::Instance,
    link::parse,
    visit::{Field, Form, Visit},
};

const PANEL_LIMIT: Duration = Duration::from_secs(5);
const MOST_STATUS_CHARS: usize = 60;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PanelOffer {
    handler: u32,
    /// The handler of its buttons.
    press: Option<u32>,
    /// A status item has none.
    pub title: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Drawn {
    text: String,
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
        let place = if title.is_some() { PanelPlace::Panel } else { PanelPlace::Status };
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
        let drawn = match visit.run_within(PANEL_LIMIT, self.offer.handler, Value::Null).await? {
            Value::String(text) => Some(Drawn { text, ..Drawn::default() }),
            other => parse(other).context("it gave neither text nor an object with text")?,
        };
        let Some(Drawn { text, html, fields, buttons }) = drawn else { return Ok(None) };
        if self.offer.title.is_none() {
            let text = glimpse(&text, MOST_STATUS_CHARS);
            return Ok((!text.is_empty()).then(|| PanelContent { text, ..Default::default() }));
        }
        ensure!(buttons.is_empty() || self.offer.press.is_some(), "it has buttons, and no press()");
        ensure!(fields.is_empty() || !buttons.is_empty(), "it has fields, and no button");
        Ok(Some(PanelContent { text, html, controls: Controls { fields, buttons } }))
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
