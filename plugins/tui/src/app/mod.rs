//! The loop that owns the screen: it takes keys and errands, and draws a frame after each batch.
//!
//! While nothing happens no timer runs, so an idle interface is asleep.

mod attention;
mod keys;
mod outside;
mod plugins;
mod status;
mod view;

use std::time::Duration;

use anyhow::Result;
use crossterm::event::{Event as Input, KeyEventKind};
use dsh_actors::{CancellationToken, PanelView, Session, seams::Defaults};
use dsh_events::{Phase, SessionEvent, SessionId};
use dsh_projections::{ChatActivity, ChatStatus};
use futures_util::future::poll_immediate;
pub use outside::Outside;
use rustix::process::Signal;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};
pub use view::empty_frame;

use self::attention::Attention;
use crate::{
    Config,
    dialog::Dialogs,
    driver::Driver,
    editor::{Editor, completion::Completion, history::History},
    terminal::Terminal,
    text::Lines,
    transcript::{Subagents, Transcript},
    ui::Mailbox,
};

/// The least time between two frames that no key asked for.
const FRAME: Duration = Duration::from_millis(16);
const PUT_DOWN: Duration = Duration::from_secs(2);
const SPINNER: Duration = Duration::from_millis(100);

pub struct App {
    pub driver: Driver,
    /// The session is a draft until its first message.
    pub session: Session,
    pub defaults: Option<Defaults>,
    pub transcript: Transcript,
    pub subagents: Subagents,
    panels: Vec<PanelView>,
    /// The panel that has the keys, and where they go.
    focus: Option<(String, mpsc::Sender<String>)>,
    pub editor: Editor,
    pub completion: Completion,
    pub history: History,
    pub dialogs: Dialogs,
    /// A task that has the whole screen: where its input goes, and what it shows.
    pub full: Option<(mpsc::UnboundedSender<Input>, Lines)>,
    /// The user's own `!command`: how to stop it, and the end of its output.
    pub shell: Option<(CancellationToken, String)>,
    /// The slash command that is running.
    pub command: Option<String>,
    /// The session is owed work that nobody has set going, as after a fork.
    pub is_paused: bool,
    /// What is to be done next, with the terminal handed to another program.
    pub outside: Option<Outside>,
    pub ending: Option<Result<u8>>,
    /// A hint takes the status line's place until the next key.
    hint: Option<&'static str>,
    working_since: Option<Instant>,
    attention: Attention,
}

impl App {
    pub async fn run(driver: Driver, mut mailbox: Mailbox, config: Config) -> Result<u8> {
        let mut terminations = signal(SignalKind::terminate())?;
        let mut hangups = signal(SignalKind::hangup())?;
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut continues = signal(SignalKind::from_raw(Signal::CONT.as_raw()))?;
        let mut terminal = Terminal::take()?;
        let mut app = Self::new(driver, config.notify != Some(false));
        app.transcript.pen.width = crate::terminal::size().0;
        if app.driver.begin(config) {
            app.greet();
            app.draw(&mut terminal)?;
        }
        let (mut drawn, mut is_stale) = (Instant::now(), false);
        loop {
            let due = if is_stale { Some(drawn + FRAME) } else { app.next_change(drawn) };
            let mut is_due = false;
            tokio::select! {
                biased;
                _ = terminations.recv() => return app.cut_off(terminal, 143).await,
                _ = hangups.recv() => return app.cut_off(terminal, 129).await,
                _ = interrupts.recv() => app.interrupt(),
                _ = continues.recv() => terminal.retake()?,
                input = terminal.input() => {
                    let Some(Ok(input)) = input else { return app.cut_off(terminal, 129).await };
                    app.input(input);
                    while app.outside.is_none()
                        && let Some(Some(input)) = poll_immediate(terminal.input()).await
                    {
                        app.input(input?);
                    }
                    is_due = true;
                }
                () = sleep_until(due.unwrap_or(drawn)), if due.is_some() => is_due = true,
                Some(errand) = mailbox.recv() => {
                    errand(&mut app);
                    while let Ok(errand) = mailbox.try_recv() {
                        errand(&mut app);
                    }
                    is_due = drawn.elapsed() >= FRAME;
                }
            }
            if is_due || app.ending.is_some() || app.outside.is_some() {
                drawn = Instant::now();
                app.draw(&mut terminal)?;
            }
            is_stale = !is_due;
            if let Some(outside) = app.outside.take() {
                app.go_outside(outside, &mut terminal).await?;
                // Any Ctrl+C was meant for the other program.
                interrupts = signal(SignalKind::interrupt())?;
                is_stale = true;
            }
            if let Some(ending) = app.ending.take() {
                return ending;
            }
        }
    }

