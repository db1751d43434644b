//! The other machine, when a row has put the workspace on one.
//!
//! Tools need none of this: `fs` and `subprocess` lead there already. It is for the providers that
//! keep their sessions here and do part of their work where the files are.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use bincode::config::standard;
use bytes::Bytes;
use dsh_events::{Machine, ToolCode};
use dsh_projections::Settings;
use futures_util::FutureExt;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use tokio::runtime::Handle;

use crate::{
    BoxFuture, Launch, Scope, Session, expand_home,
    seams::{FileKind, Fs, Policy, Secrets},
    tool::ToolError,
};

/// A request that a row of the worker answers.
pub trait Service: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &str;
    /// Whether it may be sent again when the link drops before its answer has come.
    const REPEATABLE: bool = true;
    type Answer: Serialize + DeserializeOwned + Send + 'static;
}

pub type Answering = BoxFuture<'static, Result<Bytes, ToolError>>;

/// An extension point: how a worker answers one [`Service`]. Requests arrive in the order sent.
pub struct ServiceEntry {
    pub name: &'static str,
    pub answer: Box<Answer>,
}

type Answer = dyn Fn(&[u8]) -> Answering + Send + Sync;

pub trait RemoteLink: Send + Sync {
    /// The command that reaches the machine, which is what a session records of it.
    fn machine(&self) -> &str;

    /// The worker's folders, as of the latest connection.
    fn launch(&self) -> Option<Arc<Launch>>;

    /// Changes whenever a connection is lost, since the next may find a machine made afresh. No
    /// two links of a process have the same.
    fn epoch(&self) -> u64;

    /// Sends a request, after connecting if there is no connection yet.
    fn call(self: Arc<Self>, service: &'static str, repeatable: bool, request: Bytes) -> Answering;

    /// Where the link's own tasks run.
    fn runtime(&self) -> &Handle;
}

/// An extension point, with one entry at most.
#[derive(Clone)]
pub struct Remote(pub Arc<dyn RemoteLink>);

impl Remote {
    pub fn ask<S: Service>(
        &self,
        request: &S,
    ) -> impl Future<Output = Result<S::Answer, ToolError>> + Send + use<S> {
        let answer = encode(request).map(|it| self.0.clone().call(S::NAME, S::REPEATABLE, it));
        async { decode(&answer?.await?) }
    }

    /// As [`Self::ask`], on a thread that may block.
    pub fn ask_blocking<S: Service>(&self, request: &S) -> Result<S::Answer, ToolError> {
        self.0.runtime().block_on(self.ask(request))
    }
}

/// Fails if one of `texts`, which are about to be sent to another machine, holds a key.
pub fn keep_keys_here<'a>(
    secrets: &Secrets,
    texts: impl IntoIterator<Item = &'a String>,
) -> Result<(), ToolError> {
    if texts.into_iter().all(|text| secrets.redact(text.clone()) == *text) {
        return Ok(());
    }
    let message = "that holds one of this machine's keys, so it was not sent to the workspace's \
                   machine; put the key in a file there, and have the program read it";
    Err(ToolError::new("KEY_STAYS_HERE", message))
}

pub fn encode(value: &impl Serialize) -> Result<Bytes, ToolError> {
    let encoded = bincode::serde::encode_to_vec(value, standard());
    encoded.map(Bytes::from).map_err(unfit)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ToolError> {
    let decoded = bincode::serde::borrow_decode_from_slice(bytes, standard());
    decoded.map(|(value, _)| value).map_err(unfit)
}

fn unfit(error: impl std::fmt::Display) -> ToolError {
    ToolError::new("REMOTE_FAILED", format!("a message does not fit the worker's link: {error}"))
}

/// Content in a request or an answer.
#[derive(Serialize, Deserialize)]
pub struct Content(#[serde(with = "raw_bytes")] pub Bytes);

impl From<Bytes> for Content {
    fn from(bytes: Bytes) -> Self {
        Self(bytes)
    }
}

impl From<Content> for Bytes {
    fn from(content: Content) -> Self {
        content.0
    }
}

/// For `#[serde(with)]`: content in one piece, rather than byte by byte.
pub mod raw_bytes {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(from).map(Bytes::copy_from_slice)
    }
}

/// For `#[serde(with)]`: a path that need not be UTF-8.
pub mod raw_path {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(path.as_os_str().as_bytes())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        <&[u8]>::deserialize(from).map(|bytes| OsStr::from_bytes(bytes).into())
    }
}

