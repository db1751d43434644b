//! What passes over the link: a line of greeting from the worker, then frames both ways.

use std::{io, time::Duration};

use bytes::{Buf, BytesMut};
use dsh_actors::{
    remote::{Content, decode, encode},
    tool::ToolError,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};

/// Messages do not describe themselves, so both ends must be alike. Raise the number after the
/// slash whenever a frame or a service changes within one version.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");
/// The greeting starts with a NUL, which no login banner has.
const GREETING: &str = "\0dsh worker ";
const LONGEST_BANNER: usize = 64 << 10;
const MARK: [u8; 4] = *b"\0dsh";
const LARGEST_FRAME: usize = 1 << 30;
pub const READ_BYTES: usize = 64 << 10;

/// The harness's first frame. The worker answers with its [`dsh_actors::Launch`].
#[derive(Serialize, Deserialize)]
pub struct Hello {
    /// After this long without a byte, either end gives the link up.
    pub patience: Duration,
}

/// The harness chooses every id.
#[derive(Serialize, Deserialize)]
pub enum Frame {
    Heartbeat,
    Call {
        id: u64,
        service: String,
        request: Content,
    },
    Answer {
        id: u64,
        answer: Result<Content, Fault>,
    },
    Data {
        stream: u64,
        bytes: Content,
    },
    End {
        stream: u64,
    },
    /// The receiver has passed on this much, and has room for as much again.
    Room {
        stream: u64,
        bytes: u32,
    },
    /// Nobody reads the stream any more.
    Unread {
        stream: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Fault {
    code: String,
    message: String,
}

impl From<ToolError> for Fault {
    fn from(ToolError { code, message }: ToolError) -> Self {
        Self { code: code.to_string(), message }
    }
}

impl From<Fault> for ToolError {
    fn from(Fault { code, message }: Fault) -> Self {
        Self::new(code[..code.floor_char_boundary(64)].to_owned(), message)
    }
}

pub struct Outlet(BufWriter<Box<dyn AsyncWrite + Send + Unpin>>);

impl Outlet {
    pub fn new(output: Box<dyn AsyncWrite + Send + Unpin>) -> Self {
        Self(BufWriter::with_capacity(READ_BYTES, output))
    }

    pub async fn greet(&mut self) -> io::Result<()> {
        self.0.write_all(format!("{GREETING}{VERSION}\n").as_bytes()).await?;
        self.flush().await
    }

    pub async fn write(&mut self, frame: &(impl Serialize + Sync)) -> io::Result<()> {
        let body = encode(frame).map_err(io::Error::other)?;
        self.0.write_all(&MARK).await?;
        self.0.write_u32_le(body.len().try_into().unwrap_or(u32::MAX)).await?;
        self.0.write_all(&body).await
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.0.flush().await
    }
}

pub struct Inlet {
    input: Box<dyn AsyncRead + Send + Unpin>,
    unread: BytesMut,
    pub patience: Duration,
}

impl Inlet {
    pub fn new(input: Box<dyn AsyncRead + Send + Unpin>, patience: Duration) -> Self {
        Self { input, unread: BytesMut::new(), patience }
    }

    /// The worker's version. Whatever a login printed before it is passed over.
    pub async fn greeting(&mut self) -> io::Result<String> {
        loop {
            let start = memchr::memmem::find(&self.unread, GREETING.as_bytes());
            if let Some(start) = start.map(|start| start + GREETING.len())
                && let Some(length) = memchr::memchr(b'\n', &self.unread[start..])
            {
                let line = self.unread.split_to(start + length + 1);
                return Ok(String::from_utf8_lossy(&line[start..]).trim().into());
            }
            if self.unread.len() > LONGEST_BANNER {
                return Err(io::Error::other("it prints much, and no greeting of a dsh worker"));
            }
            self.fill().await?;
        }
    }

    /// What has come and is no greeting.
    pub fn printed(&self) -> &[u8] {
        &self.unread
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            if let Some((mark, rest)) = self.unread.split_first_chunk::<4>()
                && let Some((length, rest)) = rest.split_first_chunk()
            {
                let length = u32::from_le_bytes(*length) as usize;
                if *mark != MARK {
                    let why = "something other than the worker wrote to its stdout";
                    return Err(io::Error::other(why));
                } else if length > LARGEST_FRAME {
                    return Err(io::Error::other("a message is over 1 GiB"));
                } else if let Some(body) = rest.get(..length) {
                    let frame = decode(body).map_err(io::Error::other);
                    self.unread.advance(8 + length);
                    return frame;
                }
            }
            self.fill().await?;
        }
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.unread.reserve(READ_BYTES);
        match tokio::time::timeout(self.patience, self.input.read_buf(&mut self.unread)).await {
            Ok(Ok(0)) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(read) => read.map(drop),
            Err(_) => Err(io::Error::other(format!("it was silent for {:?}", self.patience))),
        }
    }
}
