//! Runs one hook's command, within its time and a bound on its output.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow, bail};
use dsh_actors::{
    Session,
    seams::{Exit, Policy, Spawn, Stdio, Subprocess},
};
use dsh_projections::duration;
use tokio::time::timeout;

use crate::file::Hook;

/// This bounds each stream. It is large because a rewritten `write` holds a whole file.
const MOST_OUTPUT: u64 = 16 << 20;

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

fn spawn_of(hook: &Hook, session: &Session) -> Spawn {
    let (workspace, cwd) =
        session.read(|state| (state.settings.workspace.clone(), state.settings.cwd.clone()));
    let project = hook.file.project_dir.as_ref().unwrap_or(&workspace);
    let mut env = vec![("CLAUDE_PROJECT_DIR", project)];
    for root in hook.file.plugin_root.iter() {
        env.extend([("CLAUDE_PLUGIN_ROOT", root), ("PLUGIN_ROOT", root)]);
    }
    let text = |(name, path): (&str, &PathBuf)| (name.to_owned(), path.display().to_string());
    let env: Vec<_> = env.into_iter().map(text).collect();
    let fill_in = |word: &String| {
        env.iter().fold(word.clone(), |word, (name, it)| word.replace(&format!("${{{name}}}"), it))
    };
    let argv = match &hook.args {
        Some(args) => std::iter::once(&hook.command).chain(args).map(fill_in).collect(),
        // The shell fills in the variables, so that a folder's name is never run as code.
        None => vec!["bash".into(), "-c".into(), hook.command.clone()],
    };
    Spawn { argv, cwd, env, stdio: Stdio::Piped, policy: Arc::new(Policy::unconfined(workspace)) }
}

/// Dropping it kills the command.
pub async fn run(
    subprocess: &Subprocess,
    hook: &Hook,
    session: &Session,
    input: &str,
) -> Result<Ran> {
    // Keys stay on this machine.
    let input = match session.read(|state| state.settings.machine.is_some()) {
        true => session.secrets().redact_json(input.into()),
        false => input.into(),
    };
    let mut started = subprocess.spawn(spawn_of(hook, session)).await;
    // A guard must not be lost to the removal of the current directory.
    if started.is_err() {
        let spawn = spawn_of(hook, session);
        started = subprocess.spawn(Spawn { cwd: spawn.policy.workspace.clone(), ..spawn }).await;
    }
    let mut process = started?;
    let too_slow = |_| anyhow!("it was stopped after {}", duration(hook.timeout.as_millis() as _));
    let ended = timeout(hook.timeout, process.run_to_end(&input, MOST_OUTPUT)).await;
    let (exit, output) = ended.map_err(too_slow)?;
    let code = match exit {
        Exit::Code(code) => code,
        Exit::Signal(signal) => bail!("it was ended by signal {signal}"),
        Exit::Lost => bail!("it was lost"),
    };
    process.control.release();
    let [stdout, stderr] = output.map(|text| session.secrets().redact(text.trim().into()));
    Ok(Ran { code, stdout, stderr })
}
