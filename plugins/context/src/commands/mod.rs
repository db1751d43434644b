//! The `commands` row: tells commands from tasks, runs each once, and journals it.

pub mod init;
pub mod settings;

use std::{
    collections::HashMap,
    future::ready,
    path::Path,
    sync::{Arc, Weak},
};

use anyhow::{Result, anyhow, ensure};
use dsh_actors::{
    CancellationToken, NoConfig, Plugin, Reply, Scope, Session,
    hooks::AgentCancel,
    new_id,
    seams::{
        Agents, CommandCall, CommandInfo, CommandOutput, CommandSource, Commands, CommandsProvider,
        Delivery, FileKind, Fs, Policy, SlashCommand,
    },
};
use dsh_events::{
    Block, CommandDone, CommandEnd, CommandRun, Event, Message, MessageId, SessionId,
};
use tokio::sync::Mutex;

const AS_A_TASK: &str = "To send this as a task, put a space before the slash";

pub fn plugin() -> Plugin {
    Plugin::new("commands", |_: NoConfig, context| {
        let registry = Registry { scope: context.scope.clone(), agents: context.inject()? };
        let provider = Dispatcher { registry, running: HashMap::new(), stops: Arc::default() };
        let stops = provider.stops.clone();
        context.on(AgentCancel, move |session| {
            stops.lock().remove(session.id()).inspect(CancellationToken::cancel);
            ready(Ok(()))
        });
        let commands = context.provide::<Commands>(Box::new(provider))?;
        context.register(SlashCommand::new("help", "", "List the commands", move |call| {
            let listed = commands.list(call.session.clone());
            async move {
                ensure!(call.args.is_empty(), "/help takes nothing after it. {AS_A_TASK}");
                Ok(CommandOutput::text(help(&listed.await?)))
            }
        }));
        Ok(())
    })
    .provides::<Commands>()
    .injects::<Agents>()
}

struct Dispatcher {
    registry: Registry,
    /// A front end that restarts asks again while its first run goes on, and has to wait for that.
    running: HashMap<(SessionId, MessageId), Weak<Mutex<()>>>,
    /// A cancel of a session stops the commands that were typed before it.
    stops: Arc<parking_lot::Mutex<HashMap<SessionId, CancellationToken>>>,
}

impl CommandsProvider for Dispatcher {
    fn list(&mut self, session: Session) -> Reply<Result<Vec<CommandInfo>>> {
        let registry = self.registry.clone();
        Reply::later(async move { registry.list(&session).await })
    }

    fn run(
        &mut self,
        session: Session,
        mut typed: Message,
        delivery: Delivery,
    ) -> Reply<Result<Option<CommandDone>>> {
        if typed.id.as_str().is_empty() {
            typed.id = new_id().into();
        }
        let Some(run) = parse(&typed) else { return Reply::Now(Ok(None)) };
        self.running.retain(|_, lock| lock.strong_count() > 0);
        let slot = self.running.entry((session.id().clone(), typed.id.clone())).or_default();
        let lock = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&lock);
        let registry = self.registry.clone();
        let stop = self.stops.lock().entry(session.id().clone()).or_default().clone();
        Reply::later(async move {
            let _alone = lock.lock().await;
            registry.run_once(&session, run, typed, delivery, stop).await
        })
    }
}

#[derive(Clone)]
struct Registry {
    scope: Scope,
    agents: Agents,
}

impl Registry {
    /// The commands that depend on the session, each with the scope that it runs in.
    async fn sourced(&self, session: &Session) -> Result<Vec<(Scope, SlashCommand)>> {
        // A script plugin adds its commands a moment after its row has started.
        self.scope.settled().await;
        let mut commands = Vec::new();
        for source in self.scope.registered::<CommandSource>().iter() {
            let found = source.scope.run(async { (source.0)(session.clone()).await }).await??;
            commands.extend(found.into_iter().map(|command| (source.scope.clone(), command)));
        }
        Ok(commands)
    }

    async fn list(&self, session: &Session) -> Result<Vec<CommandInfo>> {
        let registered = self.scope.registered::<SlashCommand>();
        let mut listed: Vec<_> = registered.iter().map(|command| command.info.clone()).collect();
        for (_, SlashCommand { info, .. }) in self.sourced(session).await? {
            if listed.iter().all(|earlier| earlier.name != info.name) {
                listed.push(info);
            }
        }
        Ok(listed)
    }

