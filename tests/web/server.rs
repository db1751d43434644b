//! A `dsh web` under test, and a client that sends exactly the headers that it is given.

use std::{
    collections::HashMap,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use crate::support::*;

pub struct Server {
    pub process: Running,
    /// `127.0.0.1:PORT`
    pub address: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }
}

impl Server {
    pub fn start(world: &World, model: &Model) -> Self {
        Self::with(world, model, &[])
    }

    pub fn with(world: &World, model: &Model, flags: &[&str]) -> Self {
        Self::from(Self::command(world).args(flags).env("DEEPSEEK_BASE_URL", model.url()))
    }

    pub fn command(world: &World) -> Command {
        world.command(&["web", "--port", "0"])
    }

    pub fn from(command: &mut Command) -> Self {
        let process = Running::start(command);
        wait_until("the server prints its address", || process.stdout().ends_with('\n'));
        let url = process.stdout();
        let (address, token) = url.trim()["http://".len()..].split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into(), process }
    }

    /// `line` is the method and the target. The Host is the server's unless `headers` has one.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Response {
        let mut all = HashMap::from([("host", self.address.as_str()), ("connection", "close")]);
        all.extend(headers.iter().copied());
        let lines: String =
            all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{line} HTTP/1.1\r\n{lines}content-length: {}\r\n\r\n", body.len());
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // A refusal may come before the body has all gone.
        stream.write_all(&[head.as_bytes(), body].concat()).ok();
        let (mut bytes, mut piece) = (Vec::new(), [0; 1 << 16]);
        while let Ok(count @ 1..) = stream.read(&mut piece) {
            bytes.extend(&piece[..count]);
            // Whether it is granted or not, a request to upgrade leaves the connection open.
            if all.contains_key("upgrade") {
                break;
            }
        }
        let mut fields = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Response::new(&mut fields);
        let length = parsed.parse(&bytes).unwrap().unwrap();
        let fields = parsed.headers.iter();
        let headers = fields.map(|it| (it.name.into(), String::from_utf8_lossy(it.value).into()));
        Response {
            status: parsed.code.unwrap(),
            headers: headers.collect(),
            body: bytes[length..].into(),
        }
    }

    /// With the token.
    pub fn request(&self, line: &str, body: &[u8]) -> Response {
        self.send(line, &[("authorization", &format!("Bearer {}", self.token))], body)
    }

    pub fn try_call(&self, name: &str, input: Value) -> Result<Value, String> {
        let response = self.request(&format!("POST /api/{name}"), input.to_string().as_bytes());
        let output: Value = serde_json::from_slice(&response.body).unwrap();
        if response.status == 200 {
            Ok(output)
        } else {
            Err(output["error"].as_str().unwrap().into())
        }
    }

    #[track_caller]
    pub fn call(&self, name: &str, input: Value) -> Value {
        self.try_call(name, input).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, name: &str, input: Value, words: &[&str]) {
        assert_has(&self.try_call(name, input).unwrap_err(), words);
    }

    /// Sends a message, whose text is its id too, and starts the session if need be.
    #[track_caller]
    pub fn say(&self, session: &str, text: &str) {
        self.call(
            "session/send",
            json!({"session": session, "id": text, "text": text, "create": {}}),
        );
    }

    /// Every page of a session's chat, joined.
    pub fn chat(&self, session: &str) -> Vec<Value> {
        let (mut items, mut before) = (Vec::new(), Value::Null);
        loop {
            let page = self.call("session/chat", json!({"session": session, "before": before}));
            items.splice(..0, page["items"].as_array().unwrap().iter().cloned());
            before = page["older"].clone();
            if before.is_null() {
                return items;
            }
        }
    }
}
