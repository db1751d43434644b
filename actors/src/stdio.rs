//! JSON-RPC on stdin and stdout, a frame to a line, for the front ends that programs talk to.
//!
//! Each direction has one thread for the life of the process, so a slow client never stalls the
//! actors.

use std::{
    fmt,
    io::{self, BufRead, BufWriter, Read, Write},
    sync::LazyLock,
    thread,
    time::Duration,
};

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, json};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{Mutex, mpsc, oneshot},
};

use crate::Context;

/// Room for the largest image that a tool would read, in base64.
pub const MOST_FRAME_BYTES: usize = 32 << 20;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;

/// How long a client that has stopped reading may hold up the exit.
const LAST_WORDS: Duration = Duration::from_secs(2);
const INTERRUPTED: u8 = 130;

enum Output {
    Line(String),
    Flush(oneshot::Sender<()>),
}

static INPUT: LazyLock<Mutex<mpsc::Receiver<Value>>> = LazyLock::new(|| {
    let (frames, input) = mpsc::channel(1);
    thread::spawn(move || read(&frames).ok());
    Mutex::new(input)
});

static OUTPUT: LazyLock<mpsc::Sender<Output>> = LazyLock::new(|| {
    let (output, queued) = mpsc::channel(256);
    thread::spawn(move || write(queued).ok());
    output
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
        tokio::time::timeout(LAST_WORDS, flush()).await.ok();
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
    OUTPUT.send(Output::Line(frame)).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
}

/// Waits until all that was queued has been written, or cannot be.
async fn flush() {
    let (done, written) = oneshot::channel();
    OUTPUT.send(Output::Flush(done)).await.ok();
    written.await.ok();
}

pub fn error(id: &Value, code: i32, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string()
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
        OUTPUT.blocking_send(Output::Line(error(&request_id(text), code, &message))).ok();
    }
}

fn write(mut queued: mpsc::Receiver<Output>) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout());
    while let Some(output) = queued.blocking_recv() {
        match output {
            Output::Line(line) => writeln!(stdout, "{line}")?,
            Output::Flush(done) => done.send(stdout.flush()?).unwrap_or_default(),
        }
        if queued.is_empty() {
            stdout.flush()?;
        }
    }
    Ok(())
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
