//! Reads a recording, event by event, into the [`Script`] that its rerun follows.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use anyhow::{Result, bail};
use dsh_events::*;
use dsh_projections::call_written_as_text;

use super::script::{Call, Cue, Order, Part, Point, Script, Stage, Turn, reaches_outside};
use crate::compare::run::Run;

/// The codes of calls that a crash or the user kept from running to their end.
const UNREPEATABLE: [ToolCode; 2] = [ToolCode::TOOL_OUTCOME_UNKNOWN, ToolCode::PLUGIN_STOPPED];

/// Where the reading of one session stands.
#[derive(Clone, Default)]
struct Cursor {
    at: (u32, u32),
    is_open: bool,
    owed: isize,
    sent: Millis,
    latest: Millis,
    in_command: bool,
    attended: bool,
    unanswered: Option<RequestConfig>,
    workspace: PathBuf,
    tree: Option<BlobId>,
    /// Others may have changed files unseen since this event.
    unseen_from: Order,
    watched: HashSet<CallId>,
    changed: HashMap<CallId, (Option<BlobId>, Option<BlobId>)>,
    asked: HashMap<ApprovalId, ApprovalAsked>,
    jobs_ended: BTreeSet<JobId>,
    children_running: BTreeSet<Member>,
}

impl Script {
    /// `places` gives where the events that an omission names were in the history.
    pub fn of(
        run: &Run,
        places: impl Fn(Member, Seq, &[Seq]) -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let (mut script, mut cursors) = (Self::default(), HashMap::<Member, Cursor>::new());
        for (order, (member, event)) in run.events.iter().enumerate() {
            if let Event::Branch(Branch { parent }) = event.event {
                let Cursor { workspace, attended, .. } =
                    cursors.get(&parent).cloned().unwrap_or_default();
                cursors.insert(*member, Cursor { workspace, attended, ..Cursor::default() });
            }
            let cursor = cursors.entry(*member).or_default();
            script.note_tree(cursor, event)?;
            let part = script.parts.entry(*member).or_default();
            let stage = part.note_progress(order, cursor, event, script.was_wide);
            let point = |stage| (order, *member, Point(cursor.at.0, cursor.at.1, stage));
            script.milestones.extend(stage.map(point));
            let cue = match &event.event {
                Event::Omission(it) if !cursor.is_open => {
                    Some((order, Cue::Omit(places(*member, event.seq, &it.events)?, it.part)))
                }
                other => part.cue(order, *member, cursor, other),
            };
            part.cues.extend(cue);
            cursor.latest = event.time;
        }
        script.parts.values_mut().for_each(|it| it.cues.make_contiguous().sort_by_key(|cue| cue.0));
        Ok(script)
    }

    fn note_tree(&mut self, cursor: &mut Cursor, event: &SessionEvent) -> Result<()> {
        match &event.event {
            Event::RequestHeader(HeaderChange { header }) => {
                cursor.attended = header.tools.iter().any(|it| it.name == "ask_user_question");
                // Settings that the server refused gave way to these before any answer.
                let refused = cursor.unanswered.replace(header.config.clone());
                let refused = refused.filter(|it| it.model == header.config.model);
                let place = self.configs.iter().rposition(|it| Some(it) == refused.as_ref());
                place.into_iter().for_each(|place| drop(self.configs.remove(place)));
                self.configs.push(header.config.clone());
            }
            Event::AssistantMessage(_) => cursor.unanswered = None,
            Event::SummaryRequest(asked) => self.configs.insert(0, asked.config.clone()),
            Event::ModelSelection(model) => drop(self.providers.insert(model.provider.clone())),
            Event::Permission(Permission { mode, network }) => {
                self.was_wide |=
                    *mode == Some(SandboxMode::DangerFullAccess) || *network == Some(true)
            }
            Event::SubagentStarted(SubagentStarted { runner: Some(runner), .. }) => {
                bail!("it gave work to {runner}, whose own requests are not recorded")
            }
            Event::WorkflowStart(start) => bail!("it ran the workflow {} by hand", start.name),
            Event::SubagentStarted(SubagentStarted { member, .. })
            | Event::SubagentResumed(SubagentResumed { member, .. }) => {
                self.is_concurrent = true;
                cursor.children_running.insert(*member);
            }
            Event::SubagentSettled(settled) => {
                cursor.children_running.remove(&settled.member);
            }
            Event::JobRegistered(job) => self.is_concurrent |= job.kind != "shell",
            Event::JobSettled(job)
                if matches!(job.status, JobStatus::Completed | JobStatus::Failed) =>
            {
                cursor.jobs_ended.insert(job.id.clone());
            }
            Event::ToolResult(result) if result.error.is_none() => {
                self.slowest = self.slowest.max(event.time.saturating_sub(cursor.latest))
            }
            Event::SessionStart(SessionStart { cwd })
            | Event::WorkspaceMove(DirectoryChange { cwd }) => cursor.workspace.clone_from(cwd),
            _ => {}
        }
        Ok(())
    }
}

