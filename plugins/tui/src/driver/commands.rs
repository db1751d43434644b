//! The commands that only a terminal has, and those that need no stored session.

use anyhow::{Result, ensure};
use dsh_actors::{
    FileIndex, Session,
    seams::{Change, CommandCall, CommandInfo, Commands, SlashCommand},
};
use dsh_projections::ItemBody;
use ratatui::text::Line;

use super::Driver;
use crate::{
    app::Outside,
    browser::Travel,
    editor::completion::Kind,
    text::{Lines, marked, span, theme::*},
};

/// Each one's name, usage and summary.
const OWN: [(&str, &str, &str); 14] = [
    ("diff", "[TURN | last]", "Show the agent's changes; revert a file or a hunk"),
    ("undo", "", "Take files and conversation back to before a message"),
    ("redo", "", "Take back the last undo"),
    ("copy", "", "Copy the last answer, as Markdown"),
    ("mode", "[PRESET | plan]", "Choose the preset of prompt and tools, or plan mode"),
    ("new", "", "Start a new session"),
    ("resume", "[SESSION]", "Go to another session"),
    ("rename", "TITLE", "Give this session a title"),
    ("trajectory", "", "Browse every step; fork or rewind there"),
    ("fork", "[EVENT]", "Go on from an earlier event, in a new session"),
    ("rewind", "[EVENT]", "Fork, and put the files back as they were there"),
    ("login", "", "Set up a provider and its key"),
    ("demo", "", "Watch a scripted run crash, resume and fork"),
    ("quit", "", "Leave; the session is kept"),
];

const KEYS: [(&str, &str); 14] = [
    ("enter", "Send; while the agent works, steer it"),
    ("tab", "Complete; while the agent works, queue for the next turn"),
    ("esc", "Interrupt; twice, undo"),
    ("ctrl+b", "Send the running command to the background"),
    ("ctrl+v", "Paste an image"),
    ("ctrl+j, shift+enter", "Break the line"),
    ("↑, ctrl+r", "Earlier messages; search them"),
    ("alt+↑", "Take queued messages back"),
    ("shift+tab", "Turn plan mode on or off"),
    ("ctrl+g", "Write in $EDITOR"),
    ("ctrl+o", "Unfold reasoning and output"),
    ("ctrl+t", "Browse the trajectory"),
    ("@FILE, !COMMAND", "Show the agent a file; run a command yourself"),
    ("ctrl+d", "Quit"),
];

