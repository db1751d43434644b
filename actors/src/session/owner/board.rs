//! What an owner shows to other processes: its tree's open requests.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use crate::{
    Scope,
    seams::{OpenConsultation, Posted, Response},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Notices {
    pub requests: Vec<OpenConsultation>,
    /// The holder is ending, and wants the work to go on.
    pub is_handed_over: bool,
}

#[derive(Default)]
pub struct Board {
    /// Each receiver is a front end that is attached.
    pub notices: watch::Sender<Notices>,
    askers: Mutex<HashMap<String, oneshot::Sender<Response>>>,
}

/// Takes the request down when it is answered, or its call is cancelled.
struct Pinned(Arc<Board>, String);

impl Drop for Pinned {
    fn drop(&mut self) {
        self.0.askers.lock().remove(&self.1);
        self.0.notices.send_modify(|notices| notices.requests.retain(|it| it.id != self.1));
    }
}

impl Board {
    /// The response is `None` if `owner` stops first.
    pub fn post(self: &Arc<Self>, request: OpenConsultation, owner: Scope) -> Posted {
        let ((asker, response), notices) = (oneshot::channel(), self.notices.clone());
        let pinned = Pinned(self.clone(), request.id.clone());
        self.askers.lock().insert(request.id.clone(), asker);
        self.notices.send_modify(|notices| notices.requests.push(request));
        let response = async move {
            let _pinned = pinned;
            owner.run(response).await.ok()?.ok()
        };
        Posted {
            response: response.boxed(),
            unattended: async move { notices.closed().await }.boxed(),
        }
    }

    /// A response that does not fit leaves the request open.
    pub fn answer(&self, id: &str, response: Response) -> Result<()> {
        let gone = "that request is no longer open: it was answered elsewhere, or taken back";
        let notices = self.notices.borrow();
        notices.requests.iter().find(|it| it.id == id).context(gone)?.request.check(&response)?;
        self.askers.lock().remove(id).and_then(|asker| asker.send(response).ok()).context(gone)
    }
}
