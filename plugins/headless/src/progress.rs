//! What a run shows on stderr: on a terminal, all that it does as it does it; elsewhere, only warnings.

use std::{
    collections::HashSet,
    io::{IsTerminal, stderr},
    time::Duration,
};

use dsh_events::{Event, Member, ROOT, SessionEvent, StreamItem, TurnEnd, TurnEndReason};
use dsh_projections::{
    Projection, SessionState, Tone, Trajectory, TrajectoryRow, one_line, printable,
};
use tokio::time::{Instant, sleep_until};
use unicode_width::UnicodeWidthChar;

use crate::{Detail, Painter};

const SECOND: Duration = Duration::from_secs(1);

/// This much of the model's text is kept, which is more than a line holds.
const TAIL_BYTES: usize = 2048;

pub struct Progress {
    terminal: bool,
    trajectory: Trajectory,
    painter: Painter,
    /// What the last line, which is redrawn in place, is about.
    status: Option<Status>,
    drawn: Instant,
    /// Whether the last line holds the status now.
    status_shown: bool,
    /// The requests that the user may be answering. While there is any, the screen is theirs.
    prompts: HashSet<(Member, String)>,
    /// What waits for the screen.
    held: String,
}

enum Status {
    /// The run has waited for the model since then.
    Waiting(Instant),
    /// The end of what the model has written.
    Streaming(String),
    /// The run waits until then before it tries again.
    BackingOff(Instant),
}

impl Progress {
    pub fn new(state: &SessionState) -> Self {
        let painter = Painter::new(&stderr(), Detail::Progress);
        Self {
            terminal: stderr().is_terminal(),
            trajectory: Trajectory::after(state),
            painter,
            status: None,
            drawn: Instant::now(),
            status_shown: false,
            prompts: HashSet::new(),
            held: String::new(),
        }
    }

    pub fn show(&mut self, event: &SessionEvent) {
        use Event::{LlmRetry, Notice, Scored, TryEnded, TryStarted};
        let is_news = matches!(
            event.event,
            Notice(_) | LlmRetry(_) | Scored(_) | TryStarted(_) | TryEnded(_)
        );
        if !self.terminal && !is_news {
            return;
        }
        self.track_prompts(ROOT, &event.event);
        let mut out = String::new();
        self.trajectory.apply(event);
        // The answer, or the reason that there is none, is printed when the run ends.
        let is_printed_later = matches!(&event.event, Event::TurnEnd(TurnEnd { reason, .. }) if *reason != TurnEndReason::Completed)
            || matches!(event.event, Event::CommandDone(_) | Event::WorkflowEnd(_));
        for row in self.trajectory.take_rows() {
            let wanted = match row.tone {
                Tone::Quiet | Tone::User | Tone::Answer => false,
                Tone::Turn => matches!(event.event, Event::TurnEnd(_)),
                _ => true,
            };
            if wanted && !is_printed_later {
                out += &self.painter.paint(&row);
            }
        }
        if self.terminal {
            self.status = next_status(self.status.take(), &event.event);
        }
        self.draw(out);
    }

    /// Shows a subagent's warnings, and on a terminal a line for each of its calls.
    pub fn show_below(&mut self, member: Member, event: &SessionEvent) {
        let wanted = match event.event {
            Event::Notice(_) | Event::LlmRetry(_) => true,
            Event::ToolStart(_) | Event::SubagentStarted(_) | Event::SubagentSettled(_) => {
                self.terminal
            }
            _ => false,
        };
        let mut out = String::new();
        for mut row in Trajectory::fold(wanted.then_some(event)).take_rows() {
            if row.tone == Tone::Call && !row.body.is_empty() {
                row.detail = std::mem::take(&mut row.body);
            }
            out += &self
                .painter
                .paint(&TrajectoryRow { label: format!("[{member}] {}", row.label), ..row });
        }
        if self.track_prompts(member, &event.event) || wanted {
            self.draw(out);
        }
    }

    /// Returns whether the event opens or closes one.
    fn track_prompts(&mut self, member: Member, event: &Event) -> bool {
        match event {
            _ if !self.terminal => false,
            Event::ApprovalAsked(asked) => self.prompts.insert((member, asked.id.to_string())),
            Event::QuestionAsked(asked) => self.prompts.insert((member, asked.call_id.to_string())),
            Event::ApprovalDecided(decided) => {
                self.prompts.remove(&(member, decided.id.to_string()))
            }
            Event::ToolResult(result) => (result.message.tool_call_id.iter())
                .any(|call| self.prompts.remove(&(member, call.to_string()))),
            _ => false,
        }
    }

    /// Waits until a count of seconds is due to change, and redraws it.
    pub async fn tick(&mut self) {
        if !matches!(self.status, Some(Status::Waiting(_) | Status::BackingOff(_))) {
            return std::future::pending().await;
        }
        sleep_until(self.drawn + SECOND).await;
        self.draw(String::new());
    }

    fn draw(&mut self, rows: String) {
        self.drawn = Instant::now();
        self.held += &rows;
        let mut out = String::from(if self.status_shown { "\r\x1b[K" } else { "" });
        if self.prompts.is_empty() {
            out += &std::mem::take(&mut self.held);
        }
        let line = match self.status.as_ref().filter(|_| self.prompts.is_empty()) {
            None => String::new(),
            Some(Status::Waiting(since)) => {
                format!("waiting for the model, {} s", since.elapsed().as_secs())
            }
            Some(Status::BackingOff(until)) => {
                format!("trying again in {:.0} s", (*until - self.drawn).as_secs_f64().ceil())
            }
            Some(Status::Streaming(text)) => one_line(&printable(text)),
        };
        self.status_shown = !line.is_empty();
        if self.status_shown {
            out += &self.painter.dim(last_columns(&line));
        }
        dsh_actors::stdio::STDERR.write(&out).ok();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.status = None;
        self.prompts.clear();
        self.draw(String::new());
    }
}

fn next_status(status: Option<Status>, event: &Event) -> Option<Status> {
    match event {
        Event::LlmRequest(_) => Some(Status::Waiting(Instant::now())),
        Event::LlmRetry(retry) => Instant::now()
            .checked_add(Duration::from_millis(retry.delay_ms))
            .map(Status::BackingOff),
        Event::AssistantChunks(chunks) => {
            let mut text =
                if let Some(Status::Streaming(text)) = status { text } else { String::new() };
            text.extend(chunks.stream.iter().flat_map(StreamItem::texts).map(String::as_str));
            Some(Status::Streaming(
                text.split_off(text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))),
            ))
        }
        Event::AssistantMessage(_) | Event::StepEnd(_) => None,
        _ => status,
    }
}

/// Returns the end of `line` that fits the terminal without wrapping.
fn last_columns(line: &str) -> &str {
    let columns = rustix::termios::tcgetwinsize(stderr())
        .ok()
        .map(|size| size.ws_col)
        .filter(|columns| *columns > 0);
    let mut room = usize::from(columns.unwrap_or(80)) - 1;
    let fitting = line.char_indices().rev().take_while(|(_, c)| {
        room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()
    });
    &line[fitting.last().map_or(line.len(), |(start, _)| start)..]
}
