//! A scripted, strict model server on loopback.
//!
//! It speaks Messages, Chat Completions and Responses, chosen by the request's path, and refuses
//! whatever the provider of its [`Dialect`] refuses.

mod dialect;
mod http;
mod render;
mod reply;
mod request;
mod rules;

use std::collections::{HashMap, VecDeque};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

pub use dialect::Dialect;
pub use http::{Sent, receive};
pub use reply::Reply;
pub use request::{Item, Kind, Protocol, Request};

/// Long enough for a loaded machine; it only ever runs out in a failing test.
const PATIENCE: Duration = Duration::from_secs(60);

/// A running server. Dropping it fails the test if it refused a request unnoticed.
pub struct Model {
    address: SocketAddr,
    server: Arc<Server>,
}

struct Server {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    dialect: Dialect,
    window: Option<usize>,
    pages: HashMap<String, Value>,
    requests: Vec<Request>,
    refusals: Vec<String>,
    refusals_read: usize,
    connections: usize,
    stopped: bool,
}

impl Model {
    /// Answers each accepted request with `script`, which may block: requests run concurrently.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Arc::new(Server {
            script: Box::new(script),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let accepting = Arc::clone(&server);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut state = accepting.state();
                if state.stopped {
                    return;
                }
                state.connections += 1;
                let server = Arc::clone(&accepting);
                // An I/O error only means that the client went away, which many tests arrange.
                thread::spawn(move || http::serve(&server, stream).ok());
            }
        });
        Self { address, server }
    }

    /// Gives `replies` in turn, then says "done" for ever.
    pub fn playing(replies: impl IntoIterator<Item = Reply>) -> Self {
        let queue = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        Self::start(move |_| queue.lock().unwrap().pop_front().unwrap_or(Reply::say("done")))
    }

    /// Takes on another provider's rules and habits than DeepSeek's.
    pub fn speaking(self, dialect: Dialect) -> Self {
        self.server.state().dialect = dialect;
        self
    }

    /// Refuses a prompt (a token for 4 bytes of body) plus output limit above `tokens`.
    pub fn with_window(self, tokens: usize) -> Self {
        self.set_window(tokens);
        self
    }

    /// As [`Model::with_window`], on a server in use.
    pub fn set_window(&self, tokens: usize) {
        self.server.state().window = Some(tokens);
    }

    /// Answers a request for `path`, such as `/props`, with `body`.
    pub fn with_page(self, path: &str, body: Value) -> Self {
        self.server.state().pages.insert(path.to_owned(), body);
        self
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The accepted requests, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.server.state().requests.clone()
    }

    /// Why requests were refused. Reading them tells the server that the test expects them.
    pub fn refusals(&self) -> Vec<String> {
        let mut state = self.server.state();
        state.refusals_read = state.refusals.len();
        state.refusals.clone()
    }

    /// How many TCP connections were opened.
    pub fn connections(&self) -> usize {
        self.server.state().connections
    }

    /// Blocks until `count` requests have been accepted.
    pub fn wait_for_requests(&self, count: usize) {
        let too_few = |state: &mut State| state.requests.len() < count;
        let waited = self.server.changed.wait_timeout_while(self.server.state(), PATIENCE, too_few);
        let (state, _) = waited.unwrap();
        let (arrived, refusals) = (state.requests.len(), state.refusals.clone());
        drop(state);
        assert!(arrived >= count, "{arrived} of {count} requests arrived; refused: {refusals:?}");
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let mut state = self.server.state();
        state.stopped = true;
        let unread = state.refusals[state.refusals_read..].to_vec();
        drop(state);
        // Wakes the accepting thread, so that it sees `stopped` and frees the port.
        TcpStream::connect(self.address).ok();
        if thread::panicking() && !unread.is_empty() {
            eprintln!("the model server refused: {unread:#?}");
        } else {
            assert!(unread.is_empty(), "the model server refused: {unread:#?}");
        }
    }
}

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, sent: http::Sent) -> http::Answer {
        let Some(protocol) = Protocol::at(&sent.path) else {
            return self.page(&sent.path);
        };
        let (dialect, window) = {
            let state = self.state();
            (state.dialect, state.window)
        };
        let request = Request::new(protocol, sent);
        if let Err(refusal) = rules::check(&request, dialect, window) {
            self.state().refusals.push(refusal.why.clone());
            return http::Answer::json(refusal.status, &dialect.error_body(&refusal));
        }
        self.state().requests.push(request.clone());
        self.changed.notify_all();
        let reply = (self.script)(&request);
        // Only Ollama gets here with too long a prompt: it reports what was left after its cut.
        let tokens = request.tokens().min(window.unwrap_or(usize::MAX));
        render::answer(reply, &request, dialect, tokens)
    }

    fn page(&self, path: &str) -> http::Answer {
        match self.state().pages.get(path) {
            Some(page) => http::Answer::json(200, page),
            None if path.ends_with("/models") => {
                http::Answer::json(200, &json!({"object": "list", "data": [{"id": "scripted"}]}))
            }
            None => http::Answer::json(404, &json!({"error": {"message": "no such route"}})),
        }
    }
}
