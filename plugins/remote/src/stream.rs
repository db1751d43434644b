//! A pipe across the link. Its writer waits for its reader, so a flood takes flat memory.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{Semaphore, mpsc, oneshot},
};

use crate::{
    connection::Connection,
    wire::{Frame, READ_BYTES},
};

/// How much may be on its way. It is also the most that a Linux pipe can be made to hold.
pub const WINDOW: usize = 1 << 20;

pub enum Piece {
    Bytes(Bytes),
    /// The mark is dropped once all before it has been passed on.
    Mark(oneshot::Sender<()>),
    End,
}

/// The receiving end. Dropped before the stream's end, it tells the writer so.
pub struct Inflow {
    connection: Arc<Connection>,
    stream: u64,
    pieces: mpsc::UnboundedReceiver<Piece>,
    pub backlog: Backlog,
}

#[derive(Clone)]
pub struct Backlog(mpsc::UnboundedSender<Piece>);

impl Backlog {
    /// Resolves when what has arrived by now has been passed on, or never will be.
    pub async fn cleared(&self) {
        let (mark, passed) = oneshot::channel();
        self.0.send(Piece::Mark(mark)).ok();
        passed.await.ok();
    }
}

impl Inflow {
    pub fn open(connection: &Arc<Connection>, stream: u64) -> Self {
        let (sender, pieces) = mpsc::unbounded_channel();
        let mut open = connection.open.lock();
        if open.closed.is_none() {
            open.inflows.insert(stream, sender.clone());
        } else {
            sender.send(Piece::End).ok();
        }
        Self { connection: connection.clone(), stream, pieces, backlog: Backlog(sender) }
    }

    pub async fn pour(mut self, mut into: impl AsyncWrite + Unpin) {
        loop {
            match self.pieces.recv().await {
                Some(Piece::Bytes(bytes)) => {
                    if into.write_all(&bytes).await.is_err() {
                        return;
                    }
                    let (stream, bytes) = (self.stream, bytes.len() as u32);
                    self.connection.send(Frame::Room { stream, bytes });
                }
                Some(Piece::Mark(mark)) => drop(mark),
                Some(Piece::End) | None => return,
            }
        }
    }
}

impl Drop for Inflow {
    fn drop(&mut self) {
        if self.connection.open.lock().inflows.remove(&self.stream).is_some() {
            self.connection.send(Frame::Unread { stream: self.stream });
        }
    }
}

/// The sending end. Dropping it ends the stream.
pub struct Outflow {
    connection: Arc<Connection>,
    stream: u64,
    pub room: Arc<Semaphore>,
}

impl Outflow {
    pub fn open(connection: &Arc<Connection>, stream: u64) -> Self {
        let (room, mut open) = (Arc::new(Semaphore::new(WINDOW)), connection.open.lock());
        if open.closed.is_none() {
            open.outflows.insert(stream, room.clone());
        } else {
            room.close();
        }
        Self { connection: connection.clone(), stream, room }
    }

    pub async fn drain(self, mut from: impl AsyncRead + Unpin) {
        let mut buffer = BytesMut::with_capacity(READ_BYTES);
        while let Ok(count @ 1..) = from.read_buf(&mut buffer).await {
            let Ok(room) = self.room.acquire_many(count as u32).await else { return };
            room.forget();
            let bytes = Bytes::copy_from_slice(&buffer).into();
            self.connection.send(Frame::Data { stream: self.stream, bytes });
            buffer.clear();
        }
    }
}

impl Drop for Outflow {
    fn drop(&mut self) {
        self.connection.open.lock().outflows.remove(&self.stream);
        self.connection.send(Frame::End { stream: self.stream });
    }
}