impl Part {
    fn call(&mut self, cursor: &Cursor, id: &CallId) -> Option<&mut Call> {
        self.steps.get_mut(&cursor.at)?.calls.get_mut(id)
    }

    /// Returns the stage that the event reaches, if a rerun is to reach it too.
    fn note_progress(
        &mut self,
        order: Order,
        cursor: &mut Cursor,
        SessionEvent { time, event, .. }: &SessionEvent,
        was_wide: bool,
    ) -> Option<Stage> {
        match event {
            Event::TurnStart(start) => {
                (cursor.at, cursor.is_open, cursor.unseen_from) = ((start.turn, 0), true, order);
                self.turns.push(Turn { start: order, last_step: 0, end: None });
            }
            Event::TurnEnd(TurnEnd { reason, .. }) => {
                cursor.is_open = false;
                self.turns.last_mut()?.end = Some((order, reason.clone()));
                if let TurnEndReason::Error { error } = reason {
                    self.steps.get_mut(&cursor.at)?.failures.push_back(error.clone());
                }
                return (*reason != TurnEndReason::Aborted).then_some(Stage::TurnOver);
            }
            Event::StepStart(_) | Event::UserMessage(_) | Event::LlmRequest(_) => {
                if let Event::StepStart(at) = event {
                    (cursor.at.1, self.turns.last_mut()?.last_step) = (at.step, at.step);
                }
                let scene = self.steps.entry(cursor.at).or_default();
                (scene.asked, scene.attended, cursor.sent) = (order, cursor.attended, *time);
                scene.workspace.clone_from(&cursor.workspace);
                scene.jobs_ended.clone_from(&cursor.jobs_ended);
                scene.children_running.clone_from(&cursor.children_running);
                return matches!(event, Event::LlmRequest(_)).then_some(Stage::Asked);
            }
            Event::LlmRetry(LlmRetry { failure, .. }) => {
                use FailureCode::{ContextWindowExceeded, InvalidRequest};
                if matches!(failure.code, ContextWindowExceeded | InvalidRequest)
                    || *failure == call_written_as_text()
                {
                    self.steps.get_mut(&cursor.at)?.failures.push_back(failure.clone());
                }
            }
            Event::Summary(summary) if summary.by_model => {
                let text = summary.message.text();
                let own = text.split_once("\n\n").map_or(&*text, |(_, own)| own);
                self.summaries.push_back(Ok((own.into(), summary.usage)));
            }
            Event::ScriptAnswer(answer) if answer.is_by_model() => {
                self.summaries.push_back(Ok((answer.text(), answer.usage)))
            }
            Event::SummaryFailure(failed) if failed.failure.code != FailureCode::Internal => {
                self.summaries.push_back(Err(failed.failure.clone()))
            }
            Event::AssistantMessage(answer) => {
                let scene = self.steps.get_mut(&cursor.at)?;
                let call = |it: &ToolCall| {
                    let escalates = was_wide && it.arguments.contains("\"sandbox_permissions\"");
                    (
                        it.id.clone(),
                        Call {
                            stands_in: escalates || reaches_outside(&it.name),
                            ..Call::default()
                        },
                    )
                };
                scene.calls = answer.message.calls().map(call).collect();
                scene.answer = Some((order, time.saturating_sub(cursor.sent), answer.clone()));
                cursor.owed = scene.calls.len() as isize;
                return Some(Stage::Answered(-cursor.owed));
            }
            Event::ToolStart(start) if start.effects == Effects::Irreversible => {
                cursor.watched.insert(start.call_id.clone());
            }
            Event::ToolResult(result) => {
                let id = result.message.tool_call_id.as_ref()?;
                if cursor.watched.remove(id) {
                    cursor.unseen_from = order;
                }
                let call = self.call(cursor, id)?;
                call.result = Some((order, result.clone()));
                call.stands_in |= result
                    .code()
                    .is_some_and(|code| UNREPEATABLE.contains(code) || code.is_about_approval());
                cursor.owed -= 1;
                return (!call.is_cut()).then_some(Stage::Answered(-cursor.owed));
            }
            Event::QuestionAsked(asked) => self.call(cursor, &asked.call_id)?.stands_in = true,
            Event::ApprovalAsked(asked) => {
                drop(cursor.asked.insert(asked.id.clone(), asked.clone()))
            }
            Event::ApprovalDecided(decided) if decided.outcome.allows() => {
                let asked = cursor.asked.remove(&decided.id)?;
                let call = self.call(cursor, &asked.call_id)?;
                call.may_write = asked.wanted == Grant::WorkspaceWrite;
                call.stands_in |= !call.may_write;
            }
            Event::SubagentStarted(SubagentStarted { handover: Handover::Call(id), .. })
            | Event::SubagentResumed(SubagentResumed { handover: Handover::Call(id), .. }) => {
                self.call(cursor, id)?.delegates = true
            }
            _ => {}
        }
        None
    }

