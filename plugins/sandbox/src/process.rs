//! A started command as its caller holds it, and the task that follows it to its end.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::task::{Context, Poll};

use dsh_actors::BoxFuture;
use dsh_actors::seams::{Exit, Ports, Process, ProcessControl};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rustix::termios;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};
use tokio::time::{Duration, Instant, sleep_until};

use crate::enclosure::Enclosure;
use crate::guarded::Author;
use crate::link::Link;
use crate::wire::{Channel, Ended, Streams, ToKeeper};

/// A keeper that takes longer than this to end a tree has been stopped, or is stuck.
const KILL_DEADLINE: Duration = Duration::from_secs(10);

/// An order to the keeper, with the socket for its answer if it has one.
type Order = (ToKeeper, Option<Channel>);

#[derive(Clone, Copy, Default)]
struct Progress {
    exit: Option<Exit>,
    tree_gone: bool,
}

/// `attached` is what the keeper answered to a launch with `streams`.
pub fn open(streams: Streams, attached: Vec<OwnedFd>) -> io::Result<(Process, Follower)> {
    for end in &attached {
        rustix::io::ioctl_fionbio(end, true)?;
    }
    let mut attached = attached.into_iter();
    let output = attached.next().ok_or(io::ErrorKind::InvalidData)?;
    let (errors, mut input, mut terminal) = (attached.next(), attached.next(), None);
    if let Streams::Terminal { .. } = streams {
        (input, terminal) = (Some(output.try_clone()?), Some(output.try_clone()?));
    }
    let stdin = input.map(pipe::Sender::from_owned_fd_unchecked).transpose()?;
    let stderr = errors.map(pipe::Receiver::from_owned_fd_unchecked).transpose()?;
    let (orders, queued) = mpsc::unbounded_channel();
    let (causes, new_causes) = mpsc::unbounded_channel();
    let (reports, progress) = watch::channel(Progress::default());
    let process = Process {
        stdin: stdin.map(|pipe| Box::new(pipe) as _),
        stdout: Box::new(Output(pipe::Receiver::from_owned_fd_unchecked(output)?)),
        stderr: stderr.map(|pipe| Box::new(pipe) as _),
        control: Box::new(Control { orders, causes, progress, terminal, released: false }),
    };
    Ok((process, Follower { queued, new_causes, reports }))
}

pub struct Follower {
    queued: mpsc::UnboundedReceiver<Order>,
    new_causes: mpsc::UnboundedReceiver<BoxFuture<'static, ()>>,
    reports: watch::Sender<Progress>,
}

impl Follower {
    /// Passes orders to the keeper and its reports back, until the command's tree has ended.
    pub async fn follow(mut self, keeper: Link, enclosure: Arc<Enclosure>) {
        let (mut deadline, mut causes) = (None, FuturesUnordered::new());
        let last = loop {
            let (order, answer) = tokio::select! {
                Some(order) = self.queued.recv() => order,
                Some(cause) = self.new_causes.recv() => {
                    causes.push(cause);
                    continue;
                }
                Some(()) = causes.next() => (ToKeeper::KillAll, None),
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break None,
                report = keeper.receive::<Ended>() => match report {
                    Ok((ended, _)) if ended.descendants => {
                        enclosure.review(Author::Command).await;
                        self.reports.send_modify(|progress| progress.exit = Some(exit(ended)));
                        continue;
                    }
                    report => break report.ok().map(|(ended, _)| exit(ended)),
                },
            };
            if matches!(order, ToKeeper::KillAll) {
                deadline.get_or_insert(Instant::now() + KILL_DEADLINE);
            }
            // A keeper that has gone shows as such in its reports.
            keeper.send(&order, answer.as_ref().map(AsFd::as_fd).as_slice()).await.ok();
        };
        if last.is_none() {
            // Without their keeper, the command's processes can be ended only along with all.
            enclosure.end().await;
        }
        enclosure.leave(last.map(|_| keeper)).await;
        self.reports.send_modify(|progress| {
            *progress = Progress { exit: progress.exit.or(last), tree_gone: true };
        });
    }
}

fn exit(ended: Ended) -> Exit {
    let status = ExitStatus::from_raw(ended.status);
    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)).unwrap_or(Exit::Lost)
}

struct Control {
    orders: mpsc::UnboundedSender<Order>,
    causes: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
    progress: watch::Receiver<Progress>,
    terminal: Option<OwnedFd>,
    released: bool,
}

impl Control {
    /// An order for a tree that has ended needs no carrying out.
    fn order(&self, order: ToKeeper) {
        self.orders.send((order, None)).ok();
    }

    /// Resolves to the exit once `reached` holds, or there will be no more progress.
    fn until(&self, reached: fn(&Progress) -> bool) -> BoxFuture<'static, Exit> {
        let mut progress = self.progress.clone();
        async move { progress.wait_for(reached).await.ok().and_then(|it| it.exit) }
            .map(|exit| exit.unwrap_or(Exit::Lost))
            .boxed()
    }
}

impl ProcessControl for Control {
    fn wait(&self) -> BoxFuture<'static, Exit> {
        self.until(|progress| progress.exit.is_some())
    }

    fn signal(&self, signal: i32) {
        self.order(ToKeeper::Signal(signal));
    }

    fn is_foreground(&self) -> BoxFuture<'static, bool> {
        // The process leads its terminal's session, so the two numbers are then the same.
        let leads = |terminal| Ok(termios::tcgetpgrp(terminal)? == termios::tcgetsid(terminal)?);
        let answer: Option<rustix::io::Result<bool>> = self.terminal.as_ref().map(leads);
        std::future::ready(answer == Some(Ok(true))).boxed()
    }

    fn ports(&self) -> Ports {
        let orders = self.orders.clone();
        Box::new(move || {
            let asked = Link::open().map(|(ours, theirs)| {
                orders.send((ToKeeper::Ports, Some(theirs))).ok();
                ours
            });
            // If the tree has ended, the other end is dropped unanswered.
            let answer = async move { asked?.receive().await };
            answer.map(|it| it.map(|it| it.0).unwrap_or_default()).boxed()
        })
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.order(ToKeeper::KillAll);
        self.until(|progress| progress.tree_gone).map(drop).boxed()
    }

    fn kill_after(&self, cause: BoxFuture<'static, ()>) {
        self.causes.send(cause).ok();
    }

    fn release(mut self: Box<Self>) {
        self.released = true;
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if !self.released {
            self.order(ToKeeper::KillAll);
        }
    }
}

/// A terminal reports the end of its output as an error; this reports it as a pipe does.
struct Output(pipe::Receiver);

impl AsyncRead for Output {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.0).poll_read(context, buffer) {
            Poll::Ready(Err(error)) if error.raw_os_error() == Some(libc::EIO) => {
                Poll::Ready(Ok(()))
            }
            other => other,
        }
    }
}
