//! What a list of sessions says about one: its title, its age and where it came from.

use dsh_events::{Event, Millis, Seq, SessionEvent, SessionId, Source, UndoPoint};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Projection, glimpse};

const TITLE_CHARS: usize = 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    /// The title that the user gave, or else the start of the first thing that they said.
    pub title: String,
    /// As given to `--name`.
    #[serde(default)]
    pub name: Option<String>,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub forked_from: Option<ForkPoint>,
    /// Only a session that a rewind made has a point that undoes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<UndoPoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct ForkPoint {
    pub session: SessionId,
    /// The last event that the fork shares with it.
    pub seq: Seq,
}

impl Projection for Outline {
    fn apply(&mut self, SessionEvent { seq, time, event }: &SessionEvent) {
        self.updated_at = *time;
        match event {
            Event::SessionStart(_) | Event::Branch(_) => {
                (self.created_at, self.name) = (*time, None)
            }
            Event::Name(given) => self.name = Some(given.name.clone()),
            Event::EndSeed(seed) => {
                (self.created_at, self.name) = (*time, None);
                self.undo.clone_from(&seed.undo);
                self.forked_from = Some(ForkPoint {
                    session: seed.parent_session.clone(),
                    seq: seq.saturating_sub(1),
                });
            }
            Event::Title(given) => self.title.clone_from(&given.title),
            Event::InboxSplice(splice) if self.title.is_empty() => {
                let typed = splice.inserted.iter().filter(|message| message.source == Source::User);
                let texts: Vec<_> = typed.flat_map(|message| message.texts()).collect();
                self.title = glimpse(&texts.join(" "), TITLE_CHARS);
            }
            Event::WorkflowStart(start) if self.title.is_empty() => {
                self.title = glimpse(
                    &format!("workflow {} {}", start.name, start.args.as_str().unwrap_or_default()),
                    TITLE_CHARS,
                );
            }
            _ => {}
        }
    }
}