impl Driver {
    /// Runs the text if it is one of the terminal's own commands, and returns whether it was.
    pub(super) async fn own_command(&self, text: &str) -> Result<bool> {
        let Some(typed) = text.strip_prefix('/') else { return Ok(false) };
        let (name, args) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        match (name, args.trim()) {
            ("help", "") => self.help().await?,
            ("quit" | "exit", "") => self.clone().quit().await?,
            ("new" | "clear", "") => self.start_afresh().await?,
            ("diff", turn) => self.show_diff(turn).await?,
            ("undo", "") => self.clone().undo().await?,
            ("redo", "") => self.redo().await?,
            ("jobs", "") => self.show_jobs().await?,
            ("trajectory", "") => self.clone().browse_own(None).await?,
            ("fork", event) => self.clone().browse_own(Some((Travel::Fork, event.into()))).await?,
            ("rewind", event) => {
                self.clone().browse_own(Some((Travel::Rewind, event.into()))).await?
            }
            ("demo", "") => self.ui.with(|app| app.outside = Some(Outside::Demo)),
            ("login", "") => self.log_in(&self.session().await, false).await?,
            ("mode", "") => self.pick_mode().await?,
            ("mode", "plan") => self.run_command("/plan".into()).await?,
            ("mode", preset) => self.use_preset(preset).await?,
            ("copy", "") => self.copy_answer().await?,
            ("model", "") => self.pick_model().await?,
            ("permission", "") => self.pick_permission().await?,
            ("resume", "") => self.pick_session().await?,
            ("resume", given) => {
                let id = self.library.resolve(Some(given.into()), self.launch.cwd.clone()).await?;
                self.switch(id.split().0, true).await?;
            }
            ("rename", title) => {
                let current = self.current.lock().await;
                ensure!(current.stored().is_some(), "there is no session to rename yet");
                self.desk.change(&current.session, Change::Title(title.into())).await?;
                self.ui.say(format!("This session is now called {title}"));
            }
            (name @ ("model" | "permission"), args) | (name @ "plan", args @ ("" | "off")) => {
                return self.on_draft(name, args).await;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Runs a command that only changes settings without storing a draft. Returns whether it did.
    async fn on_draft(&self, name: &str, args: &str) -> Result<bool> {
        let (current, registered) =
            (self.current.lock().await, self.scope.registered::<SlashCommand>());
        let command = registered.iter().find(|command| command.info.name == name);
        let Some(command) = command.filter(|_| current.stored().is_none()) else {
            return Ok(false);
        };
        let call = CommandCall { session: current.session.clone(), args: args.into() };
        let output = command.scope.run(async { (command.body)(call).await }).await??;
        self.ui.print(ItemBody::Command { name: name.into(), args: args.into() });
        self.ui.print(ItemBody::CommandResult { text: output.text, failed: false });
        Ok(true)
    }

    /// Copies the answer's source, since the scrollback has it wrapped and without its markup.
    async fn copy_answer(&self) -> Result<()> {
        let recent = self.ui.get(|app| app.transcript.recent()).await?;
        let answer = recent.into_iter().rev().find_map(|item| match item {
            ItemBody::Text(speech) => Some(speech.text),
            _ => None,
        });
        let Some(answer) = answer else {
            self.ui.say("There is no answer to copy yet.");
            return Ok(());
        };
        self.ui.with(|app| app.outside = Some(Outside::Copy(answer)));
        self.ui.say("Copied, if this terminal lets programs set the clipboard.");
        Ok(())
    }

    pub async fn toggle_planning(self) -> Result<()> {
        let session = self.session().await;
        let is_offered =
            self.scope.registered::<SlashCommand>().iter().any(|it| it.info.name == "plan");
        ensure!(is_offered, "this profile has no plan mode; turn the row plan-mode on");
        let active = !session.read(|state| state.settings.planning);
        if !active || self.may_narrow(&session, "/plan").await {
            self.desk.change(&session, Change::Planning(active)).await?;
        }
        self.ui.with(|_| {});
        Ok(())
    }

    async fn commands(&self, session: Session) -> Result<Vec<CommandInfo>> {
        let mut commands = match self.scope.lookup::<Commands>() {
            Some(commands) => commands.list(session).await?,
            None => Vec::new(),
        };
        commands.retain(|command| OWN.iter().all(|own| own.0 != command.name));
        commands.extend(OWN.map(|(name, usage, summary)| CommandInfo {
            name: name.into(),
            usage: usage.into(),
            summary: summary.into(),
        }));
        commands.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(commands)
    }

    pub async fn load_completions(self, session: Session, kind: Kind) -> Result<()> {
        let (mut commands, mut files) = (None, None);
        match kind {
            Kind::Command => commands = Some(self.commands(session).await?),
            Kind::File => files = Some(FileIndex::load(&self.scope, &session).await?),
            Kind::Signed => {}
        }
        self.ui.with(|app| app.completion.load(commands, files));
        Ok(())
    }

    async fn help(&self) -> Result<()> {
        let commands = self.commands(self.session().await).await?;
        self.ui.with(move |app| {
            app.transcript.print_lines(|pen| {
                let forms = commands
                    .iter()
                    .map(|it| (format!("/{} {}", it.name, it.usage), it.summary.as_str()));
                let keys = KEYS.iter().map(|(keys, summary)| (keys.to_string(), *summary));
                let entry =
                    |(form, summary): (String, &str)| entry(form.trim(), summary, pen.width);
                forms.flat_map(entry).chain([Line::default()]).chain(keys.flat_map(entry)).collect()
            })
        });
        Ok(())
    }
}

/// A form that is too long for its column has a row of its own.
fn entry(form: &str, summary: &str, width: usize) -> Lines {
    let column = (width / 3).min(22);
    if form.chars().count() < column {
        return marked(span(format!("  {form:column$}"), ACCENT), summary, PLAIN, width);
    }
    [marked(span("  ", PLAIN), form, ACCENT, width), entry("", summary, width.max(3))].concat()
}
