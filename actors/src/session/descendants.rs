//! The events of every subagent, from when it is loaded until it has stopped.

use std::{collections::HashMap, future::ready, sync::Arc};

use dsh_events::{Seq, SessionEvent, SessionId};
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use crate::{
    Scope, Session,
    hooks::{SubagentStart, SubagentStop},
};

type Heard = (SessionId, Arc<SessionEvent>);

/// Follows the subagents of all the trees that this process holds, for as long as `scope` lives.
pub fn follow_subagents(scope: &Scope) -> impl Stream<Item = Heard> + use<> {
    let (started, mut children) = mpsc::unbounded_channel();
    let ends = Arc::new(Mutex::new(HashMap::<SessionId, watch::Sender<Seq>>::new()));
    let own = ends.clone();
    scope.on(SubagentStart, move |child| {
        let (end, ended) = watch::channel(Seq::MAX);
        own.lock().insert(child.id().clone(), end);
        started.send(follow(&child, ended)).ok();
        ready(Ok(()))
    });
    scope.on(SubagentStop, move |child| {
        ends.lock().remove(child.id()).map(|end| end.send_replace(child.next_seq()));
        ready(Ok(()))
    });
    stream::poll_fn(move |cx| children.poll_recv(cx)).flatten_unordered(None)
}

fn follow(child: &Session, mut end: watch::Receiver<Seq>) -> BoxStream<'static, Heard> {
    let (id, mut next) = (child.id().clone(), child.next_seq());
    let mut events = child.follow(next).boxed();
    Box::pin(async_stream::stream! {
        loop {
            let ended = async { end.wait_for(|end| *end <= next).await.is_ok() };
            let event = tokio::select! {
                true = ended => break,
                event = events.next() => event,
            };
            let Some(Ok(event)) = event else { break };
            next = event.seq + 1;
            yield (id.clone(), event);
        }
    })
}
