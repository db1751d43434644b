//! The row `schedule`: prompts that fire later, each as a turn of its own, and once.

mod tools;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use dashmap::DashMap;
use dsh_actors::{
    Context, Plugin, Scope, Session,
    hooks::{AgentCancel, AgentWake, SessionClose, TurnStopping},
    now,
    seams::{Agents, Delivery, Outstanding},
};
use dsh_events::{Durable, Event, Message, Millis, Queue, SCHEDULE_FIRING, Schedule, SessionId};
use dsh_projections::{Owed, SessionState};
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Notify;

/// Timers stand still while the machine sleeps, so the clock is looked at this often.
const LONGEST_SLEEP_MS: Millis = 30_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Config {
    /// The shortest interval of a repeating schedule.
    min_every_seconds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { min_every_seconds: 300 }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new("schedule", start).injects::<Agents>()
}

/// One task for each session that has had a schedule.
struct Timers {
    scope: Scope,
    agents: Agents,
    nudges: DashMap<SessionId, (Arc<Notify>, Scope)>,
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let timers =
        Arc::new(Timers { scope: cx.scope.clone(), agents: cx.inject()?, nudges: DashMap::new() });
    let [on_wake, on_stop, on_wait, on_close] = std::array::from_fn(|_| timers.clone());
    cx.on(AgentWake, move |session| {
        on_wake.arm(&session);
        std::future::ready(Ok(()))
    });
    cx.on(TurnStopping, move |session| std::future::ready(on_stop.announce(&session)));
    cx.on(AgentCancel, |session| std::future::ready(stop_waiting(&session)));
    cx.on(SessionClose, move |root| {
        let timer = on_close.nudges.remove(root.id());
        async move {
            if let Some((_, (_, scope))) = timer {
                scope.unwind().await;
            }
            Ok(())
        }
    });
    // Each change to a schedule is an event of its session, and whoever waits sees those.
    cx.register(Outstanding(Box::new(move |session| {
        on_wait.arm(session).map(|_| std::future::pending().boxed())
    })));
    cx.tool(tools::Create { min_every_seconds: config.min_every_seconds })?;
    cx.tool(tools::List)?;
    cx.tool(tools::Delete)
}

impl Timers {
    /// Has the session's timer look at its schedules again. Returns the soonest.
    fn arm(&self, session: &Session) -> Option<Schedule> {
        let soonest = session.read(|state| state.schedules.pending.first().cloned())?;
        let start = || {
            let (nudge, scope) = (Arc::new(Notify::new()), self.scope.child());
            scope.spawn(fire_when_due(self.agents.clone(), session.clone(), nudge.clone()));
            (nudge, scope)
        };
        self.nudges.entry(session.id().clone()).or_insert_with(start).0.notify_one();
        Some(soonest)
    }

    fn announce(&self, session: &Session) -> Result<()> {
        if let Some(soonest) = self.arm(session).filter(|soonest| soonest.scheduled_at > now()) {
            session.notify(format!(
                "{} is due at {}",
                soonest.id,
                local_time(soonest.scheduled_at)
            ))?;
        }
        Ok(())
    }
}

/// Between firings there is no turn for a cancel to end, so a durable run would pass for one that was cut off.
fn stop_waiting(session: &Session) -> Result<()> {
    if session.read(|state| {
        state.settings.durable
            && matches!(state.owed(), Owed::Nothing | Owed::EndTurn(_))
            && !state.stopped_short()
            && !state.schedules.pending.is_empty()
    }) {
        session.append(Event::Durable(Durable { durable: false }))?;
        session.notify("the schedules are kept, but the run is no longer durable; resume with --durable to make it so again")?;
    }
    Ok(())
}

async fn fire_when_due(agents: Agents, session: Session, nudge: Arc<Notify>) {
    loop {
        match session.read(next_to_fire) {
            None => nudge.notified().await,
            Some(schedule) if schedule.scheduled_at > now() => {
                let wait =
                    (schedule.scheduled_at - now()).clamp(0, LONGEST_SLEEP_MS).unsigned_abs();
                tokio::time::timeout(Duration::from_millis(wait), nudge.notified()).await.ok();
            }
            Some(schedule) => {
                let text = format!(
                    "<schedule id=\"{}\" due=\"{}\">\n{}\n</schedule>",
                    schedule.id,
                    local_time(schedule.scheduled_at),
                    schedule.prompt
                );
                let message =
                    Message { id: schedule.firing(), ..Message::plugin(SCHEDULE_FIRING, text) };
                if agents.send(session.clone(), message, Delivery::Queue).await.is_err() {
                    // The schedule is still pending, and is tried again when the session next moves.
                    nudge.notified().await;
                }
            }
        }
    }
}

/// A schedule whose last firing is still queued waits, so that ticks do not pile up behind a long turn.
fn next_to_fire(state: &SessionState) -> Option<Schedule> {
    let queued = state.inbox.queue(Queue::NextTurn);
    let is_queued = |schedule: &Schedule| {
        queued.iter().any(|message| message.id.as_str().starts_with(&format!("{}@", schedule.id)))
    };
    state.schedules.pending.iter().find(|schedule| !is_queued(schedule)).cloned()
}

fn local_time(time: Millis) -> String {
    let time = jiff::Timestamp::from_millisecond(time).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%FT%T%:z").to_string()
}
