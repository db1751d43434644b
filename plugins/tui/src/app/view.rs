//! Composes a frame: what is under way, then the editor or a dialog, then the status line.

use std::io;

use dsh_actors::{PanelPlace, now};
use dsh_projections::{ChatActivity, ChatStatus, bytes, glimpse};
use ratatui::text::Line;
use tokio::{sync::mpsc, time::Instant};

use super::{App, SPINNER, status};
use crate::{
    browser::FullScreen,
    editor::Editor,
    terminal::{self, Frame, Terminal},
    text::{Lines, keep_last, line, span, theme::*},
    transcript::output_tail,
};

const SPOKES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const QUEUE_ROWS: usize = 3;
/// After this long, the key that sends a command to the background is shown.
const LONG_COMMAND_MS: i64 = 3000;

const INVITATION: &str = "Ask anything · / commands · @ files · ! shell";

/// The empty editor, which can be drawn before the configuration has been read.
pub fn empty_frame(width: usize) -> Frame {
    let mut frame = Frame { lines: vec![Line::default()], cursor: None };
    frame
        .add_ruled(Editor::default().frame(CHOSEN, "", width, 1), line(terminal::rule(width), DIM));
    frame
}

impl Frame {
    fn add_ruled(&mut self, editor: Frame, rule: Line<'static>) {
        self.lines.push(rule.clone());
        self.cursor = editor.cursor.map(|(row, column)| (row + self.lines.len(), column));
        self.lines.extend(editor.lines.into_iter().chain([rule]));
    }
}

impl App {
    pub fn greet(&mut self) {
        // The folder there is not known until the link is up.
        let folder = match self.driver.remote() {
            Some(machine) => format!("on {machine}"),
            None => self.driver.shown_path(&self.status().cwd),
        };
        let name = vec![
            span("dsh ", CHOSEN),
            span(format!("{} · {folder}", env!("CARGO_PKG_VERSION")), DIM),
        ];
        self.transcript.print_lines(|_| vec![name.into()]);
    }

    /// Keys go to the result from now on, until it is dropped.
    pub fn take_screen(&mut self) -> FullScreen {
        let (sender, inputs) = mpsc::unbounded_channel();
        self.full = Some((sender, Vec::new()));
        FullScreen::new(self.driver.ui.clone(), inputs)
    }

    pub(super) fn draw(&mut self, terminal: &mut Terminal) -> io::Result<()> {
        let (width, height) = terminal::size();
        self.transcript.pen.width = width;
        self.full.take_if(|(inputs, _)| inputs.is_closed() || self.ending.is_some());
        let (status, preamble) = (self.status(), self.full.is_none().then(|| self.dialogs.show()));
        let is_working = self.is_working(&status) || self.shell.is_some() || self.command.is_some();
        self.working_since = is_working.then(|| self.working_since.unwrap_or_else(Instant::now));
        let doing = (is_working, self.dialogs.is_unasked());
        let title = self.words_in(PanelPlace::Title).map(String::from);
        self.attention.update(&status, doing, title, &mut terminal.screen)?;
        if let Some((_, lines)) = &self.full {
            self.dialogs.hide();
            let mut lines = lines.clone();
            if self.dialogs.is_unasked()
                && let Some(top) = lines.first_mut()
            {
                top.spans.insert(0, span("! The agent is waiting for you · ", BAD));
            }
            return terminal.screen.draw_full(&lines);
        }
        if let Some(preamble) = preamble.flatten() {
            self.transcript.print_lines(preamble);
            terminal.screen.ring()?;
        }
        let printed = self.transcript.take_printed();
        let frame = if self.ending.is_some() {
            Frame::default()
        } else {
            self.frame(status, width, height)
        };
        terminal.screen.draw(&printed, &frame)?;
        self.dialogs.shown();
        Ok(())
    }

    /// If the screen is too low for the whole frame, lines are dropped from the top.
    fn frame(&mut self, status: ChatStatus, width: usize, height: usize) -> Frame {
        let bottom = self.controls(&status, width, height);
        let mut middle = vec![Line::default()];
        if !self.dialogs.is_open() {
            if self.session.read(|state| state.position.at().turn == 0) {
                middle.extend(self.lines_in(PanelPlace::Header, height / 2));
            }
            middle.extend(self.panels());
            middle.extend(self.activity(&status));
            middle.extend(self.subagents.lines(&status.subagents, (height / 3).max(1)));
            middle.extend(queued(&status, width));
            middle.extend(self.lines_in(PanelPlace::Above, height / 4));
        }
        let room = height.saturating_sub(bottom.lines.len() + middle.len());
        let mut lines =
            if self.dialogs.is_unasked() { Vec::new() } else { self.transcript.live(room) };
        lines.extend(self.shell.iter().flat_map(|(_, output)| output_tail(output)));
        lines.extend(middle);
        keep_last(&mut lines, height.saturating_sub(bottom.lines.len()));
        let cursor = bottom.cursor.map(|(row, column)| (row + lines.len(), column));
        lines.extend(bottom.lines);
        lines.truncate(height);
        Frame { lines, cursor: cursor.filter(|(row, _)| *row < height) }
    }

