//! Decides what of the conversation goes into the scrollback, and what is still drawn live.
//!
//! A line is printed once, when it can no longer change. So a frame costs what is open, never
//! what the session holds.

mod card;
mod item;
mod subagents;

use std::collections::{HashMap, HashSet, VecDeque};

pub use card::output_tail;
use dsh_events::{CallId, Event, SessionEvent, TodoStatus};
use dsh_projections::*;
use ratatui::text::Line;
pub use subagents::Subagents;

use crate::text::{Lines, Pen, keep_last, last_bytes, line, marked, span, theme::*};

/// How many items are kept to be unfolded, and how many a resumed session opens with.
const RECENT: usize = 100;
/// A text's last units can still turn into something else, as a paragraph does into a table.
const UNSETTLED: usize = 2;

#[derive(Default)]
pub struct Transcript {
    pub pen: Pen,
    /// The todo that this turn has in progress.
    pub todo: Option<String>,
    chat: Chat,
    /// The items that have not been printed yet.
    waiting: Vec<ChatItem>,
    recent: VecDeque<ItemBody>,
    /// The lines that the next frame adds to the scrollback.
    printed: Lines,
    /// Where the first unfinished block of the streaming text starts, and how many of that
    /// block's units are printed.
    streamed: (usize, usize),
    /// The lines of the streaming text that may still change.
    unsettled: Lines,
    /// The scripts whose heading has been printed, ahead of their calls.
    headed: HashSet<ItemKey>,
    /// The open calls that have put a question, whose dialog showed the outcome.
    asked: HashSet<CallId>,
    output: HashMap<ItemKey, String>,
    /// The slash command whose result has yet to be printed.
    command: Option<String>,
    /// Whether the last thing printed was a single line about a call.
    is_in_run: bool,
}

impl Transcript {
    /// Goes on with another session, from the end of `tail`.
    pub fn restart(&mut self, tail: &[SessionEvent], is_whole: bool) {
        self.settle();
        let (pen, printed) = (std::mem::take(&mut self.pen), std::mem::take(&mut self.printed));
        *self = Self { pen, printed, chat: Chat::fold(tail), ..Self::default() };
        self.waiting = self.chat.take_items();
        let (all, mut surplus) = (self.waiting.len(), self.waiting.len().saturating_sub(RECENT));
        self.waiting.retain(|it| it.open || surplus.checked_sub(1).map(|n| surplus = n).is_none());
        if !is_whole || self.waiting.len() < all {
            self.add(vec![line("⋮ earlier steps are in /trajectory", DIM)]);
        }
        for item in self.waiting.iter_mut().filter(|item| !item.open) {
            // No dialog has shown this question in this process, so it is printed as text.
            if let ItemBody::Question { questions, .. } = &item.body {
                let parts = questions.iter().flat_map(|it| it.detail.iter().chain([&it.question]));
                let text = parts.cloned().collect::<Vec<_>>().join("\n\n");
                item.body = ItemBody::Text(Speech { text, abandoned: false });
            }
        }
    }

