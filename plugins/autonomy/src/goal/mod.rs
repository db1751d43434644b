//! The row `goal`: an objective that keeps a session going, round after round, until it is met.

mod change;
mod command;
mod tools;

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, Plugin, Scope, Session, SessionError,
    hooks::{AgentCancel, AgentWake, PreStep, StepInput, TurnStopping},
    seams::SlashCommand,
};
use dsh_events::{GOAL_ROUND, Message, Queue, Source};
use dsh_projections::{GoalState, SessionState};

use self::change::Change;

const TOPIC: &str = "goal";

pub fn plugin() -> Plugin {
    Plugin::new("goal", start)
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    cx.around(PreStep, |step: StepInput, next| async {
        if let Some(text) = step.session.read(standing_context) {
            step.session.tell_context(TOPIC, text)?;
        }
        next.run(step).await
    });
    let scope = cx.scope.clone();
    cx.on(TurnStopping, move |session| std::future::ready(queue_round(&scope, &session)));
    cx.on(AgentWake, |session| async move { Ok(withdraw_stale_round(&session)?) });
    cx.on(AgentCancel, |session| async move {
        if session.read(|state| state.goal.active().is_some()) {
            Change::Pause.apply(&session, None)?;
            session.notify("the goal is paused; \"/goal resume\" takes it up again")?;
        }
        Ok(())
    });
    let (usage, summary) = (
        "[OBJECTIVE | edit OBJECTIVE | pause | resume | clear]",
        "Keep working, round after round, until an objective is met",
    );
    cx.register(SlashCommand::new("goal", usage, summary, |call| {
        std::future::ready(command::run(&call))
    }));
    cx.tool(tools::CreateGoal)?;
    cx.tool(tools::GetGoal)?;
    cx.tool(tools::UpdateGoal)
}

/// It leaves out the count of rounds, so that it is told again only when the goal itself changes.
fn standing_context(state: &SessionState) -> Option<String> {
    let Some(goal) = &state.goal.goal else {
        return state.history.context(TOPIC).map(|_| "<goal>There is no goal.</goal>".into());
    };
    let objective = goal.objective.replace("</goal", "<\\/goal");
    Some(format!(
        "<goal id=\"{}\" revision=\"{}\" phase=\"{}\">\n{objective}\n</goal>",
        goal.id,
        goal.revision,
        goal.phase.name()
    ))
}

fn describe(state: &GoalState) -> String {
    let Some(goal) = &state.goal else { return "There is no goal.".into() };
    let blocker = goal
        .blocked_reason
        .as_ref()
        .map(|reason| format!("\nBlocked: {reason}"))
        .unwrap_or_default();
    let (phase, used, most) = (goal.phase.name(), state.rounds_started, goal.max_goal_rounds);
    format!(
        "{}, revision {}: {phase}, {used} of {most} rounds used\n{}{blocker}",
        goal.id, goal.revision, goal.objective
    )
}

/// The round is queued before the turn ends, so no crash can fall between the two.
fn queue_round(scope: &Scope, session: &Session) -> Result<()> {
    let due = session.read(|state| {
        let inbox_is_empty = [Queue::NextStep, Queue::NextTurn]
            .iter()
            .all(|queue| state.inbox.queue(*queue).is_empty());
        let goal =
            state.goal.active().filter(|_| inbox_is_empty && state.plans.deferred.is_none())?;
        Some((state.goal.rounds_started + 1, goal.max_goal_rounds))
    });
    // What is outstanding will wake the agent, so a round now would only wait for it.
    let Some((round, most)) = due.filter(|_| scope.outstanding(session).is_empty()) else {
        return Ok(());
    };
    if round > most {
        Change::Block(format!("all {most} rounds are used")).apply(session, None)?;
        session.notify(format!(
            "the goal is not met after {most} rounds; \"/goal resume\" gives it more"
        ))?;
        return Ok(());
    }
    let text = format!(
        "<goal_round number=\"{round}\" of=\"{most}\">Go on with the goal. See how things stand, then do the next piece of work. \
         Once you have checked that the whole objective is met, call update_goal with \"complete\". \
         If only the user can unblock you, call it with \"blocked\".</goal_round>"
    );
    session.enqueue(Queue::NextTurn, Message::plugin(GOAL_ROUND, text))?;
    Ok(())
}

/// A run that stopped between two turns leaves a round queued. It must not outlast its goal, nor
/// hold up a message that came since; the next finished turn queues another.
fn withdraw_stale_round(session: &Session) -> Result<(), SessionError> {
    let stale = session.read(|state| {
        let queued = state.inbox.queue(Queue::NextTurn);
        let round = queued.iter().find(
            |message| matches!(&message.source, Source::Plugin { plugin } if plugin == GOAL_ROUND),
        )?;
        (state.goal.active().is_none() || queued.len() > 1).then(|| round.id.clone())
    });
    stale.map_or(Ok(()), |id| session.withdraw(&id))
}
