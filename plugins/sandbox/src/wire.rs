//! What the harness and its helper processes say to each other, and the socket that carries it.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::PathBuf;

use dsh_actors::seams::{Host, PathRule, View};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The limits that a spawner puts on itself, and so on every command that it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub workspace: PathBuf,
    /// Parents come before their children.
    pub rules: Vec<PathRule>,
    pub view: Option<View>,
    pub home: Option<Home>,
    /// Git's config files that commands see as links to drafts.
    pub drafts: Vec<PathBuf>,
    pub network: bool,
    /// Names that the user has given addresses.
    pub addresses: BTreeMap<String, String>,
    /// Whether to try namespaces at all.
    pub namespaces: bool,
    pub landlock_abi: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Home {
    pub path: PathBuf,
    /// The error says why the home is to have no layer.
    pub layer: Result<Layer, String>,
    /// Serves as the home if there is no layer.
    pub stand_in: PathBuf,
    pub settings: Vec<Setting>,
    /// The folders of the user's `PATH`.
    pub programs: Vec<PathBuf>,
}

/// The folders of an overlay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// A hidden file, of which commands get a part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    /// The file's path, relative to the home.
    pub name: PathBuf,
    /// The file's whole path, with links resolved.
    pub path: PathBuf,
    pub text: String,
}

/// What a spawner really enforces on this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enforcement {
    pub landlock_abi: i32,
    /// Why there are no namespaces, if there are none.
    pub namespaces: Result<(), String>,
    /// Why the home has no layer, if it has none.
    pub home_layer: Result<(), String>,
    pub sockets: Sockets,
    /// Why the warden cannot be asked about connections, if it cannot.
    pub broker: Result<(), NoBroker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoBroker {
    /// It may not borrow the commands' descriptors.
    Forbidden,
    /// Something else already answers for the system calls of dsh, and there can be only one.
    Taken,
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
/// Its [slots](fill) are the home's overlay, the folder of the drafts, and the socket for [`ToGate`].
pub type Ready = Result<(Option<Enforcement>, [bool; 3]), String>;

/// Prepares descriptors of which some may be missing. It returns which are there, and those to
/// attach.
pub fn present<const N: usize>(slots: &[Option<OwnedFd>; N]) -> ([bool; N], Vec<BorrowedFd<'_>>) {
    (slots.each_ref().map(Option::is_some), slots.iter().flatten().map(AsFd::as_fd).collect())
}

/// The reverse of [`present`].
pub fn fill<const N: usize>(present: [bool; N], attached: Vec<OwnedFd>) -> [Option<OwnedFd>; N] {
    let mut attached = attached.into_iter();
    present.map(|is_there| is_there.then(|| attached.next()).flatten())
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToGate {
    /// Answered with a `bool` on the attached socket. `session` is only what the command claims.
    Reach { host: Host, session: Option<String> },
    /// A sentence for the user and the model.
    Tell(String),
}

/// The warden's answer to [`ToWarden::Review`]: a sentence for each thing that it set aside.
pub type Reviewed = Result<Vec<String>, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWarden {
    /// Start a keeper that serves the attached socket.
    Keeper,
    /// A guarded path appeared or was replaced.
    Review,
}

/// Whether any command is alive. What appears while none is, is the user's own work.
///
/// The harness sets it twice for each command, and the warden seldom needs it. So it is a counter in
/// the kernel, which wakes nobody as a message would.
pub struct Busy(pub OwnedFd);

impl Busy {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn set(&self, is_busy: bool) -> io::Result<()> {
        let outcome = match is_busy {
            true => rustix::io::write(&self.0, &1_u64.to_ne_bytes()),
            false => rustix::io::read(&self.0, &mut [0_u8; 8]),
        };
        // There is nothing to read if it was clear already.
        Ok(outcome
            .map(drop)
            .or_else(|error| if error == Errno::AGAIN { Ok(()) } else { Err(error) })?)
    }

    pub fn get(&self) -> io::Result<bool> {
        let mut counter = [PollFd::new(&self.0, PollFlags::IN)];
        Ok(retry_on_intr(|| poll(&mut counter, Some(&Timespec::default())))? > 0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToKeeper {
    Launch(Launch),
    /// The signal goes to the command's group or, on a terminal, to the group in the foreground.
    Signal(i32),
    KillAll,
    /// Answered on the attached socket, with the TCP ports that the command's tree listens on.
    Ports,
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
    /// The status as `waitpid` gave it.
    pub status: i32,
    pub descendants: bool,
}

const MOST_DESCRIPTORS: usize = 4;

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
        self.send_bytes(&serde_json::to_vec(message)?, attached)
    }

    pub fn send_bytes(&self, bytes: &[u8], attached: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !attached.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(attached));
        }
        let data = [IoSlice::new(bytes)];
        retry_on_intr(|| net::sendmsg(self, &data, &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// The next message. A closed peer is `UnexpectedEof`.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (bytes, attached) = self.receive_bytes()?;
        Ok((serde_json::from_slice(&bytes)?, attached))
    }

    pub fn receive_bytes(&self) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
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
        Ok((bytes, attached))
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
