//! From the name that a client gives a session to the open session.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use dsh_actors::{Session, SessionOptions, id_for, seams::Stored};
use tokio::sync::OwnedMutexGuard;

use crate::Server;

/// What to do about a session that is not open.
#[derive(Clone, Copy, PartialEq)]
pub enum Otherwise {
    Fail,
    Load,
    LoadOrCreate,
}

impl Server {
    /// No other request gets the session until the guard is dropped.
    pub async fn session(
        self: &Arc<Self>,
        name: &str,
        otherwise: Otherwise,
    ) -> Result<(Session, OwnedMutexGuard<()>)> {
        let (setup, id) = (self.setup()?, id_for(name));
        ensure!(!name.is_empty(), "the sessionId is empty");
        let turnstile = self.turnstiles.lock().entry(id.clone()).or_default().clone();
        let turn = turnstile.lock_owned().await;
        if let Some(open) = self.reporter(&id) {
            ensure!(otherwise != Otherwise::Load, "session {name} is open already");
            return Ok((open.feed.session.clone(), turn));
        }
        ensure!(otherwise != Otherwise::Fail, "session {name} is not open; resume it first");
        // Given a folder, a stored session would move there.
        let options = SessionOptions { cwd: None, ..setup.options };
        let session = match self.desk.library().await?.read(id.clone()).await {
            Ok(_) => self.desk.open(id, &options).await?,
            Err(error) if otherwise == Otherwise::Load => {
                return Err(anyhow!(
                    "{error:#}. If the original made it, run \"dsh import\" first"
                ));
            }
            Err(_) => {
                self.desk.create(id, &SessionOptions { cwd: Some(setup.cwd), ..options }).await?
            }
        };
        self.report_on(&session, name.into());
        Ok((session, turn))
    }

    /// Opens any session for reading, even a subagent or one that another process holds.
    pub async fn stored(&self, name: &str) -> Result<Stored> {
        let (library, root) = (self.desk.library().await?, id_for(name));
        for id in [&root, &name.into()] {
            if let Some(open) = self.reporter(id) {
                open.feed.session.sync().await?;
            }
        }
        match library.read(root).await {
            Ok(stored) => Ok(stored),
            Err(error) => library.read(name.into()).await.map_err(|_| error),
        }
    }
}
