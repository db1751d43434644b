//! A machine that a plugin serves. The script carries the bytes of the link to a worker there, and
//! the row `remote` makes the seams `fs` and `subprocess` of them.

use std::sync::Arc;

use anyhow::{Context, Result};
use dsh_actors::Scope;
use futures_util::FutureExt;
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::Mutex,
};

use crate::{
    instance::Instance,
    link::parse,
    visit::{Visit, bytes_of, spell},
};

const PIECE_BYTES: usize = 256 << 10;

/// An extension point.
pub struct Machine {
    pub name: String,
    pub instance: Arc<Instance>,
    pub handler: u32,
}

/// Joins `input` and `output` to the worker on the machine of this name, until either side ends.
pub async fn carry(
    scope: &Scope,
    name: &str,
    input: impl AsyncRead + Send + Unpin,
    output: impl AsyncWrite + Send + Unpin,
) -> Result<()> {
    let machines = scope.registered::<Machine>();
    let machine = machines.iter().find(|machine| machine.name == name).with_context(|| {
        format!("no running plugin serves the machine {name}; install it, or name it in the home's patch")
    })?;
    let (input, output) = (&Mutex::new(input), &Mutex::new(output));
    // Once the worker's side is over, a read that is still waiting must not hold up the handler's end.
    let over = &dsh_actors::CancellationToken::new();
    let receive = move || async move {
        let mut piece = Vec::with_capacity(PIECE_BYTES);
        let read = async { input.lock().await.read_buf(&mut piece).await };
        over.run_until_cancelled(read).await.transpose()?;
        Ok(if piece.is_empty() { Value::Null } else { spell(&piece) })
    };
    let transmit = move |piece: Value| async move {
        let mut output = output.lock().await;
        output.write_all(&bytes_of(piece.as_str().unwrap_or_default())?).await?;
        output.flush().await?;
        Ok(Value::Null)
    };
    let visit = &Visit::new(&machine.instance, None);
    let pipe = move |argv: Value| async move {
        let (mut input, mut output) = (input.lock().await, output.lock().await);
        visit.pipe(parse(argv)?, &mut *input, &mut *output).await?;
        Ok(Value::Null)
    };
    let extra = move |name: &str, args: &Value| match name {
        "receive" => Some(receive().boxed()),
        "transmit" => Some(transmit(args.clone()).boxed()),
        "pipe" => Some(pipe(args.clone()).boxed()),
        "hangUp" => {
            over.cancel();
            Some(std::future::ready(Ok(Value::Null)).boxed())
        }
        _ => None,
    };
    visit.run_with(machine.handler, Value::Null, &extra).await.map(drop)
}
