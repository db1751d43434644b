//! The harness's end of a socket to a helper, which never blocks the actors' thread.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::wire::Channel;

pub struct Link(AsyncFd<Channel>);

impl Link {
    /// Also returns the helper's end.
    pub fn open() -> io::Result<(Self, Channel)> {
        let (ours, theirs) = Channel::pair()?;
        Ok((Self::new(ours)?, theirs))
    }

    pub fn new(ours: Channel) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&ours, true)?;
        // With an interest in writing, the harness would be woken each time the helper read a message.
        // SAFETY: the channel owns its descriptor, and nothing here replaces it.
        Ok(Self(unsafe { AsyncFd::register_with_interest(ours, Interest::READABLE) }?))
    }

    pub async fn send(
        &self,
        message: &(impl Serialize + Sync),
        attached: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        self.send_bytes(&bytes, attached).await
    }

    /// This stands apart from `send`, so that the waiting is not compiled for each type of message.
    async fn send_bytes(&self, bytes: &[u8], attached: &[BorrowedFd<'_>]) -> io::Result<()> {
        let send = |channel: &Channel| channel.send_bytes(bytes, attached);
        match send(self.0.get_ref()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let full = Channel(self.0.get_ref().0.try_clone()?);
                // SAFETY: as in `new`.
                unsafe { AsyncFd::register(full) }?.async_io(Interest::WRITABLE, send).await
            }
            sent => sent,
        }
    }

    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (bytes, attached) = self.0.async_io(Interest::READABLE, Channel::receive_bytes).await?;
        Ok((serde_json::from_slice(&bytes)?, attached))
    }

    /// Whether the helper has closed its end.
    pub fn is_closed(&self) -> bool {
        let peeked = rustix::net::recv(&self.0, &mut [0_u8; 1], rustix::net::RecvFlags::PEEK);
        !matches!(peeked, Ok((1, _)) | Err(rustix::io::Errno::AGAIN))
    }

    /// The helper then does what it would if the harness had died.
    pub fn close(&self) {
        // It fails only if the helper has gone.
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_message_waits_for_room_in_the_socket() {
        let (link, helper) = Link::open().unwrap();
        let mut sent = 0;
        while let Some(outcome) = link.send(&sent, &[]).now_or_never() {
            outcome.unwrap();
            sent += 1;
        }
        let mut last = std::pin::pin!(link.send(&sent, &[]));
        assert!(last.as_mut().now_or_never().is_none());
        let read = || helper.receive::<u32>().unwrap().0;
        assert!((0..sent).all(|number| read() == number));
        last.await.unwrap();
        assert_eq!(read(), sent);
    }
}
