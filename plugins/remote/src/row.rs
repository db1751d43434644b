//! The row `remote`: provides `fs` and `subprocess`, and holds a session up while the link is down.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    Context, Plugin, Scope, Session,
    hooks::{Admission, PreExecute, PreStep},
    remote::Remote,
    seams::{Fs, Subprocess},
    tool::ToolError,
};
use dsh_events::ToolCode;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep},
};

use crate::{
    fs::RemoteFs,
    link::{Link, RETRY_PAUSE},
    process::RemoteSubprocess,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    /// An ssh host, or a command that runs its further arguments on the machine, such as `docker exec -i NAME`.
    command: String,
    /// After this long without a byte, the link counts as dropped at both ends.
    silence_ms: u32,
    /// How long a step waits for a dropped link to come back. A durable session waits for ever.
    reconnect_ms: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { command: String::new(), silence_ms: 30_000, reconnect_ms: 60_000 }
    }
}

impl Config {
    fn link(&self, runtime: Handle) -> Result<Arc<Link>> {
        anyhow::ensure!(self.silence_ms >= 100, "silenceMs must be 100 or more");
        Link::new(&self.command, Duration::from_millis(self.silence_ms.into()), runtime)
    }
}

/// A link on a thread of its own, for work outside any tree of plugins. It connects at first use.
pub fn reach(command: &str) -> Result<Remote> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let link =
        Config { command: command.into(), ..Config::default() }.link(runtime.handle().clone())?;
    let remote = link.handle();
    std::thread::Builder::new()
        .name("remote".into())
        .spawn(move || runtime.block_on(link.stopped()))?;
    Ok(remote)
}

pub fn plugin() -> Plugin {
    Plugin::new(crate::PLUGIN, start).provides::<Fs>().provides::<Subprocess>()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let (link, scope) = (config.link(Handle::current())?, cx.scope.clone());
    let closing = link.clone();
    cx.defer(async move {
        closing.stop();
        closing.stopped().await;
    });
    let remote = link.handle();
    cx.register(remote.clone());
    cx.provide::<Fs>(Box::new(RemoteFs { remote, link: link.clone(), scope: scope.clone() }))?;
    cx.provide::<Subprocess>(Box::new(RemoteSubprocess {
        link: link.clone(),
        scope: scope.clone(),
    }))?;

    let gate =
        Arc::new(Gate { link, scope, longest: Duration::from_millis(config.reconnect_ms.into()) });
    let own = gate.clone();
    cx.around(PreStep, move |step, next| {
        let gate = own.clone();
        async move {
            match gate.wait(&step.session).await {
                Ok(()) => next.run(step).await,
                Err(error) => Ok(Admission::Block(error.message)),
            }
        }
    });
    cx.around(PreExecute, move |call, next| {
        let gate = gate.clone();
        async move {
            gate.wait(&call.session).await?;
            next.run(call).await
        }
    });
    Ok(())
}

/// Holds up steps and calls while the link is down, or a model would spend its steps on calls that
/// cannot work.
struct Gate {
    link: Arc<Link>,
    scope: Scope,
    longest: Duration,
}

impl Gate {
    async fn wait(&self, session: &Session) -> Result<(), ToolError> {
        self.scope.machine_of(session)?;
        let (deadline, mut pause) = (Instant::now() + self.longest, RETRY_PAUSE);
        loop {
            if let Some(why) = self.link.untold_loss.lock().take() {
                session.notify(format!(
                    "the link to the workspace's machine dropped, which ended all that ran there: {why}"
                ))?;
            }
            let Err(error) = self.link.connection().await else { return Ok(()) };
            let left = match session.read(|state| state.settings.durable) {
                _ if error.code != ToolCode::REMOTE_UNAVAILABLE => Duration::ZERO,
                true => Duration::MAX,
                false if self.link.has_been_up() => deadline.duration_since(Instant::now()),
                false => Duration::ZERO,
            };
            if left.is_zero() {
                return Err(error);
            }
            if pause == RETRY_PAUSE {
                session.notify(format!("waiting for the machine; {error}"))?;
            }
            sleep(pause.min(left).max(RETRY_PAUSE)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}
