//! The `subprocess` seam across the link: a process there, held here as if it were a local one.

mod worker;

use std::sync::Arc;

use dsh_actors::{
    BoxFuture, CancellationToken, Reply, Scope,
    remote::{Service, decode, keep_keys_here},
    seams::{Credentials, Exit, Process, ProcessControl, Spawn, Stdio, SubprocessProvider},
    tool::ToolError,
};
use futures_util::{
    FutureExt,
    future::{Shared, join_all},
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, duplex};

pub use self::worker::serve;
use crate::{
    connection::Connection,
    link::Link,
    stream::{Inflow, Outflow},
    wire::READ_BYTES,
};

#[derive(Serialize, Deserialize)]
struct Start(Spawn, Ids);

impl Service for Start {
    const NAME: &str = "subprocess/start";
    type Answer = ();
}

/// The ids of a process's streams, and of two further answers to its start. Both are sent even if
/// it cannot start.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Ids {
    stdin: u64,
    stdout: u64,
    stderr: u64,
    /// Answered with its [`Exit`], after all that it wrote.
    exit: u64,
    /// Answered when neither it nor any descendant is left. It also stands for the process in an [`Order`].
    gone: u64,
}

#[derive(Serialize, Deserialize)]
struct Order(u64, Action);

#[derive(Serialize, Deserialize)]
enum Action {
    Signal(i32),
    Kill,
    IsForeground,
}

impl Service for Order {
    const NAME: &str = "subprocess/order";
    type Answer = bool;
}

pub struct RemoteSubprocess {
    pub link: Arc<Link>,
    pub scope: Scope,
}

impl SubprocessProvider for RemoteSubprocess {
    fn spawn(&mut self, spawn: Spawn) -> Reply<Result<Process, ToolError>> {
        let (link, scope) = (self.link.clone(), self.scope.clone());
        Reply::later(async move {
            if let Some(credentials) = scope.lookup::<Credentials>() {
                let secrets = credentials.secrets().await.map_err(anyhow::Error::from)?;
                let values = spawn.env.iter().map(|(_, value)| value);
                keep_keys_here(&secrets, spawn.argv.iter().chain(values))?;
            }
            start(link.connection().await?, scope, spawn).await
        })
    }
}

async fn start(
    connection: Arc<Connection>,
    scope: Scope,
    spawn: Spawn,
) -> Result<Process, ToolError> {
    let [stdin, stdout, stderr, exit, gone] = std::array::from_fn(|_| connection.new_id());
    let (ids, stdio) = (Ids { stdin, stdout, stderr, exit, gone }, spawn.stdio);
    let stdout = Inflow::open(&connection, stdout);
    let stderr = (!matches!(stdio, Stdio::Pty { .. })).then(|| Inflow::open(&connection, stderr));
    let (exit, gone) = (connection.expect(exit), connection.expect(gone));
    connection.ask(&Start(spawn, ids)).await?;

    let backlogs: Vec<_> =
        [&stdout].into_iter().chain(&stderr).map(|it| it.backlog.clone()).collect();
    let killed = CancellationToken::new();
    let hurry = killed.clone();
    let exit = async move {
        let exit = exit.await.and_then(|exit| decode(&exit)).unwrap_or(Exit::Lost);
        // A local process could not have ended with more unread than a pipe holds.
        hurry.run_until_cancelled(join_all(backlogs.iter().map(|it| it.cleared()))).await;
        exit
    };
    let reader = |inflow: Inflow| {
        let (theirs, ours) = duplex(READ_BYTES);
        scope.spawn(inflow.pour(ours));
        Box::new(theirs) as Box<dyn AsyncRead + Send + Unpin>
    };
    let writer = || {
        let (theirs, ours) = duplex(READ_BYTES);
        scope.spawn(Outflow::open(&connection, stdin).drain(ours));
        Box::new(theirs) as Box<dyn AsyncWrite + Send + Unpin>
    };
    let (stdin, stdout, stderr) =
        ((stdio != Stdio::OutputOnly).then(writer), reader(stdout), stderr.map(reader));
    let processes =
        Processes { connection, id: ids.gone, gone: gone.map(drop).boxed().shared(), killed };
    let control = Control { processes, exit: exit.boxed().shared(), scope, released: false };
    Ok(Process { stdin, stdout, stderr, control: Box::new(control) })
}

#[derive(Clone)]
struct Processes {
    connection: Arc<Connection>,
    id: u64,
    /// It also resolves when the link drops, upon which the worker ends everything.
    gone: Shared<BoxFuture<'static, ()>>,
    killed: CancellationToken,
}

impl Processes {
    fn order(&self, action: Action) -> impl Future<Output = bool> + Send + use<> {
        self.connection.ask(&Order(self.id, action)).map(Result::unwrap_or_default)
    }

    fn kill(&self) {
        self.killed.cancel();
        drop(self.order(Action::Kill));
    }
}

struct Control {
    processes: Processes,
    exit: Shared<BoxFuture<'static, Exit>>,
    scope: Scope,
    released: bool,
}

impl ProcessControl for Control {
    fn wait(&self) -> BoxFuture<'static, Exit> {
        self.exit.clone().boxed()
    }

    fn signal(&self, signal: i32) {
        drop(self.processes.order(Action::Signal(signal)));
    }

    fn is_foreground(&self) -> BoxFuture<'static, bool> {
        self.processes.order(Action::IsForeground).boxed()
    }

    fn kill(&self) -> BoxFuture<'static, ()> {
        self.processes.kill();
        self.processes.gone.clone().boxed()
    }

    fn kill_after(&self, cause: BoxFuture<'static, ()>) {
        let processes = self.processes.clone();
        self.scope.spawn(async move {
            tokio::select! {
                biased;
                () = processes.gone.clone() => {}
                () = cause => processes.kill(),
            }
        });
    }

    fn release(mut self: Box<Self>) {
        self.released = true;
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if !self.released {
            self.processes.kill();
        }
    }
}