    fn controls(&mut self, status: &ChatStatus, width: usize, height: usize) -> Frame {
        let has_draft = self.is_typing();
        let has_keys = self.dialogs.has_keys(has_draft);
        let mut frame = self.dialogs.frame(
            has_keys,
            width,
            height.saturating_sub(if has_keys { 2 } else { 7 }),
        );
        let is_command =
            self.editor.before_cursor().1 && self.editor.before_cursor().0.starts_with('!');
        let style = if status.planning || is_command { MODE } else { DIM };
        let rule = line(terminal::rule(width), style);
        if has_keys {
            frame.lines.insert(0, rule);
            frame.cursor = frame.cursor.map(|(row, column)| (row + 1, column));
            return frame;
        }
        if self.dialogs.is_open() {
            frame.lines.insert(0, rule.clone());
            let how = if has_draft { "  tab to answer, or finish your message first" } else { "" };
            frame.lines.push(line(how, DIM));
            if !has_draft {
                return Frame { cursor: None, ..frame };
            }
        }
        let placeholder = match self.working_since {
            Some(_) if self.is_working(status) => "Enter steers, tab queues",
            Some(_) => "",
            None if !self.can_go_on(status) => INVITATION,
            None => "Enter to go on, or say what to do instead",
        };
        let top = frame.lines.len();
        frame.add_ruled(self.editor.frame(CHOSEN, placeholder, width, height / 3), rule);
        // Nothing of a plugin's is drawn around the editor while a question is open.
        if !self.dialogs.is_open() {
            self.label_border(&mut frame.lines[top]);
            frame.lines.extend(self.lines_in(PanelPlace::Below, height / 4));
        }
        frame.lines.extend(match self.hint {
            Some(hint) => vec![line(format!("  {hint}"), PLAIN)],
            None if self.completion.showing().is_some() => {
                self.completion.lines((height / 3).clamp(1, 10))
            }
            None => {
                [status::lines(status, self.defaults.as_ref(), width), self.status_items()].concat()
            }
        });
        frame
    }

    fn activity(&self, status: &ChatStatus) -> Option<Line<'static>> {
        let elapsed = self.working_since?.elapsed();
        let command =
            self.command.as_ref().filter(|_| !self.is_working(status) && self.shell.is_none());
        let own_words = self.words_in(PanelPlace::Working);
        let doing = match (status.activity, self.transcript.drafting(), &self.transcript.todo) {
            _ if command.is_some() => {
                command.iter().map(|name| format!("Running {name}")).collect()
            }
            _ if self.shell.is_some() => "Running your command".into(),
            (ChatActivity::Compacting, ..) => "Compacting".into(),
            (ChatActivity::Idle | ChatActivity::Stopped, ..) => "Subagents at work".into(),
            (_, Some((tool, written @ 200..)), _) => {
                format!("Writing a call to {tool}, {}", bytes(written))
            }
            _ if own_words.is_some() => own_words.unwrap_or_default().into(),
            (.., Some(todo)) => glimpse(todo, 48),
            (ChatActivity::Thinking, ..) => "Thinking".into(),
            _ => "Working".into(),
        };
        let own_frames = self.words_in(PanelPlace::Spinner);
        let frames = own_frames.map_or(SPOKES.to_vec(), |text| text.lines().collect());
        let spoke = frames[(elapsed.as_millis() / SPINNER.as_millis()) as usize % frames.len()];
        let time = match elapsed.as_secs() {
            seconds @ ..60 => format!("{seconds} s"),
            seconds => format!("{} min {} s", seconds / 60, seconds % 60),
        };
        let is_long =
            self.transcript.command_since().is_some_and(|it| now() - it >= LONG_COMMAND_MS);
        let away = if is_long { " · ctrl+b to the background" } else { "" };
        let rest = span(format!(" · {time} · esc to interrupt{away}"), DIM);
        Some(vec![span(format!("{spoke} "), ACCENT), span(doing, PLAIN), rest].into())
    }
}

fn queued(status: &ChatStatus, width: usize) -> Lines {
    let rows = status.queued.iter().take(QUEUE_ROWS).map(|message| {
        let when = if message.steers { "next step" } else { "next turn" };
        Line::from(vec![
            span(format!("  ↳ {when}: "), DIM),
            span(glimpse(&message.text, width), PLAIN),
        ])
    });
    let hidden = status.queued.len().saturating_sub(QUEUE_ROWS);
    rows.chain((hidden > 0).then(|| line(format!("  ↳ {hidden} more"), DIM))).collect()
}
