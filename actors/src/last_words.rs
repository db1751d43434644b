//! The end of what a program has logged, kept to explain its failure.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::seams::Secrets;

/// Far more is kept than is ever quoted, so that a secret is still whole when it is replaced.
const KEPT_BYTES: usize = 32 << 10;

/// Clones refer to the same log.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    pub fn add(&self, bytes: &[u8]) {
        let mut log = self.0.lock();
        log.extend(bytes);
        if log.len() > 2 * KEPT_BYTES {
            *log = log[log.len() - KEPT_BYTES..].to_vec();
        }
    }

    /// Reads to the end. A program whose stderr is not read blocks once the pipe is full.
    pub async fn keep(self, mut stderr: impl AsyncRead + Unpin) {
        let mut piece = vec![0; 8 << 10];
        while let Ok(count @ 1..) = stderr.read(&mut piece).await {
            self.add(&piece[..count]);
        }
    }

    /// The end of the log, in at most `bytes` bytes, with its secrets replaced.
    pub fn quote(&self, bytes: usize, secrets: &Secrets) -> String {
        let text = secrets.redact(String::from_utf8_lossy(&self.0.lock()).trim_end().into());
        text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].trim_start().into()
    }
}
