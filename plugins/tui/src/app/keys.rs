//! What each key does in the conversation.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dsh_actors::seams::Delivery;

use super::{App, Outside};
use crate::{
    browser,
    dialog::{Choice, Dialog},
    terminal::control,
};

const LONGEST_PASTE: usize = 8 << 20;
const ESCAPE_AGAIN: &str = "press esc again to undo a turn";
const PRESS_AGAIN: &str = "press ctrl+c again to quit";

impl App {
    pub(super) fn key(&mut self, key: KeyEvent) {
        let hint = self.hint.take();
        if control(&key) == Some('d') && self.editor.is_empty() && self.dialogs.is_blank() {
            return self.driver.spawn(|it| it.quit());
        }
        if self.dialogs.has_keys(self.is_typing()) && self.dialogs.key(key) {
            return;
        }
        if self.panel_key(&key) {
            return self.dialogs.postpone();
        }
        if self.completion.showing().is_some() && self.complete(key) {
            return self.dialogs.postpone();
        }
        if key.code == KeyCode::Tab && self.dialogs.is_unasked() {
            return self.dialogs.enter();
        }
        self.dialogs.postpone();
        let (status, is_empty) = (self.status(), self.editor.is_empty());
        let is_busy = self.is_working(&status) || self.shell.is_some();
        match (key.code, control(&key)) {
            (KeyCode::Esc, _) if hint == Some(ESCAPE_AGAIN) => self.driver.spawn(|it| it.undo()),
            (KeyCode::Esc, _) => {
                let has_past =
                    self.session.read(|it| it.position.at().turn > 0 || it.outline.undo.is_some());
                let can_undo = has_past && is_empty && !is_busy && self.command.is_none();
                self.hint = can_undo.then_some(ESCAPE_AGAIN);
                self.interrupt()
            }
            (_, Some('b')) if self.transcript.command_since().is_some() => {
                self.driver.spawn(|it| async move { it.order("/background").await.map(drop) })
            }
            (_, Some('v')) => self.driver.spawn(|it| it.paste_image()),
            (_, Some('c')) if !is_empty => self.history.push(&self.editor.take()),
            (_, Some('c')) if is_busy || self.command.is_some() => self.interrupt(),
            (_, Some('c')) if hint != Some(PRESS_AGAIN) => self.hint = Some(PRESS_AGAIN),
            (_, Some('c')) => self.driver.spawn(|it| it.quit()),
            (_, Some('g')) => self.outside = Some(Outside::Editor),
            (_, Some('l')) => self.outside = Some(Outside::Clear),
            (_, Some('o')) => {
                let (items, screen) = (self.transcript.recent(), self.take_screen());
                self.driver.spawn(|_| browser::unfold(screen, items));
            }
            (_, Some('t')) => self.driver.spawn(|it| it.browse_own(None)),
            (_, Some('r')) => self.search_history(),
            (KeyCode::BackTab, _) => self.driver.spawn(|it| it.toggle_planning()),
            (KeyCode::Tab, _) if is_busy => self.send(Delivery::Queue),
            (KeyCode::Tab, _) => {}
            (KeyCode::Up, _) if key.modifiers == KeyModifiers::ALT => {
                self.driver.spawn(|it| it.take_back())
            }
            _ if self.run_bound(&key) || self.editor.key(key) => {}
            (KeyCode::Enter, _) if is_empty && self.can_go_on(&status) => {
                self.driver.spawn(|it| it.go_on())
            }
            (KeyCode::Enter, _) => self.send(Delivery::Steer),
            (code, letter) => {
                let is_up = code == KeyCode::Up || letter == Some('p');
                let entry = if is_up {
                    self.history.older(self.editor.text())
                } else {
                    self.history.newer()
                };
                entry.iter().for_each(|entry| self.editor.set(entry));
                self.completion.ignore(&self.editor);
            }
        }
        self.offer_completions();
    }

    pub(super) fn paste(&mut self, text: &str) {
        if text.len() > LONGEST_PASTE {
            self.hint = Some("that paste is over 8 MiB; put it in a file, and name the file");
        } else if !(self.dialogs.has_keys(self.is_typing()) && self.dialogs.paste(text)) {
            self.dialogs.postpone();
            let is_command = self.editor.text().starts_with('!');
            match self.driver.pasted.dropped(text).filter(|_| !is_command) {
                Some(label) => self.editor.insert(&label),
                None => self.editor.paste(text),
            }
            self.completion.ignore(&self.editor);
        }
    }

    pub(super) fn interrupt(&mut self) {
        match &self.shell {
            Some((stop, _)) => stop.cancel(),
            None if self.is_paused && self.command.is_none() => {}
            None => self.driver.spawn(|it| it.interrupt()),
        }
    }

    /// Returns whether the list had a use for the key.
    fn complete(&mut self, key: KeyEvent) -> bool {
        let can_run = self.completion.can_run();
        match (key.code, control(&key)) {
            (KeyCode::Up, _) | (_, Some('p')) => self.completion.step(-1),
            (KeyCode::Down, _) | (_, Some('n')) => self.completion.step(1),
            (KeyCode::Tab | KeyCode::Enter, _) if key.modifiers.is_empty() => {
                self.completion.accept(&mut self.editor);
                if can_run && key.code == KeyCode::Enter {
                    self.send(Delivery::Steer);
                }
                self.offer_completions();
            }
            (KeyCode::Esc, _) => self.completion.dismiss(),
            _ => return false,
        }
        true
    }

    fn offer_completions(&mut self) {
        if let Some(kind) = self.completion.follow(&self.editor) {
            let session = self.session.clone();
            match self.completion.signed_word() {
                Some(word) => self.driver.spawn(|it| it.load_proposals(session, word)),
                None => self.driver.spawn(|it| it.load_completions(session, kind)),
            }
        }
    }

    fn send(&mut self, delivery: Delivery) {
        let text = self.editor.take().trim_end().to_owned();
        if !text.is_empty() {
            self.history.push(&text);
            self.driver.spawn(|it| it.submit(text, delivery));
        }
    }

    fn search_history(&mut self) {
        let entries: Vec<_> = self.history.entries.iter().rev().cloned().collect();
        let choices =
            entries.iter().map(|text| Choice::new(dsh_projections::glimpse(text, 300), ""));
        let dialog = Dialog::picker("Earlier messages", choices.collect(), None);
        self.driver.spawn(|it| async move {
            let chosen = it.ui.choose(dialog).await.map(|place| entries[place].clone());
            it.ui.with(|app| app.give_back(Vec::from_iter(chosen)));
            Ok(())
        });
    }
}
