//! The creator's tools. Each that runs or keeps something puts it to the user first.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use dsh_actors::{
    Context,
    seams::{Approval, Configuration, Proposal},
    tool::{Invocation, Outcome, Output, Tool, ToolEntry, ToolError},
};
use dsh_events::{Effects, SandboxMode, ToolCode};
use dsh_projections::fenced;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Creator,
    workshop::{Version, Workshop, source_of},
};
use crate::{DECLARATIONS, Installed, Origin, RowState};

pub fn add(cx: &Context, creator: &Arc<Creator>) -> Result<()> {
    cx.tool(Inspect(creator.clone()))?;
    cx.tool(Load(creator.clone()))?;
    cx.tool(Unload(creator.clone()))?;
    cx.tool(Save(creator.clone()))?;
    cx.tool(SavePreset(creator.clone()))
}

impl Version {
    /// The permissions come last, where a terminal still shows them.
    fn for_review(&self) -> String {
        format!(
            "{}\n\n{}",
            fenced("ts", self.source.trim_end()),
            fenced("text", &self.permissions.describe())
        )
    }
}

impl Creator {
    async fn workshop_of(&self, call: &Invocation) -> Result<Arc<Workshop>, ToolError> {
        let workshop = self.workshop(&call.session).await?.filter(|_| call.session.id().is_root());
        workshop.ok_or_else(|| {
            ToolError::new(
                ToolCode::DELEGATED_CALLER,
                "a subagent cannot do this; give the source as your answer",
            )
        })
    }

    /// With nobody to ask, only full access will do: it has nothing left to protect.
    async fn consent(
        &self,
        call: &Invocation,
        question: String,
        detail: String,
    ) -> Result<(), ToolError> {
        let proposal = Proposal {
            id: "plugin",
            header: "Creator",
            question,
            detail,
            choices: ["Allow", "Deny"],
        };
        let approval: Approval = self.scope.lookup().context("no row provides approvals")?;
        let mode = call.session.read(|state| state.settings.permission.mode);
        match approval.propose(call, proposal).await {
            Ok((true, _)) => Ok(()),
            Ok((false, remark)) => {
                let reason = remark.map(|it| format!(" They say: {it}")).unwrap_or_default();
                Err(ToolError::new("USER_REFUSED", format!("the user did not allow it.{reason}")))
            }
            Err(error) if error.code != ToolCode::NOBODY_TO_ASK => Err(error),
            Err(_) if mode == Some(SandboxMode::DangerFullAccess) => Ok(()),
            Err(_) => {
                let why = "this needs the user's approval, and nobody is there to give it. Write it to a file for them instead.";
                Err(ToolError::new(ToolCode::NOBODY_TO_ASK, why))
            }
        }
    }

    fn configuration(&self) -> Result<Configuration> {
        self.scope.lookup().context("no row provides the seam configuration")
    }
}

struct Inspect(Arc<Creator>);

