//! The limits of the web server.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::*;
use crate::web::{server::Server, tab::Tab};

/// The answer to a body of this size, which is sent in pieces for as long as the server takes them.
fn post(world: &World, path: &str, size: usize) -> String {
    let server = Server::start(world, &Model::playing([]));
    let (address, token) = (&server.address, &server.token);
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\nconnection: close\r\ncontent-length: {size}\r\n\r\n"
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(head.as_bytes()).unwrap();
    let piece = vec![b' '; 1 << 20];
    let mut lengths = (0..size).step_by(piece.len()).map(|sent| piece.len().min(size - sent));
    lengths.try_for_each(|length| stream.write_all(&piece[..length])).ok();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok();
    String::from_utf8_lossy(&answer).into()
}

#[test]
fn a_web_call_is_refused_past_its_limit() {
    check_past(&[
        ("A call of the web API", "is over", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            server.request("POST /api/session/list", padded("{}", n).as_bytes()).text()
        }),
        ("An editor's message over", "body too large", |world, n| post(world, "/acp", n)),
        ("An uploaded archive", "that is over", |world, n| post(world, "/api/import", n)),
        ("A WebSocket message", "closed", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            Tab::blank(&server).complaint_about([padded("{}", n)])
        }),
        ("Sessions that a tab watches", "sessions at most", |world, n| {
            let server = Server::start(world, &Model::playing([]));
            server.say("a", "Go");
            let mut tab = Tab::open(&server, "a");
            let cursor = tab.cursor.clone();
            let watch =
                |it| json!({"type": "watch", "session": format!("s{it}"), "cursor": cursor});
            tab.complaint_about((1..n).map(|it| watch(it).to_string()))
        }),
        ("Images in a web message", "images at most", |world, n| {
            let image = json!({"attachmentId": "0".repeat(64), "mediaType": "image/png", "bytes": 1, "width": 1, "height": 1});
            let message = json!({"session": "a", "id": "m", "text": "Go", "create": {}, "images": vec![image; n]});
            Server::start(world, &Model::playing([])).try_call("session/send", message).unwrap_err()
        }),
    ]);
}
