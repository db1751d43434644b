//! JSON-RPC on stdin and stdout, a frame to a line, for the front ends that programs talk to.

use std::{
    fmt,
    io::{self, BufRead, Read},
    sync::LazyLock,
    thread,
};

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{Mutex, mpsc},
};

use super::STDOUT;
use crate::{
    Context,
    rpc::{self, INVALID_REQUEST, PARSE_ERROR},
};

/// Room for the largest image that a tool would read, in base64.
pub const MOST_FRAME_BYTES: usize = 32 << 20;

const INTERRUPTED: u8 = 130;

static INPUT: LazyLock<Mutex<mpsc::Receiver<Value>>> = LazyLock::new(|| {
    let (frames, input) = mpsc::channel(1);
    thread::spawn(move || read(&frames).ok());
    Mutex::new(input)
});

/// Runs a front end's conversation, and ends the process when it ends or a signal comes. A turn
/// that is open then stays open, to be resumed.
pub fn serve(
    cx: &Context,
    conversation: impl Future<Output = anyhow::Result<()>> + 'static,
) -> io::Result<()> {
    let (mut interrupts, mut terminations) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let kernel = cx.kernel.clone();
    cx.spawn_local(async move {
        let outcome = tokio::select! {
            _ = interrupts.recv() => Ok(INTERRUPTED),
            _ = terminations.recv() => Ok(0),
            ended = conversation => ended.map(|()| 0),
        };
        kernel.exit(outcome);
    });
    // A restart would forget the client's requests, and leave it waiting for their answers.
    let kernel = cx.kernel.clone();
    cx.defer(async move {
        kernel.exit(Err(anyhow::anyhow!("the connection was reset; its sessions can be resumed")));
    });
    Ok(())
}

/// The next frame, or `None` at the end of input. A line that is too long, or is not JSON, has
/// been answered with an error and passed over.
pub async fn receive() -> Option<Value> {
    INPUT.lock().await.recv().await
}

/// Queues a frame. It fails once the client has stopped reading.
pub async fn send(frame: String) -> io::Result<()> {
    STDOUT.write(&(frame + "\n"))?;
    STDOUT.room().await
}

fn read(frames: &mpsc::Sender<Value>) -> anyhow::Result<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if (&mut stdin).take(MOST_FRAME_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let (code, message) = if line.len() > MOST_FRAME_BYTES && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n')?;
            let limit = MOST_FRAME_BYTES >> 20;
            (INVALID_REQUEST, format!("the frame is over {limit} MiB; name a file in its place"))
        } else if text.is_empty() {
            continue;
        } else {
            match serde_json::from_slice(text) {
                Ok(frame) => {
                    frames.blocking_send(frame)?;
                    continue;
                }
                Err(error) => (PARSE_ERROR, format!("the frame is not one line of JSON: {error}")),
            }
        };
        STDOUT
            .write(&(rpc::answer(&request_id(text), Err(rpc::Error::new(code, message))) + "\n"))
            .ok();
    }
}

/// The id in the sound start of a broken request. Without it, its sender would wait for ever.
fn request_id(broken: &[u8]) -> Value {
    let mut start = RequestStart::default();
    serde_json::Deserializer::from_slice(broken).deserialize_map(&mut start).ok();
    if start.has_method { start.id } else { Value::Null }
}

#[derive(Default)]
struct RequestStart {
    id: Value,
    has_method: bool,
}

impl<'de> Visitor<'de> for &mut RequestStart {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.has_method |= name == "method";
            match name.as_str() {
                "id" => self.id = fields.next_value()?,
                _ => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}