    /// What the event says came from outside the harness, and when.
    fn cue(
        &mut self,
        order: Order,
        member: Member,
        cursor: &mut Cursor,
        event: &Event,
    ) -> Option<(Order, Cue)> {
        let is_cue = match event {
            Event::CommandRun(_) | Event::CommandDone(_) => {
                cursor.in_command = matches!(event, Event::CommandRun(_));
                false
            }
            Event::InboxSplice(splice) => {
                let is_given = |it: &std::sync::Arc<Message>| match &it.source {
                    Source::Plugin { plugin } => {
                        [dsh_snapshots::PLUGIN, SCHEDULE_FIRING].contains(&&**plugin)
                    }
                    source => *source == Source::User,
                };
                cursor.in_command || splice.inserted.iter().any(is_given)
            }
            Event::GoalChange(_) => cursor.in_command,
            Event::ModelSelection(_) | Event::Preset(_) => true,
            Event::Permission(_) | Event::PlanMode(_) => member == ROOT,
            Event::CompactionStart(start) if start.trigger == Trigger::User => {
                return Some((order, Cue::Compact(start.focus.clone())));
            }
            Event::Snapshot(snapshot) if snapshot.tree.is_some() => {
                let before = std::mem::replace(&mut cursor.tree, snapshot.tree.clone());
                let since = std::mem::replace(&mut cursor.unseen_from, order);
                let when = match &snapshot.occasion {
                    Occasion::AfterCutOff { .. } => since,
                    // Whether its call is run again is known only at the result.
                    Occasion::AfterCall { call_id } => {
                        cursor.changed.insert(call_id.clone(), (before, snapshot.tree.clone()));
                        return None;
                    }
                    Occasion::Fork => order,
                    _ if snapshot.by != Author::Others => return None,
                    Occasion::BeforeCall { .. } => since,
                    _ => order,
                };
                return Some((
                    when,
                    Cue::Files(snapshot.parent.clone().or(before), snapshot.tree.clone()),
                ));
            }
            Event::ToolResult(result) => {
                let id = result.message.tool_call_id.as_ref()?;
                let ((from, to), call) = (cursor.changed.remove(id)?, self.call(cursor, id)?);
                return (call.is_cut() || call.stands_in).then_some((order, Cue::Files(from, to)));
            }
            _ => false,
        };
        is_cue.then(|| (order, Cue::Append(event.clone().into())))
    }
}