impl Scope {
    /// Answers a service, if this process is a worker, until this scope unwinds.
    pub fn serve<S: Service, F>(&self, handler: impl Fn(S) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<S::Answer, ToolError>> + Send + 'static,
    {
        let answer = Box::new(move |request: &[u8]| {
            let answer = decode(request).map(&handler);
            async { encode(&answer?.await?) }.boxed()
        });
        self.register(ServiceEntry { name: S::NAME, answer });
    }

    /// The link to the other machine. There is none while `fs` and `subprocess` are this machine's.
    pub fn remote(&self) -> Option<Remote> {
        self.registered::<Remote>().first().map(|remote| Remote::clone(remote))
    }

    /// The machine that this process works on, as a session records it.
    pub fn machine(&self) -> Machine {
        Machine { remote: self.remote().map(|remote| remote.0.machine().into()) }
    }

    /// The name that listings and settings have for a folder of that machine.
    pub fn address(&self, folder: &Path) -> PathBuf {
        Settings { machine: self.machine().remote, ..Settings::default() }.address(folder)
    }

    /// The folder with this [`Self::address`]. `None` if it is on another machine.
    pub fn folder_at(&self, address: &Path) -> Option<PathBuf> {
        let machine = self.address("".as_ref());
        let folder = address.as_os_str().as_bytes().strip_prefix(machine.as_os_str().as_bytes())?;
        Some(PathBuf::from(OsStr::from_bytes(folder))).filter(|folder| folder.is_absolute())
    }

    /// As [`Self::remote`], but it fails unless that is where the session's files are.
    pub fn machine_of(&self, session: &Session) -> Result<Option<Remote>, ToolError> {
        let (remote, own) = (self.remote(), session.read(|state| state.settings.machine.clone()));
        let reached = remote.as_ref().map(|remote| remote.0.machine());
        if own.as_deref() == reached {
            return Ok(remote);
        }
        let name =
            |it: Option<&str>| it.map_or("this machine".into(), |it| format!("the machine {it:?}"));
        let (id, own, reached) = (session.id().split().0, name(own.as_deref()), name(reached));
        let message = format!(
            "session {id} works on {own}, and this dsh on {reached}, so nothing was done. \
             \"dsh resume {id}\" goes on where it was; with both --remote and --cwd it moves"
        );
        Err(ToolError::new("WRONG_MACHINE", message))
    }

    /// As [`Self::machine_of`], for a front end, which may have started before the row `remote`.
    pub async fn settled_machine_of(&self, session: &Session) -> Result<Option<Remote>, ToolError> {
        if session.read(|state| state.settings.machine.is_some()) {
            self.settled().await;
        }
        self.machine_of(session)
    }

    /// The home folders on the machine that the workspace is on. `own` is this process's.
    pub fn launch_there(&self, own: &Arc<Launch>) -> Arc<Launch> {
        let unknown = || {
            Arc::new(Launch {
                home: "".into(),
                user_home: None,
                cwd: "/".into(),
                flags: Vec::new(),
            })
        };
        self.remote().map_or_else(|| own.clone(), |it| it.0.launch().unwrap_or_else(unknown))
    }

    /// The canonical form of a workspace as a user gives it, on the machine that `fs` leads to.
    pub async fn find_workspace(&self, given: &Path) -> Result<PathBuf> {
        match self.remote() {
            Some(remote) => Ok(remote.ask(&Workspace(given.into())).await?.0),
            None => Workspace(given.into()).find(),
        }
    }

    /// Whether the session's workspace is still a folder. It fails if that cannot be found out.
    pub async fn has_workspace(&self, session: &Session) -> Result<bool> {
        let workspace = session.read(|state| state.settings.workspace.clone());
        if self.settled_machine_of(session).await?.is_none() {
            return Ok(workspace.is_dir());
        }
        let Some(fs) = self.lookup::<Fs>() else { bail!("no row provides the seam fs") };
        let policy = Arc::new(Policy::unconfined(workspace.clone()));
        let is_durable = session.read(|state| state.settings.durable);
        match fs.stat(policy, workspace).await {
            // A durable run's next step waits for the machine to come back.
            Err(error) if is_durable && error.code == ToolCode::REMOTE_UNAVAILABLE => Ok(true),
            stat => Ok(stat?.kind == FileKind::Folder),
        }
    }
}

/// A folder as a user gives it: absolute, under `~`, or relative to where dsh or its worker was started.
#[derive(Serialize, Deserialize)]
pub struct Workspace(pub PathBuf);

impl Service for Workspace {
    const NAME: &str = "workspace";
    type Answer = Self;
}

impl Workspace {
    /// Its canonical path on this machine.
    pub fn find(&self) -> Result<PathBuf> {
        let found = expand_home(&self.0, std::env::home_dir().as_deref()).join(".").canonicalize();
        found.with_context(|| format!("cannot use {} as the workspace", self.0.display()))
    }
}
