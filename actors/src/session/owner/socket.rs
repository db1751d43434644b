//! The one socket of this process, on which it serves the trees that it holds.
//!
//! It lies in the dsh home, which sandboxed commands cannot see, and only the same user is served.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use anyhow::{Context, Result};
use dsh_events::SessionId;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::{Value, to_value};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::mpsc,
};

use super::{
    Owned, Roots,
    line::{Call, FOLDER, NEWS, News, address, converse},
};
use crate::{
    Launch, Scope, new_id,
    rpc::{self, Frame},
};

/// How long to wait after a connection could not be accepted, as when no descriptor is free.
const PAUSE: Duration = Duration::from_millis(100);

/// The extension of the file that keeps [`Launch::flags`] of a tree's latest holder, if it had any.
const FLAGS: &str = "flags";

pub struct Socket {
    folder: PathBuf,
    flags: Vec<String>,
    roots: Roots,
    /// The socket's file name, once it listens.
    name: Option<String>,
}

impl Socket {
    pub fn new(launch: &Launch, roots: Roots) -> Self {
        Self { folder: launch.home.join(FOLDER), flags: launch.flags.clone(), roots, name: None }
    }

    /// Lets other processes reach the tree until `owner` unwinds. A run goes on where that cannot be done.
    pub fn publish(&mut self, id: &SessionId, row: &Scope, owner: &Scope) {
        let link = self.folder.join(id.as_str());
        let published = self.listen(row).and_then(|name| {
            let kept = self.folder.join(format!("{id}.{FLAGS}"));
            match self.flags.is_empty() {
                true => drop(fs::remove_file(kept)),
                false => fs::write(kept, serde_json::to_vec(&self.flags)?)?,
            }
            symlink(&name, &link)
                .or_else(|_| fs::remove_file(&link).and_then(|()| symlink(name, &link)))
        });
        match published {
            Ok(()) => owner.defer(async move { drop(fs::remove_file(link)) }),
            Err(error) => tracing::warn!(session = %id, %error, "other processes cannot reach it"),
        }
    }

    fn listen(&mut self, row: &Scope) -> io::Result<String> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let name = format!("{}.sock", new_id());
        let listener = UnixListener::bind(address(&File::open(&self.folder)?, &name))?;
        let (path, roots, scope) = (self.folder.join(&name), self.roots.clone(), row.clone());
        row.defer(async move { drop(fs::remove_file(path)) });
        row.spawn(async move {
            let is_user = |it: &UnixStream| {
                it.peer_cred().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw())
            };
            loop {
                match listener.accept().await {
                    Ok((stream, _)) if is_user(&stream) => {
                        scope.spawn(serve(stream, roots.clone()))
                    }
                    Ok(_) => {}
                    Err(_) => tokio::time::sleep(PAUSE).await,
                }
            }
        });
        Ok(self.name.insert(name).clone())
    }
}

type Outgoing = mpsc::UnboundedSender<String>;

async fn serve(stream: UnixStream, roots: Roots) {
    let (outgoing, queued) = mpsc::unbounded_channel();
    let (mut frames, mut work) =
        (pin!(converse(stream, queued)), FuturesUnordered::<BoxFuture<bool>>::new());
    loop {
        let frame = tokio::select! {
            biased;
            Some(goes_on) = work.next() => if goes_on { continue } else { break },
            frame = frames.next() => frame,
        };
        let Some(Frame::Call { id: Some(id), params, .. }) = frame else { break };
        let answer = match find(&roots, params) {
            Ok((owned, Call::Attach)) => {
                work.push(tell(owned, outgoing.clone()).map(|()| false).boxed());
                std::future::ready(Ok(Value::Null)).boxed()
            }
            Ok((owned, Call::Requests)) => {
                let requests = owned.board.notices.borrow().requests.clone();
                async move { Ok(to_value(requests)?) }.boxed()
            }
            Ok((owned, Call::Order(order))) => {
                let receipt = owned.order(*order);
                async move {
                    let receipt = receipt.await?;
                    // The caller reads the outcome from the store.
                    owned.turns.session.sync().await.ok();
                    Ok(to_value(receipt)?)
                }
                .boxed()
            }
            Err(error) => std::future::ready(Err(error)).boxed(),
        };
        let outgoing = outgoing.clone();
        work.push(
            answer
                .map(move |it| outgoing.send(rpc::answer(&id, it.map_err(Into::into))).is_ok())
                .boxed(),
        );
    }
    // Sends what is queued, if the other end has room for it.
    frames.next().now_or_never();
}

fn find(roots: &Roots, params: Value) -> Result<(Owned, Call)> {
    let (root, call): (SessionId, Call) = rpc::parse(params)?;
    let owned = roots.lock().get(&root).cloned();
    Ok((owned.with_context(|| format!("session {root} is no longer open in that process"))?, call))
}

/// Sends news to a front end until the owner stops. The front end counts as attached from this call on.
fn tell(owned: Owned, outgoing: Outgoing) -> impl Future<Output = ()> {
    let (mut notices, output) =
        (owned.board.notices.subscribe(), owned.turns.session.follow_output());
    notices.mark_changed();
    async move {
        let mut output = pin!(output);
        let tell = |news| drop(outgoing.send(rpc::call(None, NEWS, news)));
        let telling = async {
            loop {
                tell(tokio::select! {
                    Ok(()) = notices.changed() => News::Notices(notices.borrow_and_update().clone()),
                    Some(latest) = output.next() => News::Output(latest),
                })
            }
        };
        owned.scope.run(telling).await.unwrap_or(());
        // The last notices say whether the work is handed over.
        tell(News::Notices(notices.borrow().clone()));
    }
}

/// The flags with which the tree's latest holder was configured.
pub struct HolderFlags {
    pub flags: Vec<String>,
    /// When it took the tree, in seconds and nanoseconds.
    since: (i64, i64),
}

impl HolderFlags {
    pub fn of(home: &Path, root: &SessionId) -> Result<Option<Self>> {
        let path = home.join(FOLDER).join(format!("{root}.{FLAGS}"));
        let flags = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            kept => serde_json::from_slice(&kept?)?,
        };
        let written = path.metadata()?;
        Ok(Some(Self { flags, since: (written.mtime(), written.mtime_nsec()) }))
    }

    /// Whether a file, and the link to it if it is one, is as it was when the holder took the tree.
    pub fn is_unchanged(&self, file: &Path) -> bool {
        [file.metadata(), file.symlink_metadata()]
            .into_iter()
            .all(|found| found.is_ok_and(|it| (it.ctime(), it.ctime_nsec()) <= self.since))
    }
}

/// Removes the sockets that killed processes have left, the links to them, and the flags of trees that are gone.
pub fn forget_dead_holders(home: &Path, is_stored: impl Fn(&SessionId) -> bool) {
    let path = home.join(FOLDER);
    let (Ok(folder), Ok(entries)) = (File::open(&path), fs::read_dir(&path)) else { return };
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_dead = match name.rsplit_once('.') {
            Some((root, FLAGS)) => !is_stored(&root.into()),
            _ => {
                std::os::unix::net::UnixStream::connect(address(&folder, &name)).is_err_and(|it| {
                    matches!(it.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)
                })
            }
        };
        if is_dead {
            fs::remove_file(entry.path()).ok();
        }
    }
}