    fn new(driver: Driver, notifies: bool) -> Self {
        Self {
            session: driver.first_draft.clone(),
            driver,
            defaults: None,
            transcript: Transcript::default(),
            subagents: Subagents::default(),
            panels: Vec::new(),
            focus: None,
            editor: Editor::default(),
            completion: Completion::default(),
            history: History::default(),
            dialogs: Dialogs::default(),
            full: None,
            shell: None,
            command: None,
            is_paused: false,
            outside: None,
            ending: None,
            hint: None,
            working_since: None,
            attention: Attention::new(notifies),
        }
    }

    /// Leaves the turn open, to be resumed. The agent stops first, or it would find nobody to ask and go on without.
    async fn cut_off(&mut self, terminal: Terminal, code: u8) -> Result<u8> {
        drop(terminal);
        timeout(PUT_DOWN, self.driver.put_down(&self.session)).await.ok();
        Ok(code)
    }

    fn input(&mut self, input: Input) {
        match input {
            Input::FocusGained | Input::FocusLost => {
                return self.attention.focus(input == Input::FocusGained);
            }
            Input::Key(_) | Input::Paste(_) => self.attention.input(),
            _ => {}
        }
        match (&self.full, input) {
            (_, Input::Key(key)) if key.kind == KeyEventKind::Release => {}
            (_, Input::Key(key)) if crate::terminal::control(&key) == Some('z') => {
                self.outside = Some(Outside::Suspend)
            }
            (Some((inputs, _)), input) if !inputs.is_closed() => drop(inputs.send(input)),
            (_, Input::Key(key)) => self.key(key),
            (_, Input::Paste(text)) => self.paste(&text),
            _ => {}
        }
    }

    /// When the screen next changes by itself.
    fn next_change(&self, drawn: Instant) -> Option<Instant> {
        let ready = self.dialogs.ready_at().filter(|at| *at > drawn);
        let spins =
            self.working_since.is_some() && !self.dialogs.is_unasked() && self.full.is_none();
        ready.or(spins.then(|| drawn + SPINNER))
    }

    pub fn shows(&self, session: &SessionId) -> bool {
        self.session.id() == session
    }

    /// Goes on with another session, from the end of `tail`.
    pub fn show(
        &mut self,
        session: Session,
        tail: &[SessionEvent],
        is_whole: bool,
        is_paused: bool,
    ) {
        self.transcript.restart(tail, is_whole);
        (self.session, self.is_paused) = (session, is_paused);
        (self.subagents, self.panels, self.working_since) = Default::default();
        self.release_focus();
        self.driver.outdated.notify_one();
    }

    pub fn is_running(&self) -> bool {
        self.is_working(&self.status())
    }

    fn status(&self) -> ChatStatus {
        self.session.read(|state| match ChatStatus::of(state) {
            // Compacting outside a turn is the work of a command, or was cut off by a crash.
            status
                if status.activity == ChatActivity::Compacting
                    && state.position.phase() == Phase::Idle =>
            {
                ChatStatus { activity: ChatActivity::Idle, ..status }
            }
            status => status,
        })
    }

    fn is_working(&self, status: &ChatStatus) -> bool {
        let is_busy = !matches!(status.activity, ChatActivity::Idle | ChatActivity::Stopped);
        !self.is_paused && (is_busy || !status.subagents.is_empty())
    }

    /// Whether Enter on an empty line would set the agent going.
    fn can_go_on(&self, status: &ChatStatus) -> bool {
        !self.is_working(status) && status.activity != ChatActivity::Idle
    }

    /// Puts text that was not sent back in front of whatever has been typed since.
    pub fn give_back(&mut self, texts: Vec<String>) {
        if texts.iter().any(|text| !text.is_empty()) {
            let draft = Some(self.editor.take()).filter(|draft| !draft.is_empty());
            self.editor.set(&texts.into_iter().chain(draft).collect::<Vec<_>>().join("\n"));
            self.completion.ignore(&self.editor);
        }
    }
}
