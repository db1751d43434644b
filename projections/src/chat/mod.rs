//! A session as a conversation: the one view model of the terminal, the web and ACP.
//!
//! It holds only the items that can still change, and hands out small updates. It can start at any
//! [boundary](Chat::can_start_at), and then gives the same items under the same keys as it would
//! have from the start, but for what it could not see: a turn's figures and files, and a subagent's label.

mod calls;
mod card;
mod item;
mod speech;
mod status;

use std::collections::{BTreeMap, HashMap};

pub use card::*;
use dsh_events::*;
pub use item::*;
pub use status::*;

use crate::{Projection, Tone, Trajectory, TurnChanges, UsageTotals, WorkingTime};

/// Updates gather here until they are taken.
#[derive(Default)]
pub struct Chat {
    updates: Vec<ChatUpdate>,
    open: BTreeMap<ItemKey, ChatItem>,
    seq: Seq,
    /// How many items this event has added.
    parts: u32,
    time: Millis,
    /// The item of each block of the answer that is coming in.
    streaming: BTreeMap<u32, ItemKey>,
    drafting: Option<(String, usize)>,
    calls: HashMap<CallId, calls::OpenCard>,
    compaction: Option<ItemKey>,
    labels: HashMap<Member, String>,
    worked: WorkingTime,
    usage: UsageTotals,
    changed: TurnChanges,
    /// The latest turn, while no other has begun after its end.
    ended_turn: Option<u32>,
}

impl Chat {
    /// Whether no answer and no call is under way just before this event.
    pub fn can_start_at(event: &SessionEvent) -> bool {
        use Event::*;
        matches!(event.event, SessionStart(_) | Branch(_) | TurnStart(_) | StepStart(_))
    }

    pub fn take_updates(&mut self) -> Vec<ChatUpdate> {
        std::mem::take(&mut self.updates)
    }

    /// The items that the updates so far add up to, in place of those updates.
    pub fn take_items(&mut self) -> Vec<ChatItem> {
        let mut items = Vec::new();
        self.updates.drain(..).for_each(|update| update.apply_to(&mut items));
        items
    }

    /// The tool whose arguments the model is writing, and how many bytes of them have come.
    pub fn drafting(&self) -> Option<(&str, usize)> {
        self.drafting.as_ref().map(|(name, bytes)| (name.as_str(), *bytes))
    }

    fn item(&mut self, open: bool, body: ItemBody) -> ChatItem {
        self.parts += 1;
        let key = ItemKey { seq: self.seq, part: self.parts - 1 };
        ChatItem { key, time: self.time, open, body }
    }

    fn add(&mut self, body: ItemBody) {
        let item = self.item(false, body);
        self.updates.push(ChatUpdate::Add { item });
    }

    fn begin(&mut self, body: ItemBody) -> ItemKey {
        let item = self.item(true, body);
        let key = item.key;
        self.open.insert(key, item.clone());
        self.updates.push(ChatUpdate::Add { item });
        key
    }

    fn change(&mut self, key: ItemKey, change: impl FnOnce(&mut ItemBody)) {
        if let Some(item) = self.open.get_mut(&key) {
            change(&mut item.body);
            self.updates.push(ChatUpdate::Change { item: item.clone() });
        }
    }

    fn close(&mut self, key: ItemKey, change: impl FnOnce(&mut ItemBody)) {
        if let Some(mut item) = self.open.remove(&key) {
            change(&mut item.body);
            self.updates.push(ChatUpdate::Change { item: ChatItem { open: false, ..item } });
        }
    }

    fn notice(&mut self, level: NoticeLevel, label: &str, text: &str) {
        self.add(ItemBody::Notice { level, label: label.into(), text: text.into() });
    }

    fn warn(&mut self, label: &str, text: &str) {
        self.notice(NoticeLevel::Warning, label, text);
    }

    /// Adds a notice that tells of the event in the trajectory's words.
    fn mention(&mut self, event: &SessionEvent) {
        for row in Trajectory::fold([event]).take_rows() {
            let level = match row.tone {
                Tone::Quiet => continue,
                Tone::Warning => NoticeLevel::Warning,
                Tone::Failure => NoticeLevel::Error,
                _ => NoticeLevel::Info,
            };
            self.notice(level, &row.label, [row.detail, row.body].join("\n").trim());
        }
    }

    fn input(&mut self, message: &Message) {
        let text = message.text();
        self.add(match &message.source {
            Source::Context { topic: source } | Source::Plugin { plugin: source } => {
                ItemBody::Context { source: source.clone(), text }
            }
            _ => ItemBody::User {
                id: message.id.clone(),
                text,
                images: message.images().cloned().collect(),
            },
        });
    }

    fn subagent(
        &mut self,
        member: Member,
        status: SubagentStatus,
        handover: &Handover,
        text: &str,
    ) {
        let call_id = match handover {
            Handover::Call(call) => Some(call.clone()),
            _ => None,
        };
        let label = self.labels.get(&member).cloned().unwrap_or_default();
        self.add(ItemBody::Subagent { member, label, status, call_id, text: text.into() });
    }

    fn list_changes(&mut self, turn: u32, ChangedFiles { files, more }: ChangedFiles) {
        if !files.is_empty() {
            self.add(ItemBody::Changes { turn, files, more });
        }
    }

    fn open_compaction(&mut self) -> ItemKey {
        let body = ItemBody::Compaction {
            summary: String::new(),
            tokens_before: None,
            tokens_after: None,
        };
        let key = self.compaction.unwrap_or_else(|| self.begin(body));
        *self.compaction.insert(key)
    }
}

