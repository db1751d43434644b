//! What the harness and its helper processes say to each other, and the socket that carries it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::PathBuf;

use dsh_actors::seams::{PathRule, View};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The limits that a spawner puts on itself, and so on every command that it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    /// Parents come before their children.
    pub rules: Vec<PathRule>,
    pub view: Option<View>,
    pub network: bool,
    /// Whether to try namespaces at all.
    pub namespaces: bool,
    pub landlock_abi: i32,
}

/// What a spawner really enforces on this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enforcement {
    pub landlock_abi: i32,
    /// Why there are no namespaces, if there are none.
    pub namespaces: Result<(), String>,
    pub sockets: Sockets,
}

/// How commands are kept from sockets that are not their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sockets {
    /// Landlock and the network namespace do it all.
    Kernel,
    /// The warden decides each `connect`.
    Brokered,
    /// The kinds of socket that nothing else can confine cannot be opened.
    Refused,
}

/// The warden's answer to its first message, which is an `Option<Confinement>`.
pub type Ready = Result<Option<Enforcement>, String>;

/// The warden's answer to [`ToWarden::Review`]: a sentence for each thing that it set aside.
pub type Reviewed = Result<Vec<String>, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWarden {
    /// Start a keeper that serves the attached socket.
    Keeper,
    /// Whether any command is alive. What appears while none is, is the user's own work.
    Busy(bool),
    /// A guarded path appeared or was replaced.
    Review,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToKeeper {
    Launch(Launch),
    /// For the command's group or, on a terminal, the group in the foreground.
    Signal(i32),
    KillTree,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the variables that the spawner was started with.
    pub env: Vec<(String, String)>,
    pub streams: Streams,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Streams {
    /// Answered with stdout and stderr.
    Output,
    /// Answered with stdout, stderr and stdin.
    Piped,
    /// Answered with the terminal's master side.
    Terminal { rows: u16, columns: u16 },
}

/// A keeper's answer to [`ToKeeper::Launch`].
pub type Launched = Result<(), String>;

/// Sent when the command exits, and again when its last descendant does if that is later.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ended {
    /// As `waitpid` gave it.
    pub status: i32,
    pub descendants: bool,
}

const MOST_DESCRIPTORS: usize = 3;

/// One end of a socket that keeps message boundaries and carries descriptors.
#[derive(Debug)]
pub struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (a, b) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // A message must fit in the buffer. The kernel grants what it can, usually 416 KiB.
        net::sockopt::set_socket_send_buffer_size(&a, 1 << 20)?;
        Ok((Self(a), Self(b)))
    }

    pub fn send(&self, message: &impl Serialize, attached: &[BorrowedFd]) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !attached.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(attached));
        }
        let data = [IoSlice::new(&bytes)];
        retry_on_intr(|| net::sendmsg(self, &data, &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// The next message. A closed peer is `UnexpectedEof`.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let peek = RecvFlags::PEEK | RecvFlags::TRUNC;
        let (_, length) = retry_on_intr(|| net::recv(self, &mut [0_u8; 0], peek))?;
        if length == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; length];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut data = [IoSliceMut::new(&mut bytes)];
        retry_on_intr(|| net::recvmsg(self, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        let mut attached = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                attached.extend(descriptors);
            }
        }
        Ok((serde_json::from_slice(&bytes)?, attached))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
