//! The row `hooks`, which runs them all, and the rows that each name one more file.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    Context, Plugin, expand_home,
    seams::{
        Answerer, CommandCall, CommandOutput, DeniedPages, DeniedPaths, SlashCommand, Subprocess,
        Tools,
    },
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    asking::Doorman, book::Family, calls, dialect::Dialect, engine::Engine, file::HookFile, turns,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// Whose files are read in a trusted workspace.
    pub discover: Vec<Family>,
    /// The other harnesses whose hooks in the user's home folder run here too.
    pub borrow: Vec<Family>,
    /// Whether a PermissionRequest hook may say yes in the user's place.
    pub may_approve: bool,
    /// How long after a turn Notification hooks hear that nothing has followed.
    pub idle_after_ms: u64,
    /// How often in one turn Stop hooks may send the model back to work.
    pub max_stop_blocks: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            discover: vec![Family::Dsh, Family::ClaudeCode, Family::Codex],
            borrow: Vec::new(),
            may_approve: false,
            idle_after_ms: 60_000,
            max_stop_blocks: 8,
        }
    }
}

pub fn engine() -> Plugin {
    Plugin::new("hooks", start).uses::<Subprocess>().uses::<Tools>().guards()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let engine = Arc::new(Engine {
        config,
        scope: cx.scope.clone(),
        launch: cx.launch.clone(),
        subprocess: cx.inject()?,
        tools: cx.inject()?,
        trees: Default::default(),
        transcripts: Default::default(),
        undecided: Default::default(),
    });
    let own = engine.clone();
    cx.register(DeniedPaths(Box::new(move |session| {
        let trees = own.trees.lock();
        trees.get(&session.id().split().0).map(|tree| tree.book.denied.clone()).unwrap_or_default()
    })));
    let own = engine.clone();
    cx.register(DeniedPages(Box::new(move |session, host| {
        let trees = own.trees.lock();
        let rules = &trees.get(&session.id().split().0)?.book.rules;
        rules.iter().find(|rule| rule.covers_host(host)).map(|rule| rule.text.clone())
    })));
    calls::hook(&engine);
    turns::hook(&engine);
    cx.register(Answerer(Box::new(Doorman(engine.clone()))));
    let list = move |CommandCall { session, .. }| {
        let engine = engine.clone();
        async move {
            let book = engine.read_book(&session).await?;
            Ok(CommandOutput::text(format!("{book}{}", engine.not_borrowed())))
        }
    };
    cx.register(SlashCommand::new("hooks", "", "Show the hooks, and where each is from", list));
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FileConfig {
    config_path: PathBuf,
    /// For `${CLAUDE_PLUGIN_ROOT}`.
    plugin_root: Option<PathBuf>,
    /// For `${CLAUDE_PROJECT_DIR}`, in place of the session's workspace.
    project_dir: Option<PathBuf>,
    /// For a hook that names no timeout.
    default_timeout_ms: Option<u64>,
}

pub fn file(name: &'static str, dialect: Dialect) -> Plugin {
    Plugin::new(name, move |config: FileConfig, cx| {
        let locate =
            |path: PathBuf| cx.launch.cwd.join(expand_home(path, cx.launch.user_home.as_deref()));
        cx.register(HookFile {
            plugin_root: config.plugin_root.map(locate),
            project_dir: config.project_dir.map(locate),
            default_timeout_ms: config.default_timeout_ms,
            ..HookFile::new(locate(config.config_path), dialect)
        });
        Ok(())
    })
}
