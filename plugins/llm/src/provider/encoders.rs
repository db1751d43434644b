//! Keeps each conversation's encoding, so that a step encodes only what is new.

use dsh_events::{Failure, SessionId};
use dsh_projections::{Digest, Request};
use parking_lot::Mutex;

use crate::encode::Encoder;

/// Beyond this many conversations, the one that has been idle longest is encoded anew.
const MOST: usize = 64;

/// A session's own conversation, and one beside it such as a summary's.
const MOST_PER_SESSION: usize = 2;

/// The most recently used is last.
#[derive(Default)]
pub struct Encoders(Mutex<Vec<(SessionId, Digest, Encoder)>>);

impl Encoders {
    pub fn take(&self, session: &SessionId, request: &Request) -> Result<Encoder, Failure> {
        let mut kept = self.0.lock();
        let place = kept.iter().rposition(|(id, preamble, encoder)| {
            id == session && *preamble == request.preamble.digest() && encoder.leads_to(request)
        });
        place.map_or_else(|| Encoder::new(request), |place| Ok(kept.remove(place).2))
    }

    pub fn keep(&self, session: &SessionId, request: &Request, encoder: Encoder) {
        let mut kept = self.0.lock();
        let own: Vec<_> = (0..kept.len()).filter(|place| kept[*place].0 == *session).collect();
        if own.len() >= MOST_PER_SESSION {
            kept.remove(own[0]);
        } else if kept.len() >= MOST {
            kept.remove(0);
        }
        kept.push((session.clone(), request.preamble.digest(), encoder));
    }
}