    pub fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::TodoWrite(list) => {
                let begun = list.todos.iter().find(|todo| todo.status == TodoStatus::InProgress);
                self.todo = begun.map(|todo| todo.content.clone());
            }
            Event::TurnEnd(_) => self.todo = None,
            // What happened during a call comes before it, however the events fall into frames.
            Event::ToolResult(_) => self.settle(),
            _ => {}
        }
        self.chat.apply(event);
        for update in self.chat.take_updates() {
            update.apply_to(&mut self.waiting);
        }
    }

    pub fn show_output(&mut self, call: &CallId, text: String) {
        self.output.extend(self.chat.key_of(call).map(|key| (key, text)));
    }

    /// When the command that the agent is waiting for began.
    pub fn command_since(&self) -> Option<dsh_events::Millis> {
        self.waiting.iter().find_map(|item| match &item.body {
            ItemBody::Tool(card) if item.open && card.kind == ToolKind::Execute => card.started_at,
            _ => None,
        })
    }

    pub fn drafting(&self) -> Option<(&str, usize)> {
        self.chat.drafting()
    }

    /// Prints what is not in the journal, after all that is.
    pub fn print(&mut self, body: &ItemBody) {
        self.settle();
        self.commit(body.clone());
    }

    pub fn print_lines(&mut self, make: impl FnOnce(&mut Pen) -> Lines) {
        self.settle();
        let lines = make(&mut self.pen);
        self.add(lines);
    }

    pub fn take_printed(&mut self) -> Lines {
        self.settle();
        std::mem::take(&mut self.printed)
    }

    /// Prints the lines after a blank one.
    fn add(&mut self, lines: Lines) {
        if !lines.is_empty() {
            self.is_in_run = false;
            self.printed.push(Line::default());
            self.printed.extend(lines);
        }
    }

    fn commit(&mut self, mut body: ItemBody) {
        match (&mut body, self.command.as_deref()) {
            (ItemBody::Command { name, .. }, _) => self.command = Some(name.clone()),
            // The command's result says the same.
            (ItemBody::Compaction { .. }, Some("compact")) => return self.remember(body),
            (ItemBody::Subagent { text, .. }, Some("review")) => text.clear(),
            (ItemBody::CommandResult { text, failed: false }, Some("review")) => {
                body = ItemBody::Text(Speech { text: std::mem::take(text), abandoned: false });
                self.command = None;
            }
            (ItemBody::CommandResult { .. } | ItemBody::User { .. }, _) => self.command = None,
            _ => {}
        }
        let lines = item::lines(&body, &mut self.pen);
        let is_brief =
            matches!(body, ItemBody::Tool(_) | ItemBody::Subagent { .. }) && lines.len() == 1;
        let is_attached = matches!(&body, ItemBody::Tool(card) if card.within.is_some())
            || matches!(body, ItemBody::CommandResult { .. });
        if !lines.is_empty() {
            match is_attached || (is_brief && self.is_in_run) {
                true => self.printed.extend(lines),
                false => self.add(lines),
            }
            self.is_in_run = is_brief;
        }
        self.remember(body);
    }

    fn remember(&mut self, body: ItemBody) {
        self.recent.push_back(body);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
    }

    /// Prints what is finished. An open call holds nothing up, but nothing breaks into a text.
    fn settle(&mut self) {
        let mut items = VecDeque::from(std::mem::take(&mut self.waiting));
        self.unsettled.clear();
        while let Some(item) = items.pop_front() {
            let is_text = |it: &ChatItem| matches!(it.body, ItemBody::Text(_));
            match &item.body {
                ItemBody::Text(speech) => {
                    self.stream(&speech.text, item.open);
                    if item.open {
                        self.waiting.push(item);
                        return self.waiting.extend(items);
                    }
                    self.printed.extend(speech.abandoned.then(|| line("[unfinished]", DIM)));
                    self.remember(item.body);
                }
                ItemBody::Reasoning(_) if items.iter().any(is_text) => self.commit(item.body),
                _ if item.open => self.waiting.push(item),
                ItemBody::Question { call_id, .. } => drop(self.asked.insert(call_id.clone())),
                ItemBody::Tool(card) => {
                    self.output.remove(&item.key);
                    self.introduce(card.within, &items);
                    // What happened within the call is told before its outcome.
                    let part = items
                        .iter()
                        .take_while(|it| !is_next_step(it, &item))
                        .position(|it| belongs(it, &item));
                    if let Some(part) = part.and_then(|place| items.remove(place)) {
                        items.push_front(item);
                        items.push_front(part);
                    } else if self.headed.remove(&item.key) {
                        self.printed.extend(card::outcome(card, &self.pen));
                        self.is_in_run = false;
                        self.remember(item.body);
                    } else if self.asked.remove(&card.call_id) && card.kind == ToolKind::Think {
                        self.remember(item.body);
                    } else {
                        self.commit(item.body);
                    }
                }
                _ => self.commit(item.body),
            }
        }
    }

    /// Prints the heading of the script that made a call, the first time.
    fn introduce(&mut self, script: Option<ItemKey>, later: &VecDeque<ChatItem>) {
        let item = self.waiting.iter().chain(later).find(|item| Some(item.key) == script);
        if let Some(ChatItem { key, body: ItemBody::Tool(card), .. }) = item
            && self.headed.insert(*key)
        {
            let mut lines = card::heading(card, &mut self.pen);
            // How it ends is not known yet, and the line cannot change later.
            lines[0].spans[1] = span("▸ ", ACCENT);
            self.add(lines);
        }
    }

    fn stream(&mut self, text: &str, is_open: bool) {
        let (from, done) = std::mem::take(&mut self.streamed);
        let from = text.floor_char_boundary(from);
        let units = self.pen.units(&text[from..]);
        let settled =
            if is_open { units.len().saturating_sub(UNSETTLED).max(done) } else { units.len() };
        if is_open {
            self.streamed = units.get(settled).map_or((from, done), |next| {
                let earlier = units[..settled].iter().filter(|unit| unit.block == next.block);
                (from + next.block, earlier.count())
            });
        }
        for (place, unit) in units.into_iter().enumerate().skip(done) {
            self.is_in_run = false;
            if place < settled { &mut self.printed } else { &mut self.unsettled }
                .extend(unit.lines);
        }
    }

    /// What is under way, as of the last [`Self::take_printed`].
    pub fn live(&mut self, most: usize) -> Lines {
        let (mut lines, width) = (self.unsettled.clone(), self.pen.width);
        for item in &self.waiting {
            let mut own = match &item.body {
                ItemBody::Text(_) | ItemBody::Approval { .. } | ItemBody::Question { .. } => {
                    continue;
                }
                ItemBody::Tool(card)
                    if matches!(card.kind, ToolKind::Think | ToolKind::Delegate) =>
                {
                    continue;
                }
                ItemBody::Tool(_) if self.headed.contains(&item.key) => continue,
                ItemBody::Reasoning(Speech { text, .. }) => {
                    let end = last_bytes(text, 2000);
                    let mut lines = marked(span("  ", DIM), end.trim(), THOUGHT, width);
                    keep_last(&mut lines, 3);
                    lines
                }
                ItemBody::Tool(card) => {
                    let mut lines = vec![card::title(card, width)];
                    lines.extend(
                        self.output.get(&item.key).into_iter().flat_map(|it| output_tail(it)),
                    );
                    lines
                }
                other => item::lines(other, &mut self.pen),
            };
            if own.len() > usize::from(!lines.is_empty()) {
                lines.push(Line::default());
            }
            lines.append(&mut own);
        }
        keep_last(&mut lines, most);
        lines
    }

    /// The latest items, to be shown whole.
    pub fn recent(&self) -> Vec<ItemBody> {
        self.recent.iter().chain(self.waiting.iter().map(|item| &item.body)).cloned().collect()
    }
}

/// Call ids are unique only within a step.
fn is_next_step(item: &ChatItem, card: &ChatItem) -> bool {
    item.key.seq != card.key.seq && matches!(&item.body, ItemBody::Tool(it) if it.within.is_none())
}

/// Whether `item` is a finished part of the call in `card`.
fn belongs(item: &ChatItem, card: &ChatItem) -> bool {
    match (&item.body, &card.body) {
        _ if item.open => false,
        (ItemBody::Tool(inner), _) => inner.within == Some(card.key),
        (ItemBody::Approval { asked, .. }, ItemBody::Tool(card)) => asked.call_id == card.call_id,
        (ItemBody::Question { call_id, .. }, ItemBody::Tool(card)) => *call_id == card.call_id,
        _ => false,
    }
}

/// Draws the items with nothing folded.
pub fn unfold(items: &[ItemBody], width: usize) -> Lines {
    let mut pen = Pen { width, unfolded: true, ..Pen::default() };
    let parts = items.iter().map(|body| item::lines(body, &mut pen)).filter(|it| !it.is_empty());
    parts.collect::<Vec<_>>().join(&Line::default())
}
