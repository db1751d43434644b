//! All that the interface has to wait for, as tasks over the session API.

mod commands;
mod follow;
mod images;
mod jobs;
mod person;
mod pickers;
mod plugins;
mod sessions;
mod setup;
mod shell;
mod undo;

use std::{ops::Deref, path::Path, sync::Arc};

use anyhow::{Context as _, Result, ensure};
use dsh_actors::{
    CancellationToken, Context, Desk, Launch, Scope, Seam, Session, SessionOptions, Stopped,
    new_id,
    seams::{Change, Commands, Credentials, Delivery, Library, Secrets, Until},
};
use dsh_events::Message;
use dsh_projections::ChatStatus;
use tokio::sync::{Mutex, Notify, RwLock};

use crate::{editor::history::HistoryFile, ui::Ui};

/// Clones refer to the same driver.
#[derive(Clone)]
pub struct Driver(Arc<Shared>);

pub struct Shared {
    pub ui: Ui,
    pub library: Library,
    pub first_draft: Session,
    pub pasted: images::Pasted,
    /// It is notified when what plugins draw may have changed.
    pub outdated: Notify,
    desk: Desk,
    pub scope: Scope,
    launch: Arc<Launch>,
    /// The options that the command line gave.
    options: SessionOptions,
    history: HistoryFile,
    /// The lock is fair, so what the user does is carried out in the order that they did it.
    current: Mutex<Current>,
    /// Held from a request's first line to its last answer, so that no two are mixed.
    floor: Mutex<()>,
    /// Each slash command that is running holds it for reading.
    commands: RwLock<()>,
    /// Cancelling it ends any question of the set-up, which would otherwise hold up quitting.
    quitting: CancellationToken,
    /// Held while the user is asked whether quitting may kill jobs.
    asks_to_quit: Mutex<()>,
}

struct Current {
    session: Session,
    /// The tasks that follow it. A draft has none.
    followers: Option<Scope>,
}

impl Current {
    fn stored(&self) -> Option<&Session> {
        self.followers.as_ref().map(|_| &self.session)
    }
}

impl Deref for Driver {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Driver {
    pub fn new(cx: &Context, ui: Ui, options: SessionOptions) -> Result<Self> {
        let first_draft = Session::draft(cx.launch.cwd.clone())?;
        Ok(Self(Arc::new(Shared {
            ui,
            library: cx.inject()?,
            desk: Desk::new(cx)?,
            scope: cx.scope.clone(),
            launch: cx.launch.clone(),
            options,
            history: HistoryFile::new(&cx.launch.home, &cx.launch.cwd),
            current: Mutex::new(Current { session: first_draft.clone(), followers: None }),
            floor: Mutex::default(),
            commands: RwLock::default(),
            quitting: CancellationToken::new(),
            first_draft,
            pasted: images::Pasted::default(),
            asks_to_quit: Mutex::default(),
            outdated: Notify::new(),
        })))
    }

    /// Runs a task in the background, and prints any error of it in the scrollback.
    pub fn spawn<F>(&self, task: impl FnOnce(Self) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (task, ui) = (task(self.clone()), self.ui.clone());
        self.scope.spawn(async move { task.await.unwrap_or_else(|error| ui.complain(&error)) });
    }

    fn seam<S: Seam>(&self) -> Result<S> {
        self.scope.lookup().with_context(|| format!("no row of this profile provides {}", S::NAME))
    }

    async fn secrets(&self) -> Result<Secrets> {
        Ok(self.seam::<Credentials>()?.secrets().await?)
    }

    pub async fn session(&self) -> Session {
        self.current.lock().await.session.clone()
    }

    /// The command that reaches the workspace's machine, unless that is this one.
    pub fn remote(&self) -> Option<String> {
        self.scope.machine().remote
    }

    /// A folder of the machine that the workspace is on.
    fn shown_folder(&self, folder: &Path) -> String {
        self.shown_path(&self.scope.address(folder))
    }

    pub fn shown_path(&self, path: &Path) -> String {
        match self.launch.user_home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(inside) => Path::new("~").join(inside).display().to_string(),
            None => path.display().to_string(),
        }
    }

