//! The `fs` seam across the link: each message is one call to the worker's own `fs`.

use std::{
    collections::HashMap,
    ffi::OsString,
    future::ready,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use dsh_actors::{
    Reply, Scope, Stopped,
    remote::{Content, Remote, Service},
    seams::*,
    tool::ToolError,
};
use dsh_events::ToolCode;
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::{link::Link, wire::Fault};

type Answer<T> = Reply<Result<T, ToolError>>;

pub struct RemoteFs {
    pub remote: Remote,
    pub link: Arc<Link>,
    pub scope: Scope,
}

/// Declares each message's request and both of its ends. An argument travels as its second type:
/// a path as an `OsString`, since it need not be UTF-8.
macro_rules! messages {
    (
        $($request:ident = $method:ident($($arg:ident: $type:ty as $carried:ty),*) -> $answer:ty, repeatable: $repeatable:literal;)*
        { $($other:item)* }
    ) => {
        $(
            #[derive(Serialize, Deserialize)]
            struct $request(Arc<Policy>, $($carried),*);

            impl Service for $request {
                const NAME: &str = concat!("fs/", stringify!($method));
                const REPEATABLE: bool = $repeatable;
                type Answer = $answer;
            }
        )*

        impl FsProvider for RemoteFs {
            $(fn $method(&mut self, policy: Arc<Policy>, $($arg: $type),*) -> Answer<$answer> {
                Reply::later(self.remote.ask(&$request(policy, $($arg.into()),*)))
            })*
            $($other)*
        }

        fn serve_messages(scope: &Scope, fs: &Fs) {
            $(
                let own = fs.clone();
                scope.serve(move |$request(policy, $($arg),*)| own.$method(policy, $($arg.into()),*));
            )*
        }
    };
}

messages! {
    StatOne = stat(path: PathBuf as OsString) -> Stat, repeatable: true;
    Read = read(path: PathBuf as OsString, limit: u64 as u64) -> FileBytes, repeatable: true;
    ReadText = read_text(path: PathBuf as OsString, limit: u64 as u64) -> FileText, repeatable: true;
    ReadLines = read_lines(path: PathBuf as OsString, window: LineWindow as LineWindow) -> LinePage, repeatable: true;
    List = list(path: PathBuf as OsString, depth: usize as usize) -> Vec<FolderEntry>, repeatable: true;
    Grep = grep(search: Search as Search) -> Found<FileMatches>, repeatable: true;
    Spill = spill(text: String as String) -> PathBuf, repeatable: true;
    RemoveFolder = remove_folder(path: PathBuf as OsString) -> (), repeatable: false;
    SettleWrite = settle_write(path: PathBuf as OsString, hash: String as String) -> (), repeatable: true;
    Write = write(path: PathBuf as OsString, expected: Option<String> as Option<String>, content: Bytes as Content) -> String, repeatable: false;

    // The messages whose answers have to be converted.
    {
        fn stat_all(&mut self, policy: Arc<Policy>, paths: Vec<PathBuf>) -> Answer<Vec<Result<Stat, ToolError>>> {
            let stats = self.remote.ask(&StatAll(policy, convert(paths)));
            Reply::later(stats.map_ok(convert_errors))
        }

        fn write_when(&mut self, ready: oneshot::Receiver<()>, policy: Arc<Policy>, path: PathBuf, expected: Option<String>, content: Bytes) -> Answer<String> {
            let remote = self.remote.clone();
            Reply::later(async move {
                ready.await.map_err(|error| ToolError::new(ToolCode::INTERNAL, error))?;
                remote.ask(&Write(policy, path.into(), expected, content.into())).await
            })
        }

        fn glob(&mut self, policy: Arc<Policy>, search: Search) -> Answer<Found<PathBuf>> {
            Reply::later(self.remote.ask(&Glob(policy, search)).map_ok(convert_found))
        }

        fn cancel_search(&mut self, id: u64) -> Reply<Result<(), Stopped>> {
            // A search does not outlive its connection, so none is made for this.
            let connection = self.link.current();
            Reply::later(async move {
                drop(connection.map(|connection| connection.ask(&CancelSearch(id))));
                Ok(())
            })
        }

        fn spills(&mut self) -> Answer<Arc<dyn Spills>> {
            let (link, scope) = (self.link.clone(), self.scope.clone());
            Reply::Now(Ok(Arc::new(RemoteSpills { link, scope, failures: Arc::default() })))
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StatAll(Arc<Policy>, Vec<OsString>);

impl Service for StatAll {
    const NAME: &str = "fs/stat_all";
    type Answer = Vec<Result<Stat, Fault>>;
}

#[derive(Serialize, Deserialize)]
struct Glob(Arc<Policy>, Search);

impl Service for Glob {
    const NAME: &str = "fs/glob";
    type Answer = Found<OsString>;
}

#[derive(Serialize, Deserialize)]
struct CancelSearch(u64);

impl Service for CancelSearch {
    const NAME: &str = "fs/cancel_search";
    type Answer = ();
}

#[derive(Serialize, Deserialize)]
enum Spilling {
    Create(PathBuf, u64),
    Append(PathBuf, String),
}

impl Service for Spilling {
    const NAME: &str = "fs/spills";
    type Answer = ();
}

fn convert<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn convert_errors<A: Into<B>, B>(stats: Vec<Result<Stat, A>>) -> Vec<Result<Stat, B>> {
    stats.into_iter().map(|stat| stat.map_err(Into::into)).collect()
}

fn convert_found<A: Into<B>, B>(Found { items, overflowed, unreadable }: Found<A>) -> Found<B> {
    Found { items: convert(items), overflowed, unreadable }
}

/// The worker's end.
pub fn serve(scope: &Scope, fs: &Fs, spills: Arc<dyn Spills>) {
    serve_messages(scope, fs);
    let own = fs.clone();
    scope.serve(move |StatAll(policy, paths)| {
        own.stat_all(policy, convert(paths)).map_ok(convert_errors)
    });
    let own = fs.clone();
    scope.serve(move |Glob(policy, search)| own.glob(policy, search).map_ok(convert_found));
    let own = fs.clone();
    scope.serve(move |CancelSearch(id)| own.cancel_search(id).map(|_| Ok(())));
    // The write is made at once, so that it is done before whatever was sent after it.
    scope.serve(move |spilling| {
        let done = match spilling {
            Spilling::Create(file, room) => spills.create(&file, room),
            Spilling::Append(file, text) => spills.append(&file, &text),
        };
        ready(done.map_err(|error| ToolError::new(ToolCode::FS_FAILED, error)))
    });
}

/// Output comes here to have its keys taken out, and goes back. It shares a queue with the frames
/// that make room for more output, so a command cannot get far ahead of its spill.
struct RemoteSpills {
    link: Arc<Link>,
    scope: Scope,
    failures: Arc<Mutex<HashMap<PathBuf, ToolError>>>,
}

impl RemoteSpills {
    fn send(&self, file: &Path, request: &Spilling) -> io::Result<()> {
        if let Some(error) = self.failures.lock().remove(file) {
            return Err(io::Error::other(error));
        }
        let answer = self.link.current().ok_or(io::ErrorKind::NotConnected)?.ask(request);
        let (failures, file) = (self.failures.clone(), file.to_owned());
        self.scope.spawn(async move {
            if let Err(error) = answer.await {
                failures.lock().entry(file).or_insert(error);
            }
        });
        Ok(())
    }
}

impl Spills for RemoteSpills {
    fn create(&self, file: &Path, room: u64) -> io::Result<()> {
        self.send(file, &Spilling::Create(file.into(), room))
    }

    fn append(&self, file: &Path, text: &str) -> io::Result<()> {
        self.send(file, &Spilling::Append(file.into(), text.into()))
    }
}
