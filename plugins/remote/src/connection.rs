//! One life of the link, the same at both ends: calls that await answers, and streams of bytes.
//!
//! All frames go in one queue, so they arrive in the order in which they were sent.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use dsh_actors::{
    remote::{Content, Service, decode, encode},
    tool::ToolError,
};
use dsh_events::ToolCode;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::{
    stream::Piece,
    wire::{Frame, Inlet, Outlet},
};

pub struct Connection {
    queue: mpsc::UnboundedSender<Frame>,
    next_id: AtomicU64,
    pub open: Mutex<Open>,
}

#[derive(Default)]
pub struct Open {
    calls: HashMap<u64, oneshot::Sender<Result<Bytes, ToolError>>>,
    pub inflows: HashMap<u64, mpsc::UnboundedSender<Piece>>,
    /// How many more bytes each may send.
    pub outflows: HashMap<u64, Arc<Semaphore>>,
    /// Why the link has closed. Once this is set, nothing is added to the other fields.
    pub closed: Option<String>,
}

pub type Queue = mpsc::UnboundedReceiver<Frame>;

impl Connection {
    pub fn new() -> (Arc<Self>, Queue) {
        let (queue, queued) = mpsc::unbounded_channel();
        (Arc::new(Self { queue, next_id: AtomicU64::new(0), open: Mutex::default() }), queued)
    }

    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// A frame for a link that has dropped is lost with it.
    pub fn send(&self, frame: Frame) {
        self.queue.send(frame).ok();
    }

    pub fn answer(&self, id: u64, answer: Result<Bytes, ToolError>) {
        self.send(Frame::Answer { id, answer: answer.map(Content).map_err(Into::into) });
    }

    /// Resolves to the answer with this id.
    pub fn expect(
        self: &Arc<Self>,
        id: u64,
    ) -> impl Future<Output = Result<Bytes, ToolError>> + Send + use<> {
        let ((answer, answered), connection) = (oneshot::channel(), self.clone());
        let mut open = self.open.lock();
        if open.closed.is_none() {
            open.calls.insert(id, answer);
        }
        async move {
            answered.await.unwrap_or_else(|_| {
                let why = connection.open.lock().closed.clone().unwrap_or_default();
                let message = format!(
                    "the outcome is unknown, because the link to the workspace's machine dropped: \
                     {why}. It may have had all, some or none of its effect: check before you repeat it."
                );
                Err(ToolError::new(ToolCode::TOOL_OUTCOME_UNKNOWN, message))
            })
        }
    }

    /// The request is queued now, and not when the future is first polled.
    pub fn call(
        self: &Arc<Self>,
        service: &str,
        request: Bytes,
    ) -> impl Future<Output = Result<Bytes, ToolError>> + Send + use<> {
        let id = self.new_id();
        let answer = self.expect(id);
        self.send(Frame::Call { id, service: service.into(), request: request.into() });
        answer
    }

    /// Asks about something that only this connection's worker knows of. The request is queued now,
    /// as in [`Self::call`].
    pub fn ask<S: Service>(
        self: &Arc<Self>,
        request: &S,
    ) -> impl Future<Output = Result<S::Answer, ToolError>> + Send + use<S> {
        let answer = encode(request).map(|request| self.call(S::NAME, request));
        async { decode(&answer?.await?) }
    }

    /// Moves frames both ways until the link fails. Dropping it closes the link.
    pub async fn carry(
        &self,
        mut queued: Queue,
        (mut inlet, mut outlet): (Inlet, Outlet),
        mut on_call: impl FnMut(u64, &str, &[u8]),
    ) -> io::Error {
        let pause = inlet.patience / 4;
        let sending = async {
            loop {
                let next = tokio::time::timeout(pause, queued.recv()).await;
                outlet.write(&next.ok().flatten().unwrap_or(Frame::Heartbeat)).await?;
                if queued.is_empty() {
                    outlet.flush().await?;
                }
            }
        };
        let receiving = async {
            loop {
                match inlet.read().await? {
                    Frame::Call { id, service, request } => on_call(id, &service, &request.0),
                    frame => self.deliver(frame),
                }
            }
        };
        let Err(error): io::Result<std::convert::Infallible> = tokio::select! {
            biased;
            ended = receiving => ended,
            ended = sending => ended,
        };
        error
    }

    /// Whoever a frame was for may have gone.
    fn deliver(&self, frame: Frame) {
        let mut open = self.open.lock();
        match frame {
            Frame::Heartbeat | Frame::Call { .. } => {}
            Frame::Answer { id, answer } => {
                let answer = answer.map(Bytes::from).map_err(ToolError::from);
                open.calls.remove(&id).map(|call| call.send(answer));
            }
            Frame::Data { stream, bytes } => {
                open.inflows.get(&stream).map(|inflow| inflow.send(Piece::Bytes(bytes.0)));
            }
            Frame::End { stream } => {
                open.inflows.remove(&stream).map(|inflow| inflow.send(Piece::End));
            }
            Frame::Room { stream, bytes } => {
                open.outflows.get(&stream).inspect(|room| room.add_permits(bytes as usize));
            }
            Frame::Unread { stream } => {
                open.outflows.remove(&stream).inspect(|room| room.close());
            }
        }
    }

    /// Fails every open call, and ends every stream.
    pub fn close(&self, why: String) {
        let closed = Open { closed: Some(why), ..Open::default() };
        let was = std::mem::replace(&mut *self.open.lock(), closed);
        was.inflows.values().for_each(|inflow| drop(inflow.send(Piece::End)));
        was.outflows.values().for_each(|room| room.close());
    }
}
