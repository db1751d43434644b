//! The row `worker`: answers one harness over stdin and stdout, and ends when the link does.

use std::{
    future::ready,
    io::{self, ErrorKind, IsTerminal},
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use dsh_actors::{
    Context, Launch, NoConfig, Plugin, Scope,
    remote::{ServiceEntry, Workspace},
    seams::{Fs, Subprocess},
    tool::ToolError,
};
use dsh_events::ToolCode;
use tokio::{
    fs::File,
    signal::unix::{SignalKind, signal},
};

use crate::{
    connection::Connection,
    fs, process,
    wire::{Hello, Inlet, Outlet},
};

/// How long to wait for the harness's first frame, which says how long to wait for the later ones.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

pub fn plugin() -> Plugin {
    Plugin::new("worker", start).injects::<Fs>().injects::<Subprocess>().essential()
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    ensure!(
        !io::stdin().is_terminal() && !io::stdout().is_terminal(),
        "a worker talks to \"dsh --remote\" and not to a terminal; leave -t out of the remote command"
    );
    let work = work(cx.scope.clone(), cx.launch.clone(), cx.inject()?, cx.inject()?);
    let kernel = cx.kernel.clone();
    let (mut hang_up, mut terminate) =
        (signal(SignalKind::hangup())?, signal(SignalKind::terminate())?);
    cx.spawn(async move {
        kernel.exit(tokio::select! {
            outcome = work => outcome.map(|()| 0),
            _ = hang_up.recv() => Ok(129),
            _ = terminate.recv() => Ok(143),
        });
    });
    Ok(())
}

async fn work(scope: Scope, launch: Arc<Launch>, fs: Fs, subprocess: Subprocess) -> Result<()> {
    let (connection, queued) = Connection::new();
    fs::serve(&scope, &fs, fs.spills().await?);
    process::serve(&scope, connection.clone(), subprocess);
    scope.serve(|given: Workspace| ready(given.find().map(Workspace).map_err(ToolError::from)));
    scope.settled().await;

    let open = |fd: BorrowedFd| fd.try_clone_to_owned().map(|fd| File::from_std(fd.into()));
    let mut inlet = Inlet::new(Box::new(open(io::stdin().as_fd())?), FIRST_PATIENCE);
    let mut outlet = Outlet::new(Box::new(open(io::stdout().as_fd())?));
    outlet.greet().await?;
    inlet.patience = inlet.read::<Hello>().await?.patience;
    outlet.write(&launch).await?;
    outlet.flush().await?;
    let dispatch = |id, service: &str, request: &[u8]| {
        let entries = scope.registered::<ServiceEntry>();
        let Some(entry) = entries.iter().find(|entry| entry.name == service) else {
            let message = format!(
                "this worker has no service {service}; install the same dsh on both machines"
            );
            return connection.answer(id, Err(ToolError::new(ToolCode::REMOTE_VERSION, message)));
        };
        let answer = entry.scope.call(|| (entry.answer)(request));
        let (owner, connection) = (entry.scope.clone(), connection.clone());
        scope.spawn(async move {
            connection.answer(id, async { owner.run(answer?).await? }.await);
        });
    };
    match connection.carry(queued, (inlet, outlet), dispatch).await {
        closed if matches!(closed.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => {
            Ok(())
        }
        error => Err(error.into()),
    }
}
