//! Carries drawings and cues from plugins to the screen, and the user's gestures back to them.

use std::time::Duration;

use anyhow::Result;
use dsh_actors::{Cue, Gesture, Leaving, Panel, Session, Stage, seams::Until};
use dsh_events::SessionId;
use tokio::{sync::mpsc, time::timeout};

use super::Driver;

impl Driver {
    /// Draws the panels again whenever they may have changed, or one of them has asked for it.
    pub(super) async fn follow_panels(self) -> Result<()> {
        let mut were_any = false;
        loop {
            // A script adds its panels as it starts.
            self.scope.settled().await;
            let mut period = None;
            if were_any || !self.scope.registered::<Panel>().is_empty() {
                let session = self.ui.get(|app| app.session.clone()).await?;
                let panels = self.scope.panels(&session).await;
                were_any = !panels.is_empty();
                period = panels.iter().filter_map(|panel| panel.every_ms).min();
                self.ui.with(move |app| app.set_panels(session.id(), panels));
            }
            let period = period.map_or(Duration::MAX, |it| Duration::from_millis(it.into()));
            timeout(period, self.outdated.notified()).await.ok();
        }
    }

    pub(super) fn take_cues(&self) {
        let ui = self.ui.clone();
        self.scope.register(Stage(Box::new(move |session: &SessionId, cue: &Cue| {
            let (session, cue) = (session.clone(), cue.clone());
            ui.with(move |app| app.obey(&session, cue));
        })));
    }

    /// The command that asked is let end first, or leaving would interrupt it.
    pub async fn start_with(self, draft: String) -> Result<()> {
        drop(self.commands.write().await);
        self.start_afresh().await?;
        self.ui.with(|app| app.give_back(vec![draft]));
        Ok(())
    }

    pub async fn quit_when_idle(self, session: Session) -> Result<()> {
        drop(self.commands.write().await);
        if self.current.lock().await.stored().is_some() {
            self.desk.wait(&session, Until::Idle, None).await?;
        }
        // Only the user may answer an open question about quitting, as a second request would.
        if self.asks_to_quit.try_lock().is_err() {
            return Ok(());
        }
        self.quit().await
    }

    /// Each key waits for the one before it, so that it sees the draft as that one left it.
    pub async fn pass_keys(self, panel: String, mut keys: mpsc::Receiver<String>) -> Result<()> {
        while let Some(key) = keys.recv().await {
            let (session, draft) =
                self.ui.get(|app| (app.session.clone(), app.editor.draft())).await?;
            let gesture = Gesture::Key { panel: panel.clone(), key, draft: draft.clone() };
            let reaction = self.scope.react(&session, gesture).await.pop();
            self.outdated.notify_one();
            // A plugin that has failed or gone gives the focus back.
            let (edited, closes) = reaction.map_or((None, true), |it| (it.draft, it.close));
            self.ui.with(move |app| {
                // What the user has typed since leaving the panel is not written over.
                if let Some(edited) = edited.filter(|_| app.editor.draft() == draft) {
                    app.editor.put(&edited);
                    app.completion.ignore(&app.editor);
                }
            });
            if closes {
                break;
            }
        }
        drop(keys);
        self.ui.with(|_| {});
        Ok(())
    }

    pub async fn load_proposals(self, session: Session, word: String) -> Result<()> {
        let reactions = self.scope.react(&session, Gesture::Complete { word: word.clone() }).await;
        let proposals: Vec<_> = reactions.into_iter().flat_map(|it| it.proposals).collect();
        self.ui.with(move |app| app.completion.propose(&word, proposals));
        Ok(())
    }

    /// Whether the user goes on despite what plugins say. If none objects, nobody is asked.
    pub(super) async fn heed_plugins(&self, session: &Session, how: Leaving, deed: &str) -> bool {
        let reactions = self.scope.react(session, Gesture::Leave { how }).await;
        let warnings: Vec<_> = reactions.into_iter().filter_map(|it| it.warning).collect();
        warnings.is_empty() || self.confirm(format!("{deed}?\n  {}", warnings.join("\n  "))).await
    }
}
