//! Shows what a call prints while it runs, without recording any of it.

use std::time::Duration;

use dsh_events::CallId;
use futures_util::Stream;
use tokio::sync::broadcast;

use crate::Session;

/// How often followers are shown what a running command has printed.
const OUTPUT_PERIOD: Duration = Duration::from_millis(100);

/// The end of what a running call has printed. It takes the place of the one before, and is not journaled.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveOutput {
    pub call_id: CallId,
    pub text: String,
}

impl Session {
    /// What this session's running commands print, from now on. A slow follower gets only the latest.
    pub fn follow_output(&self) -> impl Stream<Item = LiveOutput> + Send + use<> {
        let mut output = self.0.output.subscribe();
        async_stream::stream! {
            loop {
                match output.recv().await {
                    Ok(latest) => yield latest,
                    Err(broadcast::error::RecvError::Lagged(_)) => {}
                    Err(broadcast::error::RecvError::Closed) => break,
                }
            }
        }
    }

    /// Never ends: run it beside the call's work. `latest` is called only while someone follows,
    /// and its text must have had its secrets replaced. If the call is abandoned, its result has that text.
    pub async fn show_output(&self, call_id: &CallId, latest: impl Fn() -> String) {
        struct Kept<'a, F: Fn() -> String>(&'a Session, &'a CallId, &'a F);
        impl<F: Fn() -> String> Drop for Kept<'_, F> {
            fn drop(&mut self) {
                self.0.0.printed.lock().insert(self.1.clone(), (self.2)());
            }
        }
        let _kept = Kept(self, call_id, &latest);
        let (mut shown, mut shown_to) = (String::new(), 0);
        loop {
            tokio::time::sleep(OUTPUT_PERIOD).await;
            let followers = self.0.output.receiver_count();
            let text = if followers > 0 { latest() } else { String::new() };
            if !text.is_empty() && (text != shown || followers != shown_to) {
                self.0
                    .output
                    .send(LiveOutput { call_id: call_id.clone(), text: text.clone() })
                    .ok();
            }
            (shown, shown_to) = (text, followers);
        }
    }
}
