//! The list of sessions, kept fresh for as long as a tab is open. Other processes change it too,
//! and tell nobody, so it is polled.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dsh_projections::Listing;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use crate::app::App;

const PERIOD: Duration = Duration::from_millis(500);
/// After a change of the server's own, this wait lets the journal's writer store the summary.
const SOONEST: Duration = Duration::from_millis(60);
/// In a large home, a rest is at least this many times as long as the listing took.
const REST_FACTOR: u32 = 10;

/// It is `None` until the list has been read.
pub type Sessions = Option<Arc<Vec<Listing>>>;

#[derive(Default)]
pub struct Roster {
    sessions: watch::Sender<Sessions>,
    wanted: Notify,
}

impl Roster {
    pub fn subscribe(&self) -> watch::Receiver<Sessions> {
        let mut sessions = self.sessions.subscribe();
        sessions.mark_changed();
        self.wanted.notify_one();
        sessions
    }
}

pub async fn keep(app: Arc<App>) {
    let Roster { sessions, wanted } = &app.roster;
    let (mut holds, mut asks) = (app.holds.held.subscribe(), app.asks.0.subscribe());
    let mut told = String::new();
    loop {
        while sessions.is_closed() {
            sessions.send_replace(None);
            app.timelines.clear();
            app.charts.clear();
            wanted.notified().await;
        }
        let began = Instant::now();
        match app.library.list(None).await {
            Ok(now) if sessions.borrow().as_deref() == Some(&now) => {}
            Ok(now) => drop(sessions.send_replace(Some(now.into()))),
            Err(error) if told == error.to_string() => {}
            Err(error) => {
                told = error.to_string();
                app.kernel.warn(format!("cannot list the sessions: {error:#}"));
            }
        }
        let took = began.elapsed().min(PERIOD);
        tokio::select! {
            () = sleep(PERIOD.max(took * REST_FACTOR)) => {}
            _ = holds.changed() => sleep(SOONEST.max(took)).await,
            _ = asks.changed() => sleep(SOONEST.max(took)).await,
        }
    }
}