    /// `/tmp` is a task, if the workspace's machine has such a path.
    async fn is_path(&self, name: &str) -> bool {
        let Some(fs) = self.scope.lookup::<Fs>() else { return false };
        let stat = fs.stat(Policy::unconfined("/".into()).into(), Path::new("/").join(name));
        stat.await.is_ok_and(|stat| stat.kind != FileKind::Missing)
    }

    async fn run_once(
        &self,
        session: &Session,
        run: CommandRun,
        typed: Message,
        delivery: Delivery,
        stop: CancellationToken,
    ) -> Result<Option<CommandDone>> {
        let (id, name) = (&typed.id, &run.name);
        let (started, done) = session
            .read(|state| (state.commands.has_started(id), state.commands.outcome(id).cloned()));
        if done.is_some() {
            return Ok(done);
        }
        let outcome = if started {
            Err(anyhow!(
                "/{name} was interrupted and may have had its effect; check, then repeat it"
            ))
        } else {
            let (registered, mut sourced) = (self.scope.registered::<SlashCommand>(), Vec::new());
            if registered.iter().all(|command| command.info.name != *name) {
                sourced = self.sourced(session).await?;
            }
            let fixed = registered.iter().map(|command| (&command.scope, &**command));
            let all: Vec<_> = fixed.chain(sourced.iter().map(|(scope, it)| (scope, it))).collect();
            let found = match all.iter().find(|(_, command)| command.info.name == *name) {
                Some(found) => Ok(*found),
                None => match mistyped(&run, all.iter().map(|(_, command)| &*command.info.name)) {
                    Some(error) if !self.is_path(name).await => Err(error),
                    _ => return Ok(None),
                },
            };
            session.append(Event::CommandRun(run.clone()))?;
            session.sync().await?;
            let call = CommandCall { session: session.clone(), args: run.args };
            async {
                let (scope, command) = found?;
                let body = scope.run(async { (command.body)(call).await });
                let ended = stop.run_until_cancelled(body).await;
                let output = ended.ok_or_else(|| anyhow!("/{name} was interrupted"))???;
                if let Some(prompt) = output.prompt {
                    self.agents.send(session.clone(), reworded(&typed, prompt), delivery).await?;
                }
                Ok(output.text)
            }
            .await
        };
        let (kind, text) = match outcome {
            Ok(text) => (CommandEnd::Success, text),
            Err(error) => (CommandEnd::Error, format!("{error:#}")),
        };
        let done =
            CommandDone { command_id: id.clone(), kind, text: session.secrets().redact(text) };
        session.append(Event::CommandDone(done.clone()))?;
        session.sync().await?;
        Ok(Some(done))
    }
}

/// Text has the form of a command if its first word is a slash and a name, with no second slash or dot.
fn parse(typed: &Message) -> Option<CommandRun> {
    let text = typed.texts().next()?.strip_prefix('/')?;
    let (name, args) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_name = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    is_name.then(|| CommandRun {
        command_id: typed.id.clone(),
        name: name.to_lowercase(),
        args: args.trim().into(),
    })
}

/// `/login fails` is a task. `/plna it` is not: as a task it would change files that the user meant
/// to keep.
fn mistyped<'a>(run: &CommandRun, known: impl Iterator<Item = &'a str>) -> Option<anyhow::Error> {
    let name = &run.name;
    let slips = if name.chars().count() < 7 { 1 } else { 2 };
    let nearest = known.map(|known| (strsim::damerau_levenshtein(known, name), known)).min();
    let advice = match nearest.filter(|(distance, _)| *distance <= slips) {
        Some((_, meant)) => format!("Did you mean /{meant}?"),
        None if run.args.is_empty() => "/help lists them.".into(),
        None => return None,
    };
    Some(anyhow!("there is no command /{name}. {advice} {AS_A_TASK}"))
}

/// The typed message, with its id and its attachments, and `prompt` in the place of the command.
fn reworded(typed: &Message, prompt: String) -> Message {
    let mut message = typed.clone();
    if let Some(first) = message.content.iter_mut().find(|it| matches!(it, Block::Text { .. })) {
        *first = Block::text(prompt);
    }
    message
}

fn help(commands: &[CommandInfo]) -> String {
    let form = |command: &CommandInfo| format!("/{} {}", command.name, command.usage);
    let width = commands.iter().map(|command| form(command).chars().count()).max().unwrap_or(0);
    let line = |it: &CommandInfo| format!("{:1$}  {2}", form(it), width.min(32), it.summary);
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}
