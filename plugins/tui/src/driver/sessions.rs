//! Which session the interface shows: the first, a draft becoming real, another one, and none.

use anyhow::{Result, ensure};
use dsh_actors::{
    Leaving, Session, SessionOptions, new_id,
    seams::{Change, Delivery, Forked},
};
use dsh_events::{Message, Queue, Seq, SessionId};
use dsh_projections::{SessionState, SessionStatus, glimpse};
use parking_lot::Mutex;

use super::{Current, Driver};
use crate::{
    Config, Opening,
    browser::{self, Wish},
    text::{line, span, theme::*},
};

/// What was shown last. If this row is restarted, it goes back there and sends no task again.
static SHOWN: Mutex<Option<Opening>> = Mutex::new(None);

/// Whether nothing was ever asked of the session.
fn is_empty(state: &SessionState) -> bool {
    state.position.at().turn == 0
        && state.outline.forked_from.is_none()
        && state.outline.title.is_empty()
        && SessionStatus::of(state) == SessionStatus::Idle
}

impl Driver {
    /// Returns whether the conversation is what comes first.
    pub fn begin(&self, Config { opening, task, .. }: Config) -> bool {
        let task = task.filter(|_| SHOWN.lock().is_none());
        let opening = SHOWN.lock().get_or_insert(opening).clone();
        let is_conversation = !matches!(opening, Opening::Browse(_));
        self.spawn(|it| async move {
            if let Err(error) = it.open_first(opening, task).await {
                it.ui.with(|app| app.ending = Some(Err(error)));
            }
            Ok(())
        });
        self.spawn(Self::follow_defaults);
        self.spawn(Self::follow_subagents);
        self.spawn(Self::follow_panels);
        self.take_cues();
        self.spawn(|it| async move {
            let file = it.history.clone();
            let entries = tokio::task::spawn_blocking(move || file.read()).await?;
            it.ui.with(|app| {
                let newer = std::mem::replace(&mut app.history.entries, entries);
                app.history.entries.dedup();
                newer.iter().for_each(|entry| app.history.push(entry));
            });
            Ok(())
        });
        is_conversation
    }

    async fn open_first(&self, opening: Opening, task: Option<String>) -> Result<()> {
        let mut current = self.current.lock().await;
        match opening {
            Opening::Browse(id) => {
                drop(current);
                if !browser::browse(self, id, None).await? {
                    self.ui.with(|app| app.ending = Some(Ok(0)));
                }
                return Ok(());
            }
            Opening::New => self.furnish(&current.session).await?,
            Opening::Resume(id) => {
                self.options.check(&self.scope).await?;
                let session = self.open(id, &self.options).await?;
                self.show(&mut current, session, true).await?;
            }
        }
        if !self.prepare(&current.session).await {
            return Ok(());
        }
        // A folder that has just been trusted may have brought the provider.
        self.options.check(&self.scope).await?;
        match task {
            Some(task) => self.spawn(|it| async move { it.send(&task, Delivery::Steer).await }),
            None => self.take_up(&current),
        }
        Ok(())
    }

    async fn open(&self, id: SessionId, options: &SessionOptions) -> Result<Session> {
        match self.desk.attach(&id).await? {
            Some(session) => self.desk.configure(&session, options).await.map(|()| session),
            None => self.desk.open(id, options).await,
        }
    }

    /// Goes on with a session here once the process that held it has let go.
    async fn take_over(self, left: Session, goes_on: bool) -> Result<()> {
        let mut current = self.current.lock().await;
        let Some(followers) = current.followers.clone().filter(|_| current.session.is(&left))
        else {
            return Ok(());
        };
        let session = self.desk.reach_again(&left).await?;
        followers.unwind().await;
        self.desk.settle_lost_jobs(&session).await;
        let is_paused = !goes_on && session.read(SessionState::has_work) && !session.is_elsewhere();
        let shown = session.clone();
        self.ui.with(move |app| (app.session, app.is_paused) = (shown, is_paused));
        self.keep_up(&mut current, session, left.next_seq());
        if goes_on {
            self.take_up(&current);
        }
        Ok(())
    }

