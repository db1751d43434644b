//! Reads the rows and settings of DeepSeek Harness as ours.

use anyhow::{Result, ensure};
use dsh_events::SandboxMode;
use dsh_projections::nearest;
use serde_json::{Value, json};

use super::{
    draft::Draft,
    layers::Layer,
    patch::{Fields, Patch},
    yaml::{expression, source_of},
};

pub const PREFIX: &str = "@deepseek-ai/dsh-";

/// The original's rows, packages and sections whose work one of our rows does under another id.
/// Several share a row of ours, so their keys are merged into it.
const RENAMED: &[(&str, &str)] = &[
    ("agent-default-model", "agent-loop"),
    ("agent-preset-registry", "agent-presets"),
    ("bash-sandbox", "tool-bash"),
    ("code-runtime-worker-thread", "code-runtime"),
    ("credentials-local", "credentials"),
    ("file-reference-local", "file-references"),
    ("fs-sandbox", "fs"),
    ("jobs-local", "jobs"),
    ("llm-deepseek-api-key", "llm-deepseek"),
    ("permission", "sandbox"),
    ("permission-presets", "sandbox"),
    ("ptc-runtime", "code-runtime"),
    ("ptc-runtime-node", "code-runtime"),
    ("sandbox-local", "sandbox"),
    ("sandbox-policy", "sandbox"),
    ("shell", "tool-bash"),
    ("skill-filesystem", "skill"),
    ("subagent", "subagents"),
    ("subprocess-local", "subprocess"),
    ("tool-goal", "goal"),
    ("tool-schedule", "schedule"),
    ("tool-skill", "skill"),
    ("tool-web", "tool-web-search"),
    ("user-approval", "approval"),
    ("web-fetch-http", "tool-web-fetch"),
    ("web-runtime", "web"),
    ("webserver", "web"),
];

pub fn renamed(theirs: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(name, _)| *name == theirs).map(|(_, ours)| *ours)
}

/// The original's rows that we lack, and whose ids could pass for a misspelling of one of ours.
const LOOKALIKES: &[&str] = &["session", "tool-pwsh"];

pub fn has_row(id: &str) -> bool {
    renamed(id).is_some() || LOOKALIKES.contains(&id)
}

/// The original's bundles take two modes from the environment, so any patch or setting overrides them.
pub fn apply_variables(draft: &mut Draft) -> Result<()> {
    let variables: [(_, _, &[_]); 2] = [
        ("DSH_PERMISSION_MODE", "sandbox-policy", &SandboxMode::ALL.map(SandboxMode::name)),
        ("DSH_TOOLS_MODE", "tools", &["native", "code", "ptc", "both"]),
    ];
    for (name, row, modes) in variables {
        let Some(mode) = std::env::var_os(name).filter(|mode| !mode.is_empty()) else { continue };
        let mode = mode.to_string_lossy();
        ensure!(modes.contains(&&*mode), "{name} is {mode:?}; use one of {}", modes.join(", "));
        let change = Fields { merge: Some(json!({"mode": mode})), ..Fields::of(row) };
        let layer = Layer { shared: true, ..Layer::new(name.as_ref(), String::new()) };
        draft.apply(Patch::Change(change), &layer, &format!("${name}"))?;
    }
    Ok(())
}

/// Whether a row's name is that of a Node package.
pub fn is_package(name: &str) -> bool {
    name.starts_with('@') || name.starts_with("cordis:")
}

/// The changes to our rows that a change to the row `id` comes to, if it is the original's.
pub fn translate(id: &str, mut change: Fields) -> Vec<Fields> {
    let mut more = Vec::new();
    if let Some(config) = change.config.as_mut().or(change.merge.as_mut()) {
        translate_keys(id, config, &mut more);
    }
    if let Some(ours) = renamed(id) {
        if id == "tool-web" && change.disabled == Some(true.into()) {
            more.push(Fields { disabled: Some(true.into()), ..Fields::of("tool-web-fetch") });
        }
        // Turning off one of its layers of policy must not take our whole sandbox with it.
        let disabled = change.disabled.filter(|_| !id.starts_with("permission"));
        let merge = change.config.or(change.merge).filter(|config| !config.is_null());
        change = Fields { merge, disabled, is_borrowed: true, ..Fields::of(ours) };
    }
    more.insert(0, change);
    more
}

