//! Evaluates `!!js` expressions, all in one run of the script runtime.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail};
use dsh_actors::{
    Kernel, Launch, NoConfig, Plugin, Row, block_on, now,
    seams::{CodeRuntime, Program, Said},
};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::{draft::Written, yaml::source_of};

/// The outcome of each expression, by its source: `{value}`, `{error}`, or `{}` if it is undefined.
pub struct Outcomes(HashMap<String, Value>);

impl Outcomes {
    /// Starts nothing if no row has an expression.
    pub fn of(rows: &[Written], launch: &Launch, profile: &str) -> Result<Self> {
        let (mut sources, mut first) = (Vec::new(), None);
        for row in rows {
            let settings = row.intercepts.iter().flat_map(Map::values);
            settings.chain([&row.config, &row.disabled]).for_each(|it| collect(it, &mut sources));
            first = first.or((!sources.is_empty()).then(|| row.origin()));
        }
        let Some(origin) = first else { return Ok(Self(HashMap::new())) };
        let env = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_str()?.into())));
        let program = Program {
            name: "expression".into(),
            source: "return outcomes;".into(),
            typescript: false,
            imports: Default::default(),
            prelude: include_str!("expressions.js").into(),
            input: json!({
                "sources": sources,
                "env": env.collect::<Map<_, _>>(),
                "cwd": launch.cwd.to_string_lossy(),
                "home": launch.home.to_string_lossy(),
                "arch": std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"),
                "profile": profile,
            }),
            seed: String::new(),
            time: now(),
        };
        // This thread may be one of a running kernel's.
        let ran = std::thread::scope(|threads| threads.spawn(|| run(program, launch)).join());
        let outcomes =
            ran.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).with_context(|| {
                format!("cannot evaluate the !!js expressions, the first at {origin}")
            })?;
        Ok(Self(sources.into_iter().zip(outcomes).collect()))
    }

    /// The value with its expressions evaluated. A key whose value is undefined is left out.
    pub fn fill(&self, written: &Value) -> Result<Value> {
        Ok(self.defined(written)?.unwrap_or_default())
    }

    fn defined(&self, written: &Value) -> Result<Option<Value>> {
        if let Some(outcome) = source_of(written).and_then(|source| self.0.get(source)) {
            if let Some(error) = outcome["error"].as_str() {
                bail!("a !!js expression failed: {error}");
            }
            return Ok(outcome.get("value").cloned());
        }
        Ok(Some(match written {
            Value::Array(items) => items.iter().map(|it| self.fill(it)).collect::<Result<_>>()?,
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (key, value) in fields {
                    filled.extend(self.defined(value)?.map(|value| (key.clone(), value)));
                }
                filled.into()
            }
            plain => plain.clone(),
        }))
    }
}

fn collect(value: &Value, sources: &mut Vec<String>) {
    match (source_of(value), value) {
        (Some(source), _) => sources.push(source.into()),
        (_, Value::Array(items)) => items.iter().for_each(|item| collect(item, sources)),
        (_, Value::Object(fields)) => fields.values().for_each(|item| collect(item, sources)),
        _ => {}
    }
}

/// No plugin is running yet, so the script runtime gets a small kernel of its own.
fn run(program: Program, launch: &Launch) -> Result<Vec<Value>> {
    let returned = Arc::new(Mutex::new(Value::Null));
    let kept = returned.clone();
    let asker = Plugin::new("expressions", move |_: NoConfig, cx| {
        let script = cx.inject::<CodeRuntime>()?.start(program.clone());
        let (kernel, kept) = (cx.kernel.clone(), kept.clone());
        let ask = async move {
            match script.await?.next().await? {
                Said::Returned(value) => *kept.lock() = value,
                Said::Failed(error) => bail!(error),
                _ => bail!("an expression has to give its value at once"),
            }
            Ok(0)
        };
        cx.spawn(async move { kernel.exit(ask.await) });
        Ok(())
    });
    let runtime = dsh_script::plugins().into_iter().find(|plugin| plugin.name == "code-runtime");
    let rows = [
        (
            runtime.context("there is no script runtime")?,
            json!({"computeSeconds": 2, "memoryMb": 64}),
        ),
        (asker.injects::<CodeRuntime>().essential(), Value::Null),
    ];
    let rows = rows.map(|(plugin, config)| Row { id: plugin.name.into(), plugin, config });
    block_on(Kernel::run(rows.into(), launch.clone(), drop))??;
    Ok(serde_json::from_value(returned.lock().take())?)
}
