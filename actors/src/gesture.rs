//! What passes between a plugin and whichever interface shows a session. None of it is journaled.

use dsh_events::SessionId;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{BoxFuture, Registered, Scope, Session};

/// Plugins are asked to complete a word that starts with one of these.
pub const PROPOSAL_SIGNS: [char; 6] = ['#', '$', '%', '&', '+', ':'];

/// Something that the user is doing, to which plugins may react.
#[derive(Clone, Debug, Deserialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Gesture {
    /// A key was pressed while this panel had the focus. The last is always `escape`.
    Key {
        panel: String,
        key: String,
        draft: DraftText,
    },
    /// This word, with its sign, stands before the cursor.
    Complete {
        word: String,
    },
    Leave {
        how: Leaving,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Leaving {
    Quit,
    New,
    Switch,
    Fork,
    Rewind,
}

/// The message that the user is writing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct DraftText {
    pub text: String,
    /// How many characters stand before the cursor.
    pub cursor: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct WordCompletion {
    /// It takes the place of the word that is being completed.
    pub text: String,
    #[serde(default)]
    pub detail: String,
}

/// One plugin's answer to a gesture. An interface heeds only the fields that fit the gesture.
#[derive(Debug, Default, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields, default)]
pub struct Reaction {
    pub draft: Option<DraftText>,
    /// The panel gives the focus back.
    pub close: bool,
    pub proposals: Vec<WordCompletion>,
    /// The user is shown this before they leave, and may leave all the same.
    pub warning: Option<String>,
}

type Respond = dyn Fn(Session, Gesture) -> BoxFuture<'static, Option<Reaction>> + Send + Sync;

/// An extension point: it reacts to gestures, and gives `None` for those that are not its own.
pub struct Responder(pub Box<Respond>);

/// Something that a plugin asks of the interface.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Cue {
    /// Puts this text in front of whatever the user has typed.
    Draft {
        text: String,
    },
    Focus {
        panel: String,
    },
    NewSession {
        text: String,
    },
    /// Leaves the session once its agent is idle.
    Quit,
}

type Obey = dyn Fn(&SessionId, &Cue) + Send + Sync;

/// An extension point: an interface, which obeys the cues for a session that it shows.
pub struct Stage(pub Box<Obey>);

impl Scope {
    pub async fn react(&self, session: &Session, gesture: Gesture) -> Vec<Reaction> {
        let responders = self.registered::<Responder>();
        let each =
            responders.iter().map(|it| respond(it.clone(), session.clone(), gesture.clone()));
        join_all(each.collect::<Vec<_>>()).await.into_iter().flatten().collect()
    }

    pub fn cue(&self, session: &SessionId, cue: &Cue) {
        for stage in self.registered::<Stage>().iter() {
            stage.scope.call(|| (stage.0)(session, cue)).ok();
        }
    }
}

async fn respond(
    responder: Registered<Responder>,
    session: Session,
    gesture: Gesture,
) -> Option<Reaction> {
    responder.scope.run(async { (responder.0)(session, gesture).await }).await.ok()?
}
