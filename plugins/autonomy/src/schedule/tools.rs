//! `schedule_create`, `schedule_list` and `schedule_delete`.

use dsh_actors::{
    now,
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Event, Millis, Schedule, ScheduleChange, ScheduleId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::local_time;

const MOST_PENDING: usize = 100;

pub struct Create {
    pub min_every_seconds: u32,
}
pub struct List;
pub struct Delete;

/// Have a prompt sent to you later, as a new turn. Give exactly one of after_seconds, every_seconds and at, then end your turn.
#[derive(Deserialize, JsonSchema)]
pub struct CreateArgs {
    prompt: String,
    after_seconds: Option<u32>,
    every_seconds: Option<u32>,
    at: Option<At>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum At {
    /// RFC 3339, with an offset
    Instant(String),
    Local {
        date: String,
        time: String,
        time_zone: String,
    },
}

/// List the schedules that have yet to fire.
#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {}

/// Delete a schedule.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteArgs {
    id: ScheduleId,
}

impl Tool for Create {
    type Args = CreateArgs;
    const NAME: &str = "schedule_create";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: CreateArgs, call: &Invocation) -> Outcome {
        crate::only_at_the_top(&call.session, "a schedule")?;
        let state = call.session.read(|state| state.schedules.clone());
        if let Some((_, made_before_a_crash)) =
            state.just_created.filter(|(by, _)| *by == call.call_id)
        {
            return Ok(Output::text(describe(&made_before_a_crash)));
        }
        if state.pending.len() >= MOST_PENDING {
            return Err(ToolError::new(
                "TOO_MANY_SCHEDULES",
                format!("there are {MOST_PENDING} schedules already; delete one first"),
            ));
        }
        let schedule = Schedule {
            id: format!("schedule-{}", state.created + 1).into(),
            prompt: crate::checked_text("prompt", &args.prompt)?,
            scheduled_at: self.first_due(&args).map_err(ToolError::invalid_arguments)?,
            every_seconds: args.every_seconds,
        };
        let text = describe(&schedule);
        call.session.append(Event::ScheduleChange(ScheduleChange::Create {
            schedule,
            call_id: call.call_id.clone(),
        }))?;
        Ok(Output::text(text))
    }
}

impl Create {
    fn first_due(&self, args: &CreateArgs) -> Result<Millis, String> {
        let shortest = self.min_every_seconds.max(1);
        let at = match (args.after_seconds, args.every_seconds, &args.at) {
            (None, Some(every), None) if every < shortest => {
                return Err(format!("every_seconds must be at least {shortest}"));
            }
            (Some(seconds), None, None) | (None, Some(seconds), None) => {
                return Ok(now() + Millis::from(seconds) * 1000);
            }
            (None, None, Some(At::Instant(text))) => text.parse::<Timestamp>(),
            (None, None, Some(At::Local { date, time, time_zone })) => format!("{date}T{time}")
                .parse::<jiff::civil::DateTime>()
                .and_then(|local| local.in_tz(time_zone))
                .map(|at| at.timestamp()),
            _ => return Err("give exactly one of after_seconds, every_seconds and at".into()),
        };
        match at
            .map_err(|error| format!("at is not a time with an offset or a zone: {error}"))?
            .as_millisecond()
        {
            past if past <= now() => {
                Err(format!("at is in the past; it is now {}", local_time(now())))
            }
            at => Ok(at),
        }
    }
}

impl Tool for List {
    type Args = ListArgs;
    const NAME: &str = "schedule_list";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, _: ListArgs, call: &Invocation) -> Outcome {
        let lines: Vec<_> =
            call.session.read(|state| state.schedules.pending.iter().map(describe).collect());
        Ok(Output::text(if lines.is_empty() {
            "There are no schedules.".into()
        } else {
            lines.join("\n")
        }))
    }
}

impl Tool for Delete {
    type Args = DeleteArgs;
    const NAME: &str = "schedule_delete";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, DeleteArgs { id }: DeleteArgs, call: &Invocation) -> Outcome {
        if !call
            .session
            .read(|state| state.schedules.pending.iter().any(|schedule| schedule.id == id))
        {
            return Ok(Output::text(format!("There is no pending schedule {id}.")));
        }
        let text = format!("{id} is deleted.");
        call.session.append(Event::ScheduleChange(ScheduleChange::Delete { id }))?;
        Ok(Output::text(text))
    }
}

fn describe(schedule: &Schedule) -> String {
    let state = if schedule.scheduled_at < now() { "overdue since" } else { "scheduled for" };
    let repeats =
        schedule.every_seconds.map(|every| format!(", then every {every} s")).unwrap_or_default();
    format!(
        "{}: {state} {}{repeats}: {}",
        schedule.id,
        local_time(schedule.scheduled_at),
        schedule.prompt
    )
}
