//! A copy of an answer's body, for the taps that want one.

use dsh_actors::{
    Registered, Scope,
    seams::{Exchange, RawAnswer, Wiretap},
};

const MOST_RECORDED_BYTES: usize = 4 << 20;

/// The taps are told when it is dropped, so they also hear an answer that failed or was cancelled.
pub struct Recording {
    taps: Vec<Registered<Wiretap>>,
    exchange: Exchange,
    bytes: Vec<u8>,
    cut: bool,
}

impl Recording {
    /// There is none unless a tap wants the answer.
    pub fn start(scope: &Scope, exchange: &Exchange) -> Option<Self> {
        let mut taps = scope.registered::<Wiretap>().to_vec();
        taps.retain(|tap| tap.wants_answer);
        (!taps.is_empty()).then(|| Self {
            taps,
            exchange: exchange.clone(),
            bytes: Vec::new(),
            cut: false,
        })
    }

    pub fn keep(&mut self, bytes: &[u8]) {
        let room = MOST_RECORDED_BYTES - self.bytes.len();
        self.cut |= bytes.len() > room;
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        for tap in &self.taps {
            let text = String::from_utf8_lossy(&self.bytes).into();
            let answer = Some(RawAnswer { text, cut: self.cut });
            tap.scope.spawn((tap.hear)(Exchange { answer, ..self.exchange.clone() }));
        }
    }
}
