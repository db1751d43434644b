//! A line to the process that holds a tree: JSON-RPC on a Unix socket, a frame to a line of text.

use std::{
    fs::File,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use dsh_events::SessionId;
use futures_util::Stream;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::mpsc,
};

use super::board::Notices;
use crate::{
    LiveOutput,
    rpc::{self, Frame, Pending},
    seams::{OpenConsultation, Order, Receipt},
    stdio::MOST_FRAME_BYTES,
};

/// This folder of the dsh home has, for each tree that can be reached, a link to its holder's socket.
pub const FOLDER: &str = "run";
const CALL: &str = "session/call";
pub const NEWS: &str = "session/news";

#[derive(Serialize, Deserialize)]
pub enum Call {
    Order(Box<Order>),
    Requests,
    /// Asks for [`News`], and offers to answer requests.
    Attach,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    Notices(Notices),
    Output(LiveOutput),
}

/// A socket's address holds only 108 bytes, so it is named through its folder's descriptor.
pub fn address(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

/// The frames that come in. Those in `outgoing` go out for as long as it is polled.
pub fn converse(
    stream: UnixStream,
    mut outgoing: mpsc::UnboundedReceiver<String>,
) -> impl Stream<Item = Frame> + Send {
    let (reading, mut writing) = stream.into_split();
    async_stream::stream! {
        let mut reading = BufReader::new(reading);
        let mut sending = std::pin::pin!(async {
            while let Some(frame) = outgoing.recv().await {
                // The other end's last words are still to be read.
                writing.write_all((frame + "\n").as_bytes()).await.ok();
            }
        });
        loop {
            let (mut line, mut bounded) = (Vec::new(), (&mut reading).take(MOST_FRAME_BYTES as u64));
            tokio::select! {
                () = &mut sending => break,
                _ = bounded.read_until(b'\n', &mut line) => {}
            }
            let Ok(frame) = serde_json::from_slice::<Value>(&line) else { break };
            yield frame.into();
        }
    }
}

/// A connection to the holder of a tree. Dropping it hangs up.
pub struct Line {
    root: SessionId,
    outgoing: mpsc::UnboundedSender<String>,
    pending: Pending,
    task: tokio::task::JoinHandle<()>,
}

impl Line {
    /// `None` unless a process holds the tree and listens. The news end when that lets go of it.
    pub(in crate::session) async fn with_news(
        home: &Path,
        id: &SessionId,
    ) -> Option<(Self, mpsc::UnboundedReceiver<News>)> {
        let (root, folder) = (id.split().0, File::open(home.join(FOLDER)).ok()?);
        let name = Path::new(root.as_str()).file_name()?.to_str()?;
        let stream = UnixStream::connect(address(&folder, name)).await;
        let ((outgoing, queued), (heard, news)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (frames, pending) = (converse(stream.ok()?, queued), Pending::default());
        let own = pending.clone();
        let task = tokio::spawn(async move {
            let mut frames = std::pin::pin!(frames);
            while let Some(frame) = futures_util::StreamExt::next(&mut frames).await {
                match frame {
                    Frame::Answer { id, answer } => own.resolve(&id, answer),
                    Frame::Call { params, .. } => drop(rpc::parse(params).map(|it| heard.send(it))),
                    Frame::Invalid { .. } => {}
                }
            }
            own.close();
        });
        Some((Self { root, outgoing, pending, task }, news))
    }

    /// `None` unless a process holds the session's tree and listens.
    pub async fn to(home: &Path, id: &SessionId) -> Option<Self> {
        Self::with_news(home, id).await.map(|(line, _)| line)
    }

    /// The order is sent by this call, whether or not the receipt is awaited.
    pub fn order(&self, order: Order) -> impl Future<Output = Result<Receipt>> + Send + use<> {
        self.call(Call::Order(order.into()))
    }

    /// What the tree waits for, oldest first.
    pub async fn requests(&self) -> Result<Vec<OpenConsultation>> {
        self.call(Call::Requests).await
    }

    pub(in crate::session) async fn attach(&self) -> Result<()> {
        self.call(Call::Attach).await
    }

    /// Whether either end has hung up.
    pub fn is_dead(&self) -> bool {
        self.pending.is_closed()
    }

    pub(in crate::session) fn hang_up(&self) {
        self.task.abort();
        self.pending.close();
    }

    fn call<T: DeserializeOwned>(
        &self,
        call: Call,
    ) -> impl Future<Output = Result<T>> + Send + use<T> {
        let ((id, answer), root) = (self.pending.open(), self.root.clone());
        self.outgoing.send(rpc::call(Some(id), CALL, (&root, call))).ok();
        async move {
            let gone = || format!("the process that held session {root} has let go of it");
            Ok(serde_json::from_value(answer.await.with_context(gone)??)?)
        }
    }
}
