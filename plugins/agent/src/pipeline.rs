//! The row `tools`: what every call goes through, from the model's arguments to an outcome.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, Plugin, Registered, Reply, Scope, Session, Stopped,
    hooks::{Execute, PostExecute, PreExecute},
    seams::{PreparedCall, Tools, ToolsProvider},
    tool::{Invocation, Outcome, ToolEntry, ToolError, ToolSource},
};
use dsh_events::{
    CallId, Effects, Event, Millis, OpenCall, PLUGIN_CALL, Preset, Step, ToolCode, ToolSpec,
    ToolStart,
};
use dsh_projections::own_tool_name;
use futures_util::FutureExt;
use serde_json::Value;

use crate::arguments;

pub fn plugin() -> Plugin {
    Plugin::new("tools", start).provides::<Tools>()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    cx.provide::<Tools>(Box::new(Pipeline {
        scope: cx.scope.clone(),
        listed: Default::default(),
        specs: Default::default(),
    }))
    .map(drop)
}

struct Pipeline {
    scope: Scope,
    /// The entries that `specs` was made from.
    listed: Arc<[Registered<ToolEntry>]>,
    specs: Arc<[ToolSpec]>,
}

impl ToolsProvider for Pipeline {
    fn specs(&mut self) -> Reply<Result<Arc<[ToolSpec]>, Stopped>> {
        self.list();
        Reply::Now(Ok(self.specs.clone()))
    }

    fn prepare(
        &mut self,
        session: Session,
        open: OpenCall,
    ) -> Reply<Result<PreparedCall, ToolError>> {
        self.list();
        Reply::Now(self.check(session, open))
    }

    fn amend(
        &mut self,
        call: Invocation,
        arguments: Value,
    ) -> Reply<Result<Invocation, ToolError>> {
        Reply::Now(self.find(&call.session, &call.call_id, &call.name).and_then(|tool| {
            let Value::Object(fields) = arguments else {
                return Err(arguments::refusal(&tool, "the arguments are not a JSON object"));
            };
            let arguments = arguments::fit(&tool, fields.into_iter().collect())?;
            let escalation = tool.scope.call(|| tool.body.inspect(&arguments))??;
            Ok(Invocation { arguments: Arc::new(arguments), escalation, granted: None, ..call })
        }))
    }
}

impl Pipeline {
    fn list(&mut self) {
        let entries = self.scope.registered::<ToolEntry>();
        if !Arc::ptr_eq(&entries, &self.listed) {
            let usual = entries.iter().filter(|entry| {
                !Preset::reserves(entry.scope.name()) && entry.body.replaces().is_empty()
            });
            let mut seen = HashSet::new();
            let first = usual.filter(|entry| seen.insert(entry.spec.name.clone()));
            self.specs = first.map(|entry| entry.spec.clone()).collect();
            self.listed = entries;
        }
    }

    fn find(
        &self,
        session: &Session,
        id: &CallId,
        name: &str,
    ) -> Result<Registered<ToolEntry>, ToolError> {
        let (header, for_script) = session.read(|state| {
            let caller = state.position.caller_of(id).and_then(|it| state.position.call(it));
            // A tool that replaces others makes its calls with the model's own rights.
            let script = caller.filter(|it| {
                let own = &state.preamble.header().config.tools;
                own.iter().all(|name| name != own_tool_name(&it.call.name))
            });
            let for_script = script.map(|_| state.scripts.tools.clone());
            (state.preamble.header().clone(), for_script)
        });
        // A plugin may call what the model may, directly or from code.
        let for_plugin = session.read(|state| {
            let is_plugins =
                id.as_str().starts_with(PLUGIN_CALL) && state.position.caller_of(id).is_some();
            is_plugins.then(|| {
                // Before a root's first request there is no header, and the caller asks the hooks itself.
                let is_new = session.id().is_root() && header.config.model.is_empty();
                let specs = if is_new { &self.specs } else { &header.tools };
                let names = specs.iter().map(|spec| spec.name.clone());
                let names =
                    names.filter(|name| !is_new || state.settings.preset.tools.admits(name));
                names.chain(state.scripts.tools.iter().cloned()).collect()
            })
        });
        let for_script = for_plugin.or(for_script);
        let offered: Vec<_> = match &for_script {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => header.tools.iter().map(|spec| spec.name.as_str()).collect(),
        };
        let is_meant = |name| offered.contains(&name).then_some(name);
        let name = is_meant(name).or_else(|| is_meant(own_tool_name(name))).unwrap_or(name);
        // If two tools have one name, the call goes to the one that the model was shown.
        let known = |name: &str| {
            let entries = self.scope.registered::<ToolEntry>();
            let named = entries.iter().filter(|entry| entry.spec.name == name);
            named.min_by_key(|entry| !header.tools.contains(&entry.spec)).cloned().or_else(|| {
                self.scope.registered::<ToolSource>().iter().find_map(|source| {
                    Some(source.lend(source.scope.call(|| (source.0)(session, name)).ok()??))
                })
            })
        };
        let stands_in =
            |other: &&str| known(other).is_some_and(|it| it.body.stands_for(session, name));
        let withheld = match known(name) {
            // A tool that was kept from the model cannot be called by guessing its name.
            Some(tool) if offered.contains(&name) || offered.iter().any(stands_in) => {
                return Ok(tool);
            }
            tool => tool.and_then(|tool| tool.body.withheld()),
        };
        let message = withheld.map(String::from).unwrap_or_else(|| {
            let names: Vec<_> = offered.into_iter().filter(|name| known(name).is_some()).collect();
            format!("there is no tool {name:?}. The tools are: {}.", names.join(", "))
        });
        Err(ToolError::new(ToolCode::UNKNOWN_TOOL, message))
    }

