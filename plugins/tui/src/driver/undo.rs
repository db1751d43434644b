//! `/diff`, `/undo` and `/redo`: looking over the agent's work, and taking it back.

use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Session,
    seams::{RewindChange, Stored},
};
use dsh_events::{Seq, SessionId, UndoPoint};
use dsh_projections::{count, glimpse};

use super::{Driver, pickers::age};
use crate::{
    browser,
    dialog::{Choice, Dialog},
};

impl Driver {
    async fn stored(&self) -> Result<(Session, Stored)> {
        let session = self.current.lock().await.stored().cloned();
        let session = session.context("nothing has happened in this session yet")?;
        let stored = self.library.read(session.id().clone()).await?;
        Ok((session, stored))
    }

    pub(super) async fn show_diff(&self, turn: &str) -> Result<()> {
        let (session, stored) = self.stored().await?;
        let turn = match turn.trim_start_matches("turn").trim_start_matches([':', ' ']) {
            "" => None,
            "last" => Some(session.read(|state| state.position.at().turn)),
            number => Some(number.parse().context("/diff takes a turn's number, or last")?),
        };
        let mut screen = self.ui.get(|app| app.take_screen()).await?;
        browser::review(&mut screen, &stored, turn, Some(self)).await
    }

    pub async fn undo(self) -> Result<()> {
        let (session, stored) = self.stored().await?;
        ensure!(
            !session.is_elsewhere(),
            "another process is running this session, so undo it there; /diff can revert files from here"
        );
        let mut prompts = stored.with(|stored| stored.prompts()).await?;
        prompts.reverse();
        let redo = session.read(|state| state.outline.undo.clone());
        ensure!(!prompts.is_empty() || redo.is_some(), "there is no turn of yours to take back");
        let choices = prompts.iter().map(|it| {
            Choice::new(glimpse(&it.text, 37), format!("turn {} · {}", it.turn, age(it.time)))
        });
        let again = redo.iter().map(|_| Choice::new("Take back the last undo", "/redo"));
        let title = "Go back to before which message? Its text returns to the editor";
        let dialog = Dialog::picker(title, choices.chain(again).collect(), None);
        let Some(place) = self.ui.choose(dialog).await else { return Ok(()) };
        let Some(prompt) = prompts.into_iter().nth(place) else { return self.redo().await };
        let title = format!("Undo back to before turn {}", prompt.turn);
        if let Some(files) = self.go_back(session.id().clone(), prompt.before, &title).await? {
            self.ui.say(format!(
                "Went back to before turn {}{files}. /redo takes this back.",
                prompt.turn
            ));
            let text = self.pasted.as_typed(prompt.text, prompt.images);
            self.ui.with(|app| app.give_back(vec![text]));
        }
        Ok(())
    }

    pub(super) async fn redo(&self) -> Result<()> {
        let point = self.session().await.read(|state| state.outline.undo.clone());
        let UndoPoint { session, seq } = point.context("no undo or rewind led to this session")?;
        if let Some(files) = self.go_back(session, seq, "Take back the last undo").await? {
            self.ui.say(format!("Took back the undo{files}."));
        }
        Ok(())
    }

    /// Says how much it changed, unless the user backs out. They are asked only if there is something to weigh.
    async fn go_back(&self, id: SessionId, to: Seq, title: &str) -> Result<Option<String>> {
        let (mut keep_others, mut preview) =
            (true, self.library.preview_rewind(id.clone(), to, true).await?);
        let moves_git = preview.changes.iter().any(|it| it.action == RewindChange::MOVE_BACK);
        let has_snapshots = !preview.fingerprint.is_empty();
        if moves_git || has_snapshots && !preview.notes.is_empty() {
            let mut screen = self.ui.get(|app| app.take_screen()).await?;
            match browser::weigh_rewind(&mut screen, self, (&id, to), true, title).await? {
                Some(chosen) => (keep_others, preview) = chosen,
                None => return Ok(None),
            }
        }
        let files = match preview.changes.len() {
            0 => String::new(),
            changed => format!(", with {} to the workspace", count(changed, "change")),
        };
        let forked = self.rewind(id, to, keep_others, preview.fingerprint).await?;
        let Some(forked) = forked else { return Ok(None) };
        self.switch(forked.id, false).await?;
        Ok(Some(files))
    }
}