fn translate_keys(id: &str, config: &mut Value, more: &mut Vec<Fields>) {
    let Some(config) = config.as_object_mut() else { return };
    let renames: &[(&str, &str)] = match id {
        "agent-default-model" => &[("reasoningEffort", "effort")],
        "llm-deepseek" | "llm-deepseek-api-key" => {
            &[("reasoningEffort", "reasoning"), ("defaultContextWindow", "contextWindow")]
        }
        "permission" | "permission-presets" => &[("defaultPreset", "mode")],
        "system-prompt" => &[("personaPrefix", "persona")],
        "web-runtime" => &[("openBrowser", "open")],
        _ => &[],
    };
    for (theirs, ours) in renames {
        if let Some(value) = config.shift_remove(*theirs) {
            config.insert((*ours).into(), value);
        }
    }
    match id {
        "agent-default-model" => {
            let provider = config.shift_remove("provider").unwrap_or("deepseek".into());
            if let Some(model) = config.get_mut("model") {
                *model = match (provider.as_str(), model.as_str()) {
                    (Some(provider), Some(model)) => format!("{provider}/{model}").into(),
                    _ => expression(format!("{} + '/' + {}", script(&provider), script(model))),
                };
            }
        }
        "agent-presets" | "agent-preset-registry" => match config.get_mut("default") {
            Some(name) if name == "cordis" => *name = "creator".into(),
            Some(name) if name == "ptc" => *name = "code".into(),
            _ => {}
        },
        // Each session has a workspace of its own, and the three modes are built in.
        "sandbox-policy" => drop(config.shift_remove("workspaceRoot")),
        "permission" | "permission-presets" => drop(config.shift_remove("presets")),
        "tools" => more.extend(config.shift_remove("mode").map(|mode| Fields {
            disabled: Some(is_one_of(&mode, json!([null, "native"]))),
            merge: Some(json!({"only": is_one_of(&mode, json!(["code", "ptc"]))})),
            ..Fields::of("tool-run-code")
        })),
        "tool-fs"
            if ["write", "edit"].iter().all(|key| config.get(*key) == Some(&json!(false))) =>
        {
            config.retain(|key, _| key != "write" && key != "edit");
            let intercept = json!({"sandbox": {"mode": "read-only"}}).as_object().cloned();
            more.push(Fields { intercept, ..Fields::of(id) });
        }
        // The original's row `web` picks the search engine, whereas ours is the front end.
        "web" => {
            config.shift_remove("fetchProvider");
            more.extend(config.shift_remove("searchProvider").map(|engine| {
                let engine = if engine == "deepseek-official" { json!("deepseek") } else { engine };
                Fields { merge: Some(json!({"provider": engine})), ..Fields::of("tool-web-search") }
            }));
        }
        // We have no TLS, so an address that was opened with it stays closed.
        "webserver" if config.contains_key("tls") => drop(config.shift_remove("host")),
        "tool-web" => {
            for (key, row) in [("fetch", "tool-web-fetch"), ("search", "tool-web-search")] {
                let off = config.shift_remove(key).map(|on| is_one_of(&on, json!([false])));
                more.extend(off.map(|off| Fields { disabled: Some(off), ..Fields::of(row) }));
            }
        }
        _ => {}
    }
}

fn script(value: &Value) -> String {
    source_of(value).map_or_else(|| value.to_string(), |source| format!("({source})"))
}

fn is_one_of(value: &Value, choices: Value) -> Value {
    match source_of(value) {
        Some(_) => expression(format!("{choices}.includes({} ?? null)", script(value))),
        None => choices.as_array().is_some_and(|choices| choices.contains(value)).into(),
    }
}

/// Takes out of `value` the keys that `schema` does not allow, and lists their paths. What looks
/// like a slip for one of ours stays, to be refused.
pub fn prune(value: &mut Value, schema: &Value, root: &Value, path: &str, lost: &mut Vec<String>) {
    let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
    let optional = schema["anyOf"].as_array().filter(|it| it.len() == 2 && it[1]["type"] == "null");
    if let Some(inner) = target.or(optional.map(|choices| &choices[0])) {
        return prune(value, inner, root, path, lost);
    }
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| prune(item, &schema["items"], root, path, lost));
        }
        Value::Object(fields) => fields.retain(|key, value| {
            let own = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            let known = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
            let path = format!("{path}{key}");
            if *own == false && nearest(key, known.map(String::as_str)).is_none() {
                lost.push(path);
                return false;
            }
            prune(value, own, root, &format!("{path}."), lost);
            true
        }),
        _ => {}
    }
}