impl Projection for Chat {
    fn apply(&mut self, whole @ SessionEvent { seq, time, event }: &SessionEvent) {
        (self.seq, self.parts, self.time) = (*seq, 0, *time);
        self.usage.apply(whole);
        self.worked.apply(whole);
        self.changed.apply(whole);
        match event {
            Event::TurnStart(_) => self.ended_turn = None,
            Event::Snapshot(snapshot) => {
                if let Occasion::AfterCall { call_id } = &snapshot.occasion {
                    self.note_changes(call_id, TurnChanges::in_event(event).files);
                }
            }
            Event::TurnEnd(TurnEnd { turn, reason }) => {
                let duration_ms = self.worked.turn.take();
                // A chat that began in the middle of the turn has not seen all of its changes.
                let listed = std::mem::take(&mut self.changed).listed();
                let more = listed.more || duration_ms.is_none();
                self.list_changes(*turn, ChangedFiles { more, ..listed });
                self.ended_turn = Some(*turn);
                let spend = duration_ms.map(|_| self.usage.turn);
                self.add(ItemBody::TurnEnd {
                    turn: *turn,
                    reason: reason.clone(),
                    duration_ms,
                    spend,
                });
            }
            Event::Branch(_) => {
                self.abandon_attempt();
                self.disown_calls();
                self.compaction = None;
            }
            Event::UserMessage(message) => self.input(message),
            Event::LlmRequest(_) | Event::StepEnd(_) => self.abandon_attempt(),
            Event::LlmRetry(retry) => {
                self.abandon_attempt();
                let reason = retry.failure.message.clone();
                self.add(ItemBody::Retry { number: retry.retry, delay_ms: retry.delay_ms, reason });
            }
            Event::AssistantChunks(chunks) => chunks.stream.iter().for_each(|it| self.stream(it)),
            Event::AssistantMessage(answer) => self.answer(answer),
            Event::InnerCall(inner) => self.expect_call(&inner.call, Some(&inner.within)),
            Event::ToolStart(start) => self.start_call(start),
            Event::ToolResult(result) => self.finish_call(result),
            Event::ApprovalAsked(asked) => self.ask_approval(asked),
            Event::ApprovalDecided(decided) => self.decide(decided),
            Event::QuestionAsked(asked) => {
                let QuestionAsked { call_id, questions } = asked.clone();
                self.ask(&asked.call_id, ItemBody::Question { call_id, questions, answer: None });
            }
            Event::ScriptAnswer(answer) => {
                answer.question.iter().for_each(|call| self.stop_asking(call, Some(answer.text())))
            }
            Event::CommandRun(run) => {
                self.add(ItemBody::Command { name: run.name.clone(), args: run.args.clone() })
            }
            Event::CommandDone(done) if !done.text.is_empty() => {
                let failed = done.kind == CommandEnd::Error;
                self.add(ItemBody::CommandResult { text: done.text.clone(), failed });
            }
            Event::TodoWrite(list) => self.add(ItemBody::Todos { todos: list.todos.clone() }),
            Event::CompactionStart(_) => {
                self.open_compaction();
            }
            Event::Summary(made) => {
                let key = self.open_compaction();
                self.change(key, |body| {
                    if let ItemBody::Compaction { summary, .. } = body {
                        *summary = made.message.text();
                    }
                });
            }
            Event::CompactionEnd(end) => {
                let key = self.open_compaction();
                self.compaction = None;
                self.close(key, |body| {
                    if let ItemBody::Compaction { tokens_before, tokens_after, .. } = body {
                        *tokens_before = Some(end.tokens_before);
                        *tokens_after = Some(end.tokens_after);
                    }
                });
            }
            Event::SubagentStarted(started) => {
                self.labels.insert(started.member, started.label.clone());
                self.subagent(started.member, SubagentStatus::Running, &started.handover, "");
            }
            Event::SubagentResumed(resumed) => {
                self.subagent(resumed.member, SubagentStatus::Running, &resumed.handover, "")
            }
            Event::SubagentSettled(end) => {
                self.subagent(end.member, end.status, &Handover::Plugin, &end.text)
            }
            Event::AttemptsEnd(end) if !end.text.is_empty() => {
                self.add(ItemBody::Text(Speech { text: end.text.clone(), abandoned: false }))
            }
            Event::JobSettled(job) => {
                self.notice(NoticeLevel::Info, &format!("job {}", job.id), job.status.name())
            }
            Event::Plugin(own) => {
                if let Some(plugin) = own.kind.strip_suffix(PluginNote::KIND)
                    && let Ok(PluginNote { level, title, text }) = own.data.parse::<PluginNote>()
                {
                    self.notice(level, &format!("{plugin} · {title}"), &text)
                }
            }
            Event::Notice(_)
            | Event::PickUp(_)
            | Event::EndSeed(_)
            | Event::PlanMode(_)
            | Event::PlanDeferred(_)
            | Event::GoalChange(_)
            | Event::ScheduleChange(_)
            | Event::SummaryFailure(_)
            | Event::ScriptNote(_)
            | Event::Scored(_)
            | Event::AttemptsPlan(_)
            | Event::TryStarted(_)
            | Event::TryEnded(_)
            | Event::AttemptsEnd(_)
            | Event::WorkflowStart(_)
            | Event::WorkflowEnd(_) => self.mention(whole),
            _ => {}
        }
        if let Some(turn) = self.ended_turn {
            self.list_changes(turn, TurnChanges::in_event(event));
        }
    }
}
