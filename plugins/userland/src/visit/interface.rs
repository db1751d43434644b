//! What a handler asks of the interface that shows its session, and the cards that it puts in the chat.

use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use dsh_actors::Cue;
use dsh_projections::{PluginNote, glimpse, printable};
use serde_json::json;

use super::{MOST_TITLE_CHARS, Visit, journal::MOST_EVENT_BYTES};

/// One Enter would run a draft that is a command, so a plugin may not write one.
pub fn check_draft(text: &str) -> Result<()> {
    ensure!(text.len() <= MOST_EVENT_BYTES, "a draft may hold 1 MB at most");
    ensure!(
        !text.trim_start().starts_with(['!', '/']),
        "a plugin's draft may not start with \"!\" or \"/\", which would make it a command"
    );
    ensure!(printable(text) == text, "a plugin's draft may hold no control characters");
    Ok(())
}

impl Visit {
    pub(super) fn cue(&self, mut cue: Cue) -> Result<()> {
        self.instance.require_interface("ctx.ui")?;
        if matches!(cue, Cue::Focus { .. } | Cue::NewSession { .. }) {
            // A command that took the keys back after each Escape could never be interrupted.
            ensure!(
                self.is_users && !self.has_moved_user.swap(true, Ordering::Relaxed),
                "only a command or a button may take the keys or start a session, and only once"
            );
        }
        self.require_interruptible("ctx.ui")?;
        match &mut cue {
            Cue::Draft { text } | Cue::NewSession { text } => check_draft(text)?,
            // The script names only the handler, so it cannot focus another plugin's panel.
            Cue::Focus { panel } => *panel = format!("{}/{panel}", self.instance.name()),
            Cue::Quit => {}
        }
        self.instance.scope.cue(&self.session()?.id().split().0, &cue);
        Ok(())
    }

    pub(super) async fn card(&self, note: PluginNote) -> Result<()> {
        let note = PluginNote { title: glimpse(&note.title, MOST_TITLE_CHARS), ..note };
        self.record(format!("{}{}", self.instance.name(), PluginNote::KIND), json!(note)).await
    }
}