    fn check(
        &self,
        session: Session,
        OpenCall { call, intent, started }: OpenCall,
    ) -> Result<PreparedCall, ToolError> {
        if let Some((since, Effects::Irreversible)) = started {
            return Err(outcome_unknown(since));
        }
        let is_overtaken = session.read(|state| {
            // A plugin's call that lies within none of the model's was not owed to the turn.
            state.inbox.overtaken && state.position.caller_of(&call.id) != Some(&CallId::default())
        });
        if is_overtaken && started.is_none() {
            let message = "this call was not run, because a message from the user came first. Make it again if it is still wanted.";
            return Err(ToolError::new(ToolCode::ABORTED_BEFORE_DISPATCH, message));
        }
        let fit = |name: &str, written: &str| {
            let tool = self.find(&session, &call.id, name)?;
            let fields =
                arguments::fields_of(written).map_err(|it| arguments::refusal(&tool, &it))?;
            arguments::fit(&tool, fields).map(|arguments| (tool, Arc::new(arguments)))
        };
        let (mut tool, mut arguments) = fit(&call.name, &call.arguments)?;
        if let Some((name, inner)) = tool.body.forward(&arguments) {
            (tool, arguments) = fit(&name, &inner.to_string())?;
        }
        if is_overtaken && tool.body.delegates() {
            let message = "this call waits no longer, because a message from the user came first. Its subagents go on \
                           once you have answered, unless you stop them, and their results come as messages.";
            return Err(ToolError::new(ToolCode::ABORTED, message));
        }
        let escalation = tool.scope.call(|| tool.body.inspect(&arguments))??;
        let invocation = Invocation {
            session,
            call_id: call.id,
            name: tool.spec.name.clone(),
            arguments,
            effects: tool.effects,
            escalation,
            granted: None,
            earlier_intent: intent,
        };
        Ok(PreparedCall {
            parallel: tool.effects == Effects::ReadOnly || tool.body.delegates(),
            delegates: tool.body.delegates(),
            run: run(self.scope.clone(), tool, invocation).boxed(),
        })
    }
}

async fn run(scope: Scope, tool: Registered<ToolEntry>, call: Invocation) -> Outcome {
    // An earlier call of this step may have crashed a plugin whose hook guards this one.
    scope.settled().await;
    if let Some(why) = scope.missing_guard() {
        let message = format!("no tool may run, as a plugin that guards them is down: {why}");
        return Err(ToolError::new("GUARD_UNAVAILABLE", message));
    }
    let tool = current(&scope, tool);
    let call = scope.waterfall(PreExecute, call, |call| async { Ok(call) }).await?;

    let Step { turn, step } = call.session.read(|state| state.position.at());
    let (call_id, name, arguments) =
        (call.call_id.clone(), call.name.clone(), call.arguments.to_string());
    call.session.append(Event::ToolStart(ToolStart {
        turn,
        step,
        call_id,
        name,
        arguments,
        effects: call.effects,
    }))?;
    // On a shared disk, the next holder works on the same files.
    let may_clash = call.effects == Effects::Recoverable && call.session.may_be_lost();
    if call.effects == Effects::Irreversible || may_clash {
        call.session.secure().await?;
    }

    let outcome = scope
        .waterfall(Execute, call.clone(), |call| async move { Ok(body(&tool, &call).await) })
        .await;
    let outcome = outcome.unwrap_or_else(|error| Err(error.into()));
    scope.waterfall(PostExecute, (call, outcome), |(_, outcome)| async { Ok(outcome) }).await?
}

/// The tool's successor, if its plugin has restarted since the call was prepared.
fn current(scope: &Scope, tool: Registered<ToolEntry>) -> Registered<ToolEntry> {
    let entries = scope.registered::<ToolEntry>();
    entries
        .iter()
        .find(|entry| entry.spec == tool.spec && entry.effects == tool.effects)
        .cloned()
        .unwrap_or(tool)
}

async fn body(tool: &Registered<ToolEntry>, call: &Invocation) -> Outcome {
    let work = tool.scope.run(async { tool.body.call(call).await });
    let Some(limit) = tool.timeout else { return work.await? };
    let too_slow = |_| {
        ToolError::new(
            ToolCode::TOOL_TIMEOUT,
            format!("{} was stopped after {} seconds", call.name, limit.as_secs()),
        )
    };
    tokio::time::timeout(limit, work).await.map_err(too_slow)??
}

fn outcome_unknown(since: Millis) -> ToolError {
    let since = jiff::Timestamp::from_millisecond(since).unwrap_or_default().strftime("%F %T UTC");
    let known = format!(
        "the outcome of this call is unknown. It started at {since}, and the run was interrupted before its result \
         was recorded. It has not been run again. It may have had all, some or none of its effect: check before you repeat it."
    );
    ToolError::new(ToolCode::TOOL_OUTCOME_UNKNOWN, known)
}
