//! The list under the editor that completes a `/command`, an `@file`, or a word that a plugin knows.

use dsh_actors::{FileIndex, PROPOSAL_SIGNS, WordCompletion, seams::CommandInfo};
use ratatui::text::Line;

use super::Editor;
use crate::{
    dialog::window,
    text::{Lines, pad, span, theme::*},
};

const MOST_FILES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    File,
    /// A word that starts with one of the signs that plugins complete.
    Signed,
}

#[derive(Default)]
pub struct Completion {
    commands: Vec<CommandInfo>,
    files: FileIndex,
    /// What is being completed, with what follows its sign. A signed word keeps its sign.
    word: Option<(Kind, String)>,
    /// Each offer comes with its description.
    offers: Vec<(String, String)>,
    selected: usize,
}

fn word(editor: &Editor) -> Option<(Kind, String)> {
    let (before, is_first_line) = editor.before_cursor();
    if let Some(name) = before.strip_prefix('/').filter(|it| is_first_line && !it.contains(' ')) {
        return Some((Kind::Command, name.into()));
    }
    let last = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    // A plugin must neither read nor write a word of a command that runs outside the sandbox.
    if last.starts_with(PROPOSAL_SIGNS) && !last.contains('@') && !editor.text().starts_with('!') {
        return Some((Kind::Signed, last.into()));
    }
    let (lead, path) = before.rsplit_once('@')?;
    let starts_word = !lead.ends_with(|c: char| c.is_ascii_alphanumeric());
    (starts_word && !path.contains(char::is_whitespace)).then(|| (Kind::File, path.into()))
}

impl Completion {
    /// Call it after each edit. It returns what to load afresh, when a completion begins.
    pub fn follow(&mut self, editor: &Editor) -> Option<Kind> {
        let kind = |word: &Option<(Kind, String)>| word.as_ref().map(|word| word.0);
        let old = std::mem::replace(&mut self.word, word(editor));
        if old != self.word {
            self.refresh();
        }
        let is_stale = |new: &Kind| match new {
            Kind::Signed => old != self.word,
            _ => Some(*new) != kind(&old),
        };
        kind(&self.word).filter(is_stale)
    }

    pub fn signed_word(&self) -> Option<String> {
        self.word.clone().filter(|word| word.0 == Kind::Signed).map(|word| word.1)
    }

    /// Takes in what plugins offer, unless the user has typed on since they were asked.
    pub fn propose(&mut self, word: &str, proposals: Vec<WordCompletion>) {
        if self.signed_word().as_deref() == Some(word) {
            self.offers = proposals.into_iter().map(|it| (it.text, it.detail)).collect();
            self.selected = 0;
        }
    }

    /// Offers nothing for the present text, which was not typed, as with an entry of the history.
    pub fn ignore(&mut self, editor: &Editor) {
        self.word = word(editor);
        self.dismiss();
    }

    /// Takes in a fresh list. The selection stays where the user has put it.
    pub fn load(&mut self, commands: Option<Vec<CommandInfo>>, files: Option<FileIndex>) {
        self.commands = commands.unwrap_or_else(|| std::mem::take(&mut self.commands));
        self.files = files.unwrap_or_else(|| std::mem::take(&mut self.files));
        let selected = self.selected;
        self.refresh();
        self.selected = selected.min(self.offers.len().saturating_sub(1));
    }

    fn refresh(&mut self) {
        self.selected = 0;
        self.offers = match &self.word {
            None | Some((Kind::Signed, _)) => Vec::new(),
            Some((Kind::File, typed)) => self
                .files
                .complete(typed, MOST_FILES)
                .into_iter()
                .map(|it| (it, String::new()))
                .collect(),
            Some((Kind::Command, typed)) => {
                let mut found: Vec<_> =
                    self.commands.iter().filter(|it| it.name.starts_with(typed)).collect();
                found.sort_by_key(|command| command.name != *typed);
                found.iter().map(|it| (format!("/{}", it.name), it.summary.clone())).collect()
            }
        };
    }

    pub fn showing(&self) -> Option<Kind> {
        self.word.as_ref().map(|word| word.0).filter(|_| !self.offers.is_empty())
    }

    /// Whether the selection is a command that needs nothing after its name.
    pub fn can_run(&self) -> bool {
        let selected = self.offers.get(self.selected).and_then(|it| it.0.strip_prefix('/'));
        let command = self.commands.iter().find(|it| Some(it.name.as_str()) == selected);
        command.is_some_and(|it| it.usage.is_empty() || it.usage.starts_with('['))
    }

    pub fn dismiss(&mut self) {
        self.offers.clear();
    }

    pub fn step(&mut self, by: isize) {
        self.selected =
            (self.selected as isize + by).rem_euclid(self.offers.len().max(1) as isize) as usize;
    }

    pub fn accept(&mut self, editor: &mut Editor) {
        let Some(((kind, typed), (offer, _))) =
            self.word.as_ref().zip(self.offers.get(self.selected))
        else {
            return;
        };
        editor.erase(typed.chars().count() + usize::from(*kind != Kind::Signed));
        editor.insert(&match kind {
            Kind::Command | Kind::Signed => format!("{offer} "),
            // A folder's completion goes on inside it.
            Kind::File if offer.ends_with('/') && !offer.contains(' ') => FileIndex::mention(offer),
            Kind::File => FileIndex::mention(offer) + " ",
        });
    }

    pub fn lines(&self, most: usize) -> Lines {
        let column = self.offers.iter().map(|offer| Line::raw(&offer.0).width()).max().unwrap_or(0);
        let draw = |place: usize| {
            let (offer, about) = &self.offers[place];
            let (mark, style) =
                if place == self.selected { ("› ", CHOSEN) } else { ("  ", PLAIN) };
            let mut line = pad(&span(format!("{mark}{offer}"), style).into(), column + 4);
            line.push_span(span(about, DIM));
            line
        };
        window(self.selected, self.offers.len(), most).map(draw).collect()
    }
}
