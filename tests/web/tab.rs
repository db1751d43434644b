//! What a browser tab does with the socket.

use std::{io::ErrorKind, net::TcpStream, time::Duration};

use tungstenite::{Message, WebSocket};

use super::*;

pub struct Tab {
    socket: WebSocket<TcpStream>,
    session: String,
    pub items: Vec<Value>,
    pub cursor: Value,
    pub view: Value,
    pub asks: Value,
    pub sessions: Value,
    /// The latest message.
    pub latest: Value,
}

impl Tab {
    /// It reads the chat's latest page, and watches from there.
    pub fn open(server: &Server, session: &str) -> Self {
        let page = server.call("session/chat", json!({"session": session}));
        let mut tab = Self::blank(server);
        (tab.session, tab.items, tab.cursor) =
            (session.into(), list(&page["items"]).into(), page["cursor"].clone());
        tab.watch();
        tab
    }

    pub fn blank(server: &Server) -> Self {
        let (session, items, cursor, view, asks, sessions, latest) = Default::default();
        Self { socket: connect(server), session, items, cursor, view, asks, sessions, latest }
    }

    /// Drops the connection with whatever was on its way, and goes on from the cursor.
    pub fn reconnect(&mut self, server: &Server) {
        (self.socket, self.view, self.asks) = (connect(server), Value::Null, Value::Null);
        self.watch();
    }

    fn watch(&mut self) {
        let watch = json!({"type": "watch", "session": self.session, "cursor": self.cursor});
        self.socket.send(Message::text(watch.to_string())).unwrap();
    }

    /// Takes messages in until `ready` holds.
    #[track_caller]
    pub fn until(&mut self, ready: impl Fn(&Self) -> bool) {
        while !ready(self) {
            assert_ne!(self.latest["type"], "failed", "{}", self.latest);
            match self.socket.read() {
                Ok(Message::Text(text)) => self.take(serde_json::from_str(&text).unwrap()),
                Ok(_) => {}
                Err(error) => panic!("{error}, with {} and {:#?}", self.view, self.items.last()),
            }
        }
    }

    /// Until this many turns have ended, and the status says that none is open.
    #[track_caller]
    pub fn until_turns(&mut self, count: u32) {
        self.until(|tab| {
            let ends = bodies(&tab.items, "turn-end");
            ends.last().is_some_and(|end| end["turn"] == count)
                && ["idle", "interrupted"]
                    .contains(&tab.view["status"].as_str().unwrap_or_default())
        });
    }

    #[track_caller]
    pub fn ask(&mut self) -> Value {
        self.until(|tab| !tab.asks[0].is_null());
        self.asks.take()[0].take()
    }

    /// Sends these, and gives the warning that follows, or "closed".
    pub fn complaint_about(&mut self, messages: impl IntoIterator<Item = String>) -> String {
        messages.into_iter().for_each(|text| self.socket.send(Message::text(text)).unwrap());
        loop {
            match self.socket.read() {
                Ok(Message::Text(text)) if text.contains(r#""type":"warning""#) => {
                    return text.to_string();
                }
                Ok(_) => {}
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    return "silence".into();
                }
                Err(_) => return "closed".into(),
            }
        }
    }

    fn take(&mut self, message: Value) {
        match text(&message["type"]) {
            "events" => {
                assert_eq!(message["from"], self.cursor["next"], "an event was missed or doubled");
                list(&message["updates"]).iter().for_each(|update| self.update(update));
                self.cursor = message["cursor"].clone();
            }
            "status" => self.view = message["view"].clone(),
            "asks" => self.asks = message["asks"].clone(),
            "sessions" => self.sessions = message["sessions"].clone(),
            _ => {}
        }
        self.latest = message;
    }

    fn update(&mut self, update: &Value) {
        let key = update.get("key").unwrap_or(&update["item"]["key"]);
        match (text(&update["op"]), self.items.iter_mut().rfind(|item| item["key"] == *key)) {
            ("add", None) => self.items.push(update["item"].clone()),
            ("change", Some(item)) => *item = update["item"].clone(),
            ("append", Some(item)) => {
                item["body"]["text"] =
                    [text(&item["body"]["text"]), text(&update["text"])].concat().into()
            }
            (_, item) => panic!("{update} does not fit {item:?}"),
        }
    }
}

fn connect(server: &Server) -> WebSocket<TcpStream> {
    let stream = TcpStream::connect(&server.address).unwrap();
    // Shorter than the time between two pings, so that a test that waits in vain fails.
    stream.set_read_timeout(Some(Duration::from_secs(24))).unwrap();
    let url = format!("ws://{}/api/socket?token={}", server.address, server.token);
    tungstenite::client(url, stream).unwrap().0
}