    /// A run that was cut off goes on. One that was cancelled or failed waits for Enter.
    fn take_up(&self, current: &Current) {
        if current.stored().is_some_and(|it| !it.read(SessionState::stopped_short)) {
            self.spawn(Self::go_on);
        }
    }

    /// The session, which is stored now if it was a draft, with all that was chosen for it.
    pub(super) async fn store(&self, current: &mut Current) -> Result<Session> {
        if let Some(session) = current.stored() {
            return Ok(session.clone());
        }
        let draft = current.session.read(SessionState::clone);
        let settings = draft.settings;
        let options = SessionOptions {
            model: settings.model.as_ref().map(ToString::to_string),
            effort: settings.model.and_then(|model| model.reasoning_effort),
            preset: Some(settings.preset).filter(|preset| !preset.name.is_empty()),
            permission: settings.chosen_mode,
            allow_network: settings.permission.network,
            ..self.options.clone()
        };
        let session = self.desk.create(new_id().into(), &options).await?;
        self.desk.change(&session, Change::Planning(settings.planning)).await?;
        for message in draft.inbox.queue(Queue::NextStep) {
            let note = Message { id: Default::default(), ..(**message).clone() };
            self.desk.change(&session, Change::Note(note)).await?;
        }
        self.show(current, session.clone(), false).await?;
        Ok(session)
    }

    async fn show(&self, current: &mut Current, session: Session, is_old: bool) -> Result<()> {
        *SHOWN.lock() = Some(Opening::Resume(session.id().clone()));
        if is_old {
            let title = session.read(|state| glimpse(&state.outline.title, 60));
            let heading =
                vec![span(format!("session {} ", session.id()), CHOSEN), span(title, DIM)];
            self.ui.with(|app| app.transcript.print_lines(|_| vec![heading.into()]));
        }
        let from = session.next_seq();
        if is_old {
            self.desk.settle_lost_jobs(&session).await;
        }
        let shown = self.show_until(&session, from, is_old).await;
        self.keep_up(current, session, from);
        shown
    }

    fn keep_up(&self, current: &mut Current, session: Session, from: Seq) {
        let (followers, own, watched) = (self.scope.child(), self.clone(), session.clone());
        followers.spawn(async move {
            let goes_on = watched.left_by_holder().await;
            own.spawn(|it| it.take_over(watched, goes_on));
        });
        *current = Current { session: session.clone(), followers: Some(followers.clone()) };
        self.follow(session, &followers, from);
    }

    /// Lets the session go, and leaves a draft in its place. Returns its id, unless it was empty.
    async fn leave(&self, current: &mut Current) -> Result<Option<SessionId>> {
        let (draft, mut kept) = (Session::draft(self.launch.cwd.clone())?, Ok(None));
        // If this fails, so will the draft's first message, which says why.
        self.furnish(&draft).await.ok();
        let old = std::mem::replace(current, Current { session: draft.clone(), followers: None });
        if let Some(followers) = old.followers {
            let is_own = !old.session.is_elsewhere();
            if is_own && self.commands.try_write().is_err() {
                self.desk.stop(&old.session).await.ok();
                // Its end is recorded before the journal is closed.
                drop(self.commands.write().await);
            }
            let (id, was_empty) = (old.session.id().clone(), is_own && old.session.read(is_empty));
            let released = self.desk.release(&old.session).await;
            followers.unwind().await;
            kept = match released {
                Ok(()) if was_empty => self.library.remove(id).await.map(|()| None),
                released => released.map(|()| Some(id)),
            };
        }
        *SHOWN.lock() = Some(Opening::New);
        self.ui.with(|app| app.show(draft, &[], true, false));
        kept
    }

    /// Gives a draft the command line's options, and the folder that its session will have.
    async fn furnish(&self, draft: &Session) -> Result<()> {
        let mut options = self.options.clone();
        if self.scope.remote().is_some() {
            options.machine = Some(self.scope.machine());
            options.cwd.get_or_insert(".".into());
        }
        self.desk.configure(draft, &options).await
    }

