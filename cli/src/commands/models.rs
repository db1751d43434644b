//! `dsh models`.

use std::io::{Write, stdout};

use anyhow::Result;
use dsh_actors::{
    Scope,
    seams::{Llm, ModelInfo, ModelTest, ProviderInfo, Tools},
};
use dsh_events::{ModelSelection, RequestHeader};
use dsh_projections::{duration, printable, tokens_and_cost};

use crate::shell::Shell;

#[derive(Clone, clap::Args)]
pub struct Models {
    /// Ask this provider's server for its models [default: list the known ones, asking no server]
    provider: Option<String>,
    /// Ask this model for a tool call, as a real step would, and report how that went
    #[arg(long, value_name = "PROVIDER/MODEL", conflicts_with_all = ["provider", "json"])]
    test: Option<ModelSelection>,
    /// Print a JSON array of providers
    #[arg(long)]
    json: bool,
}

impl Models {
    pub fn run(self, shell: &Shell) -> Result<u8> {
        match self.test.clone() {
            Some(model) => shell.errand_in(
                |plugin| plugin.injects::<Llm>().injects::<Tools>(),
                move |cx| Ok(test(cx.scope.clone(), cx.inject()?, cx.inject()?, model.clone())),
            ),
            None => shell.errand(move |llm| self.clone().ask(llm)),
        }
    }

    async fn ask(self, llm: Llm) -> Result<()> {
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

async fn test(scope: Scope, llm: Llm, tools: Tools, model: ModelSelection) -> Result<()> {
    let config = llm.resolve(model.clone()).await?;
    let header = scope.with_models_tools(RequestHeader { config, tools: tools.specs().await? })?;
    let ModelTest { duration_ms, context_window, usage, calls_tools } =
        llm.test_with(model.clone(), &scope.system_prompt(), &header.tools).await?;
    let calls =
        if calls_tools { "calls tools" } else { "did not call the tool that it was asked to" };
    let (took, spent) = (duration(duration_ms), tokens_and_cost(&usage.into()));
    let window = context_window.map_or("unknown".into(), |tokens| tokens.to_string());
    Ok(writeln!(stdout(), "{model} answered in {took} · {calls} · window {window} · {spent}")?)
}
