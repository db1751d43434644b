//! How tasks reach the loop that owns the screen.

use std::sync::Once;

use dsh_projections::{ItemBody, NoticeLevel};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{
    app::App,
    dialog::{Answer, Dialog},
};

type Errand = Box<dyn FnOnce(&mut App) + Send>;
pub type Mailbox = mpsc::UnboundedReceiver<Errand>;

/// A panic hook is the process's, and outlives a restart of this row.
static PANICS_TO: Mutex<Option<Ui>> = Mutex::new(None);
/// The panics that have yet to be printed. If the loop itself panics, the next loop prints that.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub struct Ui(mpsc::UnboundedSender<Errand>);

/// Dropping it draws a frame, so that a dialog or a page goes away with the task that showed it.
pub struct Redraw(pub Ui);

impl Drop for Redraw {
    fn drop(&mut self) {
        self.0.with(|_| {});
    }
}

impl Ui {
    pub fn new() -> (Self, Mailbox) {
        let (sender, mailbox) = mpsc::unbounded_channel();
        (Self(sender), mailbox)
    }

    /// Errands run in order, and a frame follows them.
    pub fn with(&self, errand: impl FnOnce(&mut App) + Send + 'static) {
        self.0.send(Box::new(errand)).ok();
    }

    pub async fn get<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut App) -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        let (reply, outcome) = oneshot::channel();
        self.with(|app| drop(reply.send(errand(app))));
        Ok(outcome.await?)
    }

    /// Adds to the scrollback what is not in the journal.
    pub fn print(&self, body: ItemBody) {
        self.with(move |app| app.transcript.print(&body));
    }

    fn notice(&self, level: NoticeLevel, text: String) {
        self.print(ItemBody::Notice { level, label: String::new(), text });
    }

    pub fn say(&self, text: impl Into<String>) {
        self.notice(NoticeLevel::Info, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.notice(NoticeLevel::Warning, text.into());
    }

    pub fn complain(&self, error: &anyhow::Error) {
        self.notice(NoticeLevel::Error, format!("{error:#}"));
    }

    /// Returns `None` if the user backs out. Dropping the future takes the dialog away.
    pub async fn ask(&self, dialog: Dialog) -> Option<Answer> {
        let _redraw = Redraw(self.clone());
        let (reply, answer) = oneshot::channel();
        self.with(move |app| app.dialogs.open(dialog, reply));
        answer.await.ok()
    }

    pub async fn choose(&self, dialog: Dialog) -> Option<usize> {
        self.ask(dialog).await?.chosen.first().copied()
    }

    pub async fn read(&self, dialog: Dialog) -> Option<String> {
        Some(self.ask(dialog).await?.typed)
    }

    /// A panic is survived, so its message goes in the scrollback and not across the screen.
    pub fn catch_panics(&self) {
        static HOOK: Once = Once::new();
        *PANICS_TO.lock() = Some(self.clone());
        self.tell_panics();
        HOOK.call_once(|| {
            let usual = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                match PANICS_TO.lock().as_ref().filter(|ui| !ui.0.is_closed()) {
                    Some(ui) => {
                        PANICS.lock().push(panic.to_string());
                        ui.tell_panics();
                    }
                    None => usual(panic),
                }
            }));
        });
    }

    fn tell_panics(&self) {
        self.with(|app| {
            let panics = std::mem::take(&mut *PANICS.lock());
            panics.into_iter().for_each(|panic| app.driver.ui.warn(panic));
        });
    }
}