    pub async fn quit(self) -> Result<()> {
        // Asked to quit again while the question is open, it goes ahead.
        if let Ok(_asking) = self.asks_to_quit.try_lock() {
            let shown = self.ui.get(|app| app.session.clone()).await?;
            if !self.may_leave(&shown, Leaving::Quit).await {
                return Ok(());
            }
        }
        self.quitting.cancel();
        let mut current = self.current.lock().await;
        let goes_on = current.session.is_elsewhere();
        let left = match current.stored() {
            Some(session) if self.desk.hand_over(session).await => {
                self.desk.put_down(session).await.map(|()| Some(session.id().clone()))
            }
            Some(_) => self.leave(&mut current).await,
            None => Ok(None),
        };
        self.ui.with(move |app| {
            if let Ok(Some(id)) = &left {
                let advice = match goes_on {
                    true => format!("It goes on. To come back: dsh attach {id}"),
                    false => format!("To go on: dsh resume {id}"),
                };
                app.transcript.print_lines(|_| vec![line(advice, DIM)]);
            }
            app.ending = Some(left.map(|_| 0));
        });
        Ok(())
    }

    /// Lets the session go as the process ends, when nobody has a use for an error.
    pub async fn put_down(&self, session: &Session) {
        self.desk.hand_over(session).await;
        self.desk.put_down(session).await.ok();
    }

    pub(super) async fn start_afresh(&self) -> Result<()> {
        if !self.may_leave(&self.session().await, Leaving::New).await {
            return Ok(());
        }
        let left = self.leave(&mut *self.current.lock().await).await?;
        self.ui.with(|app| app.greet());
        left.iter()
            .for_each(|id| self.ui.say(format!("This is a new session. To go back: /resume {id}")));
        Ok(())
    }

    /// With `goes_on`, it asks about jobs, and takes up what the session is owed. Without, it follows
    /// a fork or a rewind, before which the user has been asked.
    pub(super) async fn switch(&self, id: SessionId, goes_on: bool) -> Result<()> {
        let mut current = self.current.lock().await;
        if *current.session.id() == id
            || goes_on && !self.may_leave(&current.session, Leaving::Switch).await
        {
            return Ok(());
        }
        // The new session is opened first, so that the user keeps the old one if that fails.
        let session = self.open(id, &SessionOptions::default()).await?;
        self.leave(&mut current).await?;
        self.show(&mut current, session, true).await?;
        if self.prepare(&current.session).await && goes_on {
            self.take_up(&current);
        }
        Ok(())
    }

    pub async fn browse_own(self, wish: Option<Wish>) -> Result<()> {
        let session = self.current.lock().await.stored().cloned();
        let Some(session) = session else {
            self.ui.say("There is nothing to browse yet. /resume opens an earlier session.");
            return Ok(());
        };
        session.sync().await?;
        browser::browse(&self, session.id().clone(), wish).await.map(drop)
    }

    /// Goes on in a fork, which runs nothing until it is told to.
    pub async fn enter(&self, Forked { id, notes }: Forked) -> Result<()> {
        self.switch(id.split().0, false).await?;
        notes.into_iter().for_each(|note| self.ui.warn(note));
        Ok(())
    }

    /// Returns `None` if the user would rather keep their jobs.
    pub async fn rewind(
        &self,
        id: SessionId,
        to: Seq,
        keep_others: bool,
        fingerprint: String,
    ) -> Result<Option<Forked>> {
        let is_running = self.ui.get(|app| app.is_running()).await?;
        ensure!(!is_running, "the agent is still at work; interrupt it, and then go back");
        if !self.may_leave(&self.session().await, Leaving::Rewind).await {
            return Ok(None);
        }
        let left = self.leave(&mut *self.current.lock().await).await?;
        let rewound = self.library.rewind(id, to, keep_others, fingerprint).await;
        if let Some(left) = left.filter(|_| rewound.is_err()) {
            self.switch(left, false).await?;
        }
        rewound.map(Some)
    }
}
