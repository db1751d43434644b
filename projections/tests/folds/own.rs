//! A plugin's fold, through checkpoints. These tests act between events, so they are not tables.

use dsh_events::{Event, Seq, SessionEvent};
use dsh_projections::{OwnFold, Projection};
use serde::{Deserialize, Serialize};

use crate::script::Session;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Turns<const VERSION: u8>(u32);

impl<const VERSION: u8> Projection for Turns<VERSION> {
    fn apply(&mut self, event: &SessionEvent) {
        self.0 += u32::from(matches!(event.event, Event::TurnStart(_)));
    }
}

impl OwnFold for Turns<1> {
    const NAME: &str = "turns/1";
}

impl OwnFold for Turns<2> {
    const NAME: &str = "turns/2";
}

/// A session of three events, just read from a checkpoint that holds `Turns<1>`.
fn restored() -> Session {
    let mut session = Session::new();
    session.state.own.attach(Turns::<1>(0), Seq::new(1));
    session.play("turn; end aborted");
    session.state = session.checkpoint();
    session
}

#[test]
fn a_fold_goes_on_from_its_checkpoint() {
    let mut session = restored();
    let (fold, next) = session.state.own.stored::<Turns<1>>().unwrap();
    assert_eq!((&fold, next), (&Turns(1), Seq::new(3)));
    session.state.own.attach(fold, next);
    session.play("turn");
    assert_eq!(session.state.own.attached(), Some(&Turns::<1>(2)));
    assert_eq!(session.state.own.stored::<Turns<1>>(), None);
}

#[test]
fn a_fold_whose_plugin_is_away_stands_still_and_is_saved_again() {
    let mut session = restored();
    session.play("turn");
    assert_eq!(session.state.own.attached::<Turns<1>>(), None);
    assert_eq!(session.checkpoint().own.stored(), Some((Turns::<1>(1), Seq::new(3))));
}

#[test]
fn a_fold_with_a_new_name_starts_from_the_first_event() {
    assert_eq!(restored().state.own.stored(), Some((Turns::<2>(0), Seq::FIRST)));
}
