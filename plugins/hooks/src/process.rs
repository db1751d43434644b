//! Runs one hook's command, within its time and a bound on its output.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use dsh_actors::{
    Session,
    seams::{Exit, Policy, Process, Spawn, Stdio, Subprocess},
};
use dsh_projections::duration;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::{sleep, timeout},
};

use crate::file::Hook;

/// Of each stream. A rewritten `write` holds a whole file.
const MOST_OUTPUT: u64 = 16 << 20;
/// How long output is awaited after the exit, from something that the hook left running.
const LINGER: Duration = Duration::from_millis(200);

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
    let Process { stdin, stdout, stderr, control } = started?;
    let (mut stdin, stderr) = stdin.zip(stderr).context("it has no pipes")?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let talk = async {
        // It need not read its input.
        let feed = async move { stdin.write_all(input.as_bytes()).await.unwrap_or_default() };
        tokio::select! {
            _ = async { tokio::join!(feed, keep(stdout, &mut out), keep(stderr, &mut err)) } => {}
            () = async { control.wait().await; sleep(LINGER).await } => {}
        }
        control.wait().await
    };
    let too_slow = |_| anyhow!("it was stopped after {}", duration(hook.timeout.as_millis() as _));
    let code = match timeout(hook.timeout, talk).await.map_err(too_slow)? {
        Exit::Code(code) => code,
        Exit::Signal(signal) => bail!("it was ended by signal {signal}"),
        Exit::Lost => bail!("it was lost"),
    };
    control.release();
    let text =
        |bytes: &[u8]| session.secrets().redact(String::from_utf8_lossy(bytes).trim().into());
    Ok(Ran { code, stdout: text(&out), stderr: text(&err) })
}

async fn keep(mut stream: Box<dyn AsyncRead + Send + Unpin>, kept: &mut Vec<u8>) {
    (&mut stream).take(MOST_OUTPUT).read_to_end(kept).await.ok();
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
}
