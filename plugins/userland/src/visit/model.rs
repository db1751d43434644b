//! A plugin's own request to a model: in the journal, and on the tree's budget.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail, ensure};
use dsh_actors::seams::{Agents, Llm, LlmCall};
use dsh_events::*;
use dsh_projections::{Answer, History, Preamble, Request};
use serde::Deserialize;
use serde_json::Value;

use super::{Visit, images::Image};

const MOST_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Prompt {
    prompt: String,
    model: Option<String>,
    effort: Option<String>,
    #[serde(default)]
    system: String,
    #[serde(default)]
    images: Vec<Image>,
    max_tokens: Option<u64>,
}

impl Visit {
    pub(super) async fn llm(&self, given: Prompt, key: String) -> Result<Value> {
        self.instance.require_conversation("llm()")?;
        ensure!(!given.prompt.trim().is_empty(), "the prompt is blank");
        if let Some(text) = self.recall_answer(&key).await? {
            return Ok(text);
        }
        let (session, plugin) = (self.session()?, self.instance.name().to_owned());
        let mut model = self.model_named(given.model).await?;
        model.reasoning_effort = given.effort;
        let config = self.seam::<Llm>()?.resolve(model.clone()).await?;
        ensure!(config.images || given.images.is_empty(), "{model} cannot see images");
        self.check_budget().await?;

        let mut images = Vec::new();
        for image in &given.images {
            images.push(self.attachment(image).await?);
        }
        let [system, prompt] = [given.system, given.prompt].map(|it| session.secrets().redact(it));
        let request = ScriptRequest {
            plugin: plugin.clone(),
            model: model.to_string(),
            system,
            prompt,
            images,
        };
        session.append(Event::ScriptRequest(request.clone().into()))?;
        session.sync().await?;

        let Answer { message, usage, .. } = self.answer(&model, &request, given.max_tokens).await?;
        let value = Value::from(session.secrets().redact(message.text()));
        let answer = ScriptAnswer { plugin, key, value: value.clone(), question: None, usage };
        session.append(Event::ScriptAnswer(answer.into()))?;
        session.sync().await?;
        Ok(value)
    }

    /// A name with no slash is a model of the session's provider.
    pub(super) async fn model_named(&self, named: Option<String>) -> Result<ModelSelection> {
        let own = match self.session()?.read(|state| state.settings.model.clone()) {
            Some(own) => own,
            None => self.seam::<Agents>()?.default_model().await?,
        };
        match named {
            None => Ok(own),
            Some(named) if named.contains('/') => named.parse().map_err(|it: String| anyhow!(it)),
            Some(model) => Ok(ModelSelection { model, ..own }),
        }
    }

    /// A request that a spent budget would refuse is not even recorded.
    async fn check_budget(&self) -> Result<()> {
        let root = self.instance.scope.root_of(self.session()?).await?;
        let (spent, limits) = root.read(|state| (state.spent(), state.account.limits));
        if let Some(reason) = spent.reaches(&limits) {
            bail!(reason);
        }
        Ok(())
    }

    async fn answer(
        &self,
        model: &ModelSelection,
        asked: &ScriptRequest,
        max_tokens: Option<u64>,
    ) -> Result<Answer> {
        use FailureCode::{EmptyResponse, RateLimit, Server, Timeout, Transport};
        let (llm, mut message) = (self.seam::<Llm>()?, Message::user(&asked.prompt));
        let images = asked.images.iter().cloned();
        message.content.extend(images.map(|attachment| Block::Image { attachment }));
        let (mut history, mut retries) = (History::default(), 0);
        history.push(Seq::FIRST, message.into());
        loop {
            // It is resolved each time, since a refusal may have taught the provider what to leave out.
            let mut config = llm.resolve(model.clone()).await?;
            config.max_tokens = max_tokens.or(config.max_tokens);
            let header = RequestHeader { config, tools: Arc::default() };
            let preamble = Preamble::new(header.into(), asked.system.as_str().into());
            let request = Request { preamble, history: history.clone() };
            let call = LlmCall { session: self.session()?.id().clone(), request };
            let failure = match llm.answer(call).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let told = failure.provider_retry_after_ms.map(Duration::from_millis);
            let may_pass =
                [RateLimit, Server, Timeout, Transport, EmptyResponse].contains(&failure.code);
            match told.or(may_pass.then(|| FIRST_PAUSE * (1 << retries))) {
                Some(pause) if retries < MOST_RETRIES && pause <= LONGEST_PAUSE => {
                    tokio::time::sleep(pause).await
                }
                _ => return Err(failure.into()),
            }
            retries += 1;
        }
    }
}
