//! The row `agent-loop`: the `agents` seam, which keeps one supervised agent for each session.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use anyhow::{Result, anyhow};
use dsh_actors::{
    Address, Context, Plugin, Reply, Scope, Session,
    hooks::AgentCancel,
    seams::{Agents, AgentsProvider, Delivery, Journal, Llm, Tools},
};
use dsh_events::{Event, Message, ModelSelection, Phase, Queue, SessionId, TurnStart};
use dsh_projections::Owed;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{agent::Agent, turn::Services};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Config {
    /// The model of a session that has not chosen one, as `PROVIDER/MODEL`.
    model: String,
    /// How hard that model thinks.
    effort: Option<String>,
    /// How many read-only calls of one step may overlap.
    max_parallel_tool_calls: std::num::NonZeroU16,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: "deepseek/deepseek-flash".into(),
            effort: None,
            max_parallel_tool_calls: std::num::NonZeroU16::MIN.saturating_add(9),
        }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new("agent-loop", start)
        .provides::<Agents>()
        .injects::<Journal>()
        .injects::<Llm>()
        .injects::<Tools>()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let model = config.model.parse().map_err(|error: String| anyhow!(error))?;
    let services = Arc::new(Services {
        llm: cx.inject()?,
        tools: cx.inject()?,
        default_model: ModelSelection { reasoning_effort: config.effort, ..model },
        max_parallel_calls: config.max_parallel_tool_calls.get().into(),
        crashed: Default::default(),
    });
    cx.provide::<Agents>(Box::new(Roster {
        services,
        scope: cx.scope.clone(),
        agents: HashMap::new(),
    }))
    .map(drop)
}

struct Roster {
    services: Arc<Services>,
    scope: Scope,
    agents: HashMap<SessionId, Member>,
}

#[derive(Clone)]
struct Member {
    address: Address<Agent>,
    scope: Scope,
    /// The last panic, once its supervisor has given up.
    failure: Arc<OnceLock<String>>,
}

impl Roster {
    /// Sets the session's agent going, starting one if there is none that works.
    fn wake(&mut self, session: &Session) {
        if let Some(member) =
            self.agents.get(session.id()).filter(|member| member.failure.get().is_none())
        {
            return member.address.tell(Agent::wake);
        }
        let (services, own, failure) =
            (self.services.clone(), session.clone(), Arc::new(OnceLock::new()));
        let report = failure.clone();
        let scope = self.scope.child();
        let address = scope.supervise(
            move |scope, address| {
                Agent::start(own.clone(), services.clone(), scope.clone(), address.clone())
            },
            move |panic| drop(report.set(panic)),
        );
        self.agents.insert(session.id().clone(), Member { address, scope, failure });
    }
}

impl AgentsProvider for Roster {
    fn default_model(&mut self) -> Reply<Result<ModelSelection>> {
        Reply::Now(Ok(self.services.default_model.clone()))
    }

    fn send(
        &mut self,
        session: Session,
        message: Message,
        delivery: Delivery,
    ) -> Reply<Result<()>> {
        let (repeated, phase) =
            session.read(|state| (state.inbox.has_accepted(&message.id), state.position.phase()));
        let queue = if delivery == Delivery::Steer && phase != Phase::Idle {
            Queue::NextStep
        } else {
            Queue::NextTurn
        };
        if !repeated && let Err(error) = session.enqueue(queue, message) {
            return Reply::Now(Err(error.into()));
        }
        self.wake(&session);
        Reply::later(async move { Ok(session.sync().await?) })
    }

    fn resume(&mut self, session: Session) -> Reply<Result<()>> {
        let (go_on, at) = session.read(|state| {
            (state.owed() == Owed::Nothing && state.stopped_short(), state.position.at())
        });
        if go_on
            && let Err(error) = session.append(Event::TurnStart(TurnStart { turn: at.turn + 1 }))
        {
            return Reply::Now(Err(error.into()));
        }
        self.wake(&session);
        Reply::Now(Ok(()))
    }

    fn cancel(&mut self, session: Session) -> Reply<Result<()>> {
        if let Some(member) = self.agents.get(session.id()) {
            member.address.tell(Agent::cancel);
        }
        let scope = self.scope.clone();
        Reply::later(async move { scope.serial(AgentCancel, session).await })
    }

    fn dismiss(&mut self, session: Session) -> Reply<Result<()>> {
        let Some(member) = self.agents.remove(session.id()) else { return Reply::Now(Ok(())) };
        Reply::later(async move {
            member.scope.unwind().await;
            Ok(())
        })
    }

    fn idle(&mut self, session: Session) -> Reply<Result<()>> {
        let member = self.agents.get(session.id()).cloned();
        Reply::later(async move {
            let Some(Member { address, scope, failure }) = member else {
                return Ok(session.sync().await?);
            };
            loop {
                // An agent that restarts forgets who was waiting, so ask its next life.
                match (address.ask(Agent::idle).await, failure.get()) {
                    (Ok(outcome), _) => return outcome,
                    (Err(_), Some(panic)) => {
                        return Err(anyhow!(
                            "the agent of session {} was restarted too often, and last {panic}",
                            session.id()
                        ));
                    }
                    (Err(_), None) if scope.is_stopping() => return Ok(session.sync().await?),
                    (Err(_), None) => tokio::task::yield_now().await,
                }
            }
        })
    }
}