    /// Carries out what the user has entered: a message, a `/command` or a `!command`.
    pub async fn submit(self, text: String, delivery: Delivery) -> Result<()> {
        let kept = text.clone();
        self.spawn(|it| async move {
            let (file, text) = (it.history.clone(), it.secrets().await?.redact(kept));
            // A history that cannot be written is no reason to trouble the user at each message.
            tokio::task::spawn_blocking(move || file.append(text).ok()).await?;
            Ok(())
        });
        if let Some(command) = text.strip_prefix('!').filter(|it| !it.trim().is_empty()) {
            return self.run_shell(command.trim()).await;
        }
        let sent = self.send(&text, delivery).await;
        if sent.is_err() {
            self.ui.with(|app| app.give_back(vec![text]));
        }
        sent
    }

    async fn send(&self, text: &str, delivery: Delivery) -> Result<()> {
        if self.own_command(text).await? {
            return Ok(());
        }
        let mut current = self.current.lock().await;
        if !self.may_narrow(&current.session, text).await {
            let typed = vec![text.into()];
            self.ui.with(|app| app.give_back(typed));
            return Ok(());
        }
        let mut message = Message { id: new_id().into(), ..Message::user(text) };
        message.content.extend(self.images_in(text).await?);
        let session = self.store(&mut current).await?;
        let command =
            text.split_whitespace().next().filter(|_| text.starts_with('/')).map(String::from);
        let _running = self.commands.read().await;
        // A command may take long, as /compact does, and Esc must not wait for it.
        let in_order = command.is_none().then_some(current);
        let id = message.id.clone();
        if in_order.is_none() {
            self.ui.with(|app| app.command = command);
        }
        let submitted = self.desk.submit(&session, message, delivery).await;
        if in_order.is_none() {
            self.ui.with(|app| app.command = None);
        }
        submitted?;
        if session.read(|state| state.inbox.has_accepted(&id)) {
            self.watch(session);
        }
        Ok(())
    }

    /// Runs a command that a key stands for, in a session that is stored, and gives what it said.
    pub async fn order(&self, command: &str) -> Result<String> {
        let (session, name) = (self.session().await, command[1..].split(' ').next());
        // Otherwise it would go to the agent as a task.
        let offered = self.seam::<Commands>()?.list(session.clone()).await?;
        ensure!(
            offered.iter().any(|it| Some(&*it.name) == name),
            "this profile cannot run {command}"
        );
        let message = Message { id: new_id().into(), ..Message::user(command) };
        let done = self.desk.submit(&session, message, Delivery::Steer).await?;
        Ok(done.map(|done| done.text).unwrap_or_default())
    }

    pub async fn go_on(self) -> Result<()> {
        let current = self.current.lock().await;
        if let Some(session) = current.stored() {
            self.desk.resume(session).await?;
            self.watch(session.clone());
        }
        Ok(())
    }

    /// The agent has been set going. If it cannot go on, as on a full disk, no event will say so.
    fn watch(&self, session: Session) {
        self.ui.with(|app| app.is_paused = false);
        self.spawn(|it| async move {
            match it.desk.wait(&session, Until::Idle, None).await {
                Err(error) if !error.is::<Stopped>() && !session.is_elsewhere() => {
                    it.ui.with(move |app| app.is_paused |= app.shows(session.id()));
                    Err(error)
                }
                _ => Ok(()),
            }
        });
    }

    /// What was queued was written for a turn that went another way, so it returns to the editor.
    pub async fn interrupt(self) -> Result<()> {
        // The lock is held to the end, so that a message sent after the interrupt is not taken back.
        let current = self.current.lock().await;
        if let Some(session) = current.stored() {
            self.desk.stop(session).await?;
        }
        self.unqueue(&current.session).await
    }

    pub async fn take_back(self) -> Result<()> {
        self.unqueue(&self.session().await).await
    }

    /// Moves the user's queued messages to the editor.
    async fn unqueue(&self, session: &Session) -> Result<()> {
        let queued = session.read(ChatStatus::of).queued;
        for message in &queued {
            self.desk.change(session, Change::Withdraw(message.id.clone())).await?;
        }
        let texts = queued.into_iter().map(|message| message.text).collect();
        self.ui.with(|app| app.give_back(texts));
        Ok(())
    }
}
