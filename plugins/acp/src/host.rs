//! What all of a row's connections share: the sessions that editors have open.

use std::{collections::HashMap, future::ready, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    Context, Desk, Scope, Session, SessionOptions,
    hooks::{SessionClose, SubagentStart, SubagentStop},
    seams::Answerer,
};
use dsh_events::SessionId;
use parking_lot::Mutex;

use crate::{asking::AtTheEditor, thread::Thread};

pub struct Host {
    pub desk: Desk,
    pub scope: Scope,
    pub options: SessionOptions,
    /// The key is the root's id. A session is shown in one editor at a time.
    pub threads: Mutex<HashMap<SessionId, Arc<Thread>>>,
}

impl Host {
    pub fn start(cx: &Context, options: SessionOptions) -> Result<Arc<Self>> {
        let (desk, scope) = (Desk::new(cx)?, cx.scope.clone());
        let host = Arc::new(Self { desk, scope, options, threads: Mutex::default() });
        cx.register(Answerer(Box::new(AtTheEditor(host.clone()))));
        let own = host.clone();
        cx.on(SubagentStart, move |child| {
            own.thread_of(&child).inspect(|thread| thread.show_subagent(&child));
            ready(Ok(()))
        });
        let own = host.clone();
        cx.on(SubagentStop, move |child| {
            let thread = own.thread_of(&child);
            async move {
                if let Some(thread) = thread {
                    thread.hide(child.id()).await;
                }
                Ok(())
            }
        });
        // Another front end of this process may let go of it.
        let own = host.clone();
        cx.on(SessionClose, move |root| {
            let thread = own.threads.lock().remove(root.id());
            async move {
                if let Some(thread) = thread {
                    thread.hide_all().await;
                }
                Ok(())
            }
        });
        Ok(host)
    }

    /// The thread that shows the session, or its root.
    pub fn thread_of(&self, session: &Session) -> Option<Arc<Thread>> {
        self.threads.lock().get(&session.id().split().0).cloned()
    }

    /// Stops showing a session, and lets go of it unless another front end had it first.
    pub async fn close(&self, thread: &Thread) -> Result<()> {
        if thread.is_ours {
            thread.cancel();
            return self.desk.release(&thread.session).await;
        }
        self.threads.lock().remove(thread.session.id());
        thread.hide_all().await;
        Ok(())
    }
}
