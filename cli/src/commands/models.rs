//! `dsh models`.

use std::{
    io::{Write, stdout},
    sync::Arc,
};

use anyhow::Result;
use dsh_actors::{
    new_id, now,
    seams::{Llm, LlmCall, ModelInfo, ProviderInfo},
};
use dsh_events::{Message, ModelSelection, RequestConfig, RequestHeader};
use dsh_projections::{
    AnswerBuilder, History, Preamble, Request, duration, printable, tokens_and_cost,
};
use futures_util::TryStreamExt;

use crate::shell::Shell;

/// Enough to prove that the model answers, and cheap at any price.
const TEST_TOKENS: u64 = 64;

#[derive(Clone, clap::Args)]
pub struct Models {
    /// Ask this provider's server for its models [default: list the known ones, asking no server]
    provider: Option<String>,
    /// Send this model one short request, and report how that went
    #[arg(long, value_name = "PROVIDER/MODEL", conflicts_with_all = ["provider", "json"])]
    test: Option<ModelSelection>,
    /// Print a JSON array of providers
    #[arg(long)]
    json: bool,
}

impl Models {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        shell.errand(move |llm| self.clone().ask(llm))
    }

    async fn ask(self, llm: Llm) -> Result<()> {
        if let Some(model) = self.test {
            return test(&llm, model).await;
        }
        let providers = match self.provider {
            Some(name) => {
                let models = llm.discover(name.clone()).await?;
                vec![ProviderInfo { name, models, ..Default::default() }]
            }
            None => llm.providers().await?,
        };
        let text = if self.json { serde_json::to_string(&providers)? } else { table(&providers) };
        Ok(writeln!(stdout(), "{}", printable(&text))?)
    }
}

fn table(providers: &[ProviderInfo]) -> String {
    let mut rows =
        vec![["MODEL", "WINDOW", "$/M IN", "$/M OUT", "EFFORTS", "NEEDS"].map(String::from)];
    for ProviderInfo { name, missing, models, .. } in providers {
        let needs = missing.join(", ");
        if models.is_empty() {
            rows.push([&format!("{name}/*"), "", "", "", "", &needs].map(String::from));
        }
        let known = |figure: Option<String>| figure.unwrap_or_else(|| "unknown".into());
        for ModelInfo { id, context_window, reasoning_efforts, price } in models {
            rows.push([
                format!("{name}/{id}"),
                known(context_window.map(|tokens| tokens.to_string())),
                known(price.as_ref().map(|price| price.input.to_string())),
                known(price.as_ref().map(|price| price.output.to_string())),
                reasoning_efforts.join(","),
                needs.clone(),
            ]);
        }
    }
    let widths = [0, 1, 2, 3, 4, 5].map(|n| rows.iter().map(|row| row[n].len()).max().unwrap_or(0));
    let line = |row: &[String; 6]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

async fn test(llm: &Llm, model: ModelSelection) -> Result<()> {
    let thoughtless = ModelSelection { reasoning_effort: Some("off".into()), ..model.clone() };
    let config = RequestConfig { max_tokens: Some(TEST_TOKENS), ..llm.resolve(thoughtless).await? };
    let header = RequestHeader { config: config.clone(), ..RequestHeader::default() };
    let mut history = History::default();
    history.push(0, Arc::new(Message::user("Reply with the word OK.")));
    let request = Request { preamble: Preamble::new(Arc::new(header), "".into()), history };
    let (started, mut answer) = (now(), AnswerBuilder::default());
    let mut batches = llm.stream(LlmCall { session: new_id().into(), request }).await?;
    while let Some(batch) = batches.try_next().await? {
        batch.iter().for_each(|chunk| answer.push(chunk));
    }
    let spent = tokens_and_cost(&answer.finish(&config, 0)?.usage.unwrap_or_default().into());
    let window = config.context_window.map_or("unknown".into(), |tokens| tokens.to_string());
    let took = duration(now() - started);
    Ok(writeln!(stdout(), "{model} answered in {took} · window {window} · {spent}")?)
}
