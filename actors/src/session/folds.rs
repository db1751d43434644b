//! A plugin's own fold over a session, kept up to date and checkpointed like those that ship.

use std::marker::PhantomData;

use dsh_projections::OwnFold;

use super::PAGE;
use crate::{Session, SessionError};

/// A fold that takes in each event as it is appended.
pub struct Folded<F>(Session, PhantomData<F>);

impl Session {
    /// The first call for a session starts from the fold's checkpoint, or else from the first event.
    pub async fn fold<F: OwnFold>(&self) -> Result<Folded<F>, SessionError> {
        let (mut fold, mut next) = match self.read(|state| state.own.stored::<F>()) {
            Some(stored) => stored,
            None => return Ok(Folded(self.clone(), PhantomData)),
        };
        loop {
            {
                let mut state = self.0.state.lock();
                if state.position.next_seq() == next {
                    state.own.attach(fold, next);
                    return Ok(Folded(self.clone(), PhantomData));
                }
            }
            for event in self.events(next..next + PAGE).await? {
                fold.apply(&event);
                next = event.seq + 1;
            }
        }
    }
}

impl<F: OwnFold> Folded<F> {
    /// `look` must not call back into the session.
    pub fn read<T>(&self, look: impl FnOnce(&F) -> T) -> T {
        self.0.read(|state| match state.own.attached() {
            Some(fold) => look(fold),
            None => look(&F::default()),
        })
    }
}
