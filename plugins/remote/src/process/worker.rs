//! The worker's end of a process: starts it with its own `subprocess`, and relays it to its end.

use std::{collections::HashMap, future::ready, sync::Arc, time::Duration};

use dsh_actors::{
    BoxFuture, CancellationToken, Scope,
    remote::encode,
    seams::{Process, ProcessControl, Subprocess},
    tool::ToolError,
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{Action, Ids, Order, Start};
use crate::{
    connection::Connection,
    stream::{Inflow, Outflow, WINDOW},
};

/// How long an exit is held back for the output to end. The wait is noticed only if a child still
/// holds the pipe.
const LINGER: Duration = Duration::from_millis(50);

struct Processes {
    connection: Arc<Connection>,
    subprocess: Subprocess,
    scope: Scope,
    /// A process stays here for as long as it or one of its descendants is alive.
    controls: Mutex<HashMap<u64, Box<dyn ProcessControl>>>,
}

pub fn serve(scope: &Scope, connection: Arc<Connection>, subprocess: Subprocess) {
    let (own, controls) = (scope.clone(), Mutex::default());
    let processes = Arc::new(Processes { connection, subprocess, scope: own, controls });
    let own = processes.clone();
    scope.serve(move |start: Start| own.clone().start(start));
    scope.serve(move |order: Order| processes.obey(order).map(Ok));
}

impl Processes {
    async fn start(self: Arc<Self>, Start(spawn, ids): Start) -> Result<(), ToolError> {
        let Ids { stdin: input, stdout: output, stderr: errors, exit, gone } = ids;
        let Process { stdin, stdout, stderr, control } =
            self.subprocess.spawn(spawn).await.inspect_err(|error| {
                self.connection.answer(exit, Err(error.clone()));
                self.connection.answer(gone, Err(error.clone()));
            })?;
        if let Some(stdin) = stdin {
            self.scope.spawn(Inflow::open(&self.connection, input).pour(stdin));
        }
        let (relays, mut rooms) = (TaskTracker::new(), Vec::new());
        for (stream, pipe) in [(output, stdout)].into_iter().chain(stderr.map(|it| (errors, it))) {
            let outflow = Outflow::open(&self.connection, stream);
            rooms.push(outflow.room.clone());
            self.scope.spawn(relays.track_future(outflow.drain(pipe)));
        }
        relays.close();

        let (ended, tree_gone) = (control.wait(), CancellationToken::new());
        let while_alive = tree_gone.clone().drop_guard();
        control.kill_after(Box::pin(async move {
            let _held = while_alive;
            std::future::pending().await
        }));
        self.controls.lock().insert(gone, control);
        self.scope.clone().spawn(async move {
            let status = ended.await;
            // What it left in its pipes must not have to wait for room.
            rooms.iter().for_each(|room| room.add_permits(2 * WINDOW));
            timeout(LINGER, relays.wait()).await.ok();
            self.connection.answer(exit, encode(&status));
            tree_gone.cancelled().await;
            self.controls.lock().remove(&gone);
            self.connection.answer(gone, encode(&()));
        });
        Ok(())
    }

    /// An order for processes that have ended needs no carrying out.
    fn obey(&self, Order(id, action): Order) -> BoxFuture<'static, bool> {
        match (self.controls.lock().get(&id), action) {
            (Some(control), Action::IsForeground) => return control.is_foreground(),
            (Some(control), Action::Signal(signal)) => control.signal(signal),
            (Some(control), Action::Kill) => self.scope.spawn(control.kill()),
            (None, _) => {}
        }
        ready(false).boxed()
    }
}