/// Look at the running harness.
#[derive(Deserialize, JsonSchema)]
struct InspectArgs {
    /// api: how to write a plugin. tree: each row's state and tools. plugins: this session's, with their console. source: of one of those
    what: Topic,
    name: Option<String>,
    version: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Topic {
    Api,
    Tree,
    Plugins,
    Presets,
    Source,
}

impl Tool for Inspect {
    type Args = InspectArgs;
    const NAME: &str = "plugin_inspect";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(
        &self,
        InspectArgs { what, name, version }: InspectArgs,
        call: &Invocation,
    ) -> Outcome {
        let Self(creator) = self;
        Ok(Output::text(match what {
            Topic::Api => DECLARATIONS.into(),
            Topic::Tree => {
                let entries = creator.scope.registered::<ToolEntry>();
                let tools: Vec<_> = entries
                    .iter()
                    .map(|it| format!("{} ({})", it.spec.name, it.scope.name()))
                    .collect();
                let rows = RowState::table(&RowState::of(&creator.kernel.status()));
                format!("{rows}\n\nTools, with their rows: {}", tools.join(", "))
            }
            Topic::Plugins => creator.workshop_of(call).await?.describe(),
            Topic::Presets => {
                let presets = creator.configuration()?.presets().await?;
                presets.iter().map(|it| format!("{}: {}\n", it.name, it.description)).collect()
            }
            Topic::Source => {
                let name =
                    name.ok_or_else(|| ToolError::invalid_arguments("give the plugin's name"))?;
                creator.workshop_of(call).await?.version(&name, version)?.source
            }
        }))
    }
}

struct Load(Arc<Creator>);

/// Load a plugin into this session, once the user approves, in place of any earlier version. Give its source, or name and version to roll back.
#[derive(Deserialize, JsonSchema)]
struct LoadArgs {
    /// A TypeScript module
    source: Option<String>,
    name: Option<String>,
    version: Option<usize>,
}

impl Tool for Load {
    type Args = LoadArgs;
    const NAME: &str = "plugin_load";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(
        &self,
        LoadArgs { source, name, version }: LoadArgs,
        call: &Invocation,
    ) -> Outcome {
        let workshop = self.0.workshop_of(call).await?;
        let source = match (source, name) {
            (Some(source), _) => source,
            (None, Some(name)) => workshop.version(&name, version)?.source,
            (None, None) => return Err(ToolError::invalid_arguments("give a source, or a name")),
        };
        let candidate = workshop.candidate(&source).await.map_err(in_full)?;
        let (name, permissions) =
            (candidate.manifest.name.clone(), candidate.manifest.permissions.clone());
        let version = Version { name, source, permissions };
        if !workshop.is_approved(&version) {
            let question = format!("Load the plugin {} into this session?", version.name);
            self.0.consent(call, question, version.for_review()).await?;
        }
        Ok(Output::text(workshop.load(candidate, version).await.map_err(in_full)?))
    }
}

fn in_full(error: anyhow::Error) -> ToolError {
    ToolError::new("PLUGIN_INVALID", format!("{error:#}\nNothing has changed."))
}

struct Unload(Arc<Creator>);

/// Stop one of this session's plugins, and undo all that it added. Its versions are kept.
#[derive(Deserialize, JsonSchema)]
struct UnloadArgs {
    name: String,
}

impl Tool for Unload {
    type Args = UnloadArgs;
    const NAME: &str = "plugin_unload";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, UnloadArgs { name }: UnloadArgs, call: &Invocation) -> Outcome {
        self.0.workshop_of(call).await?.unload(&name).await?;
        Ok(Output::text(format!("Unloaded {name}.")))
    }
}

struct Save(Arc<Creator>);

/// Install the loaded version of one of this session's plugins for all sessions, once the user approves.
#[derive(Deserialize, JsonSchema)]
struct SaveArgs {
    name: String,
}

impl Tool for Save {
    type Args = SaveArgs;
    const NAME: &str = "plugin_save";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, SaveArgs { name }: SaveArgs, call: &Invocation) -> Outcome {
        let workshop = self.0.workshop_of(call).await?;
        let (version, installed) =
            (workshop.version(&name, None)?, Installed::in_home(&self.0.launch.home));
        let replaces = installed.pins()?.contains_key(&name);
        let note = if replaces { ", in place of the one that is installed" } else { "" };
        let question = format!("Install the plugin {name} for all sessions{note}?");
        self.0.consent(call, question, version.for_review()).await?;
        let described = workshop.candidate(&version.source).await?.manifest;
        let manifest = crate::Manifest { name, permissions: version.permissions, ..described };
        installed.add(&source_of(&version.source)?, &manifest, Origin::default())?;
        Ok(Output::text(format!("Saved. \"dsh plugin remove {}\" undoes that.", manifest.name)))
    }
}

struct SavePreset(Arc<Creator>);

/// Save a preset, which the user can then choose with --preset NAME, once they approve.
#[derive(Deserialize, Serialize, JsonSchema)]
struct PresetArgs {
    #[serde(skip_serializing)]
    name: String,
    description: Option<String>,
    /// The preset that gives what is left out
    extends: Option<String>,
    /// Replaces the whole system prompt
    prompt: Option<String>,
    /// Only these tools
    tools: Option<Vec<String>>,
    /// Not these tools
    without: Option<Vec<String>>,
    /// false: no instructions, skills or memory
    context: Option<bool>,
}

impl Tool for SavePreset {
    type Args = PresetArgs;
    const NAME: &str = "preset_save";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: PresetArgs, call: &Invocation) -> Outcome {
        let (configuration, mut definition) = (self.0.configuration()?, serde_json::json!(args));
        definition
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| !value.is_null()));
        let replaces = configuration.presets().await?.iter().any(|it| it.name == args.name);
        let note = if replaces { ", in place of the one of that name" } else { "" };
        let question = format!("Save the preset {:?}{note}?", args.name);
        self.0.consent(call, question, fenced("json", &format!("{definition:#}"))).await?;
        let file = configuration.save_preset(args.name, definition).await?;
        Ok(Output::text(format!("Saved as {}.", file.display())))
    }
}
