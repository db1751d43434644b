//! HTTP/1.1 for the model server: one keep-alive connection.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::Server;
use super::reply::Ending;

/// A request as it came off the socket.
pub struct Sent {
    pub path: String,
    pub query: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

/// A response. `ending` says what happens between the two parts of its body.
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub opening: Vec<u8>,
    pub ending: Ending,
    pub closing: Vec<u8>,
}

impl Answer {
    pub fn json(status: u16, body: &Value) -> Self {
        Self {
            status,
            headers: Vec::new(),
            opening: body.to_string().into_bytes(),
            ending: Ending::Whole,
            closing: Vec::new(),
        }
    }
}

pub(super) fn serve(server: &Server, mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let answer = server.answer(receive(&mut reader)?);
        let mut out = head(&answer).into_bytes();
        push_chunk(&mut out, &answer.opening);
        if !matches!(answer.ending, Ending::Whole) {
            stream.write_all(&std::mem::take(&mut out))?;
        }
        match answer.ending {
            Ending::Whole => {}
            Ending::Pause(wait) => wait(),
            Ending::Cut => return Ok(()),
            Ending::Hang => return io::copy(&mut reader, &mut io::sink()).map(drop),
        }
        push_chunk(&mut out, &answer.closing);
        out.extend_from_slice(b"0\r\n\r\n");
        stream.write_all(&out)?;
    }
}

pub fn receive(reader: &mut impl BufRead) -> io::Result<Sent> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: HashMap<_, _> = (parsed.headers.iter())
        .map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned()))
        .collect();
    let length = headers.get("content-length").map_or(Ok(0), |length| length.parse());
    let mut body = vec![0; length.map_err(io::Error::other)?];
    Read::read_exact(reader, &mut body)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    Ok(Sent { path: path.into(), query: query.into(), headers, body })
}

fn head(answer: &Answer) -> String {
    let mut head = format!("HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", answer.status);
    if !answer.headers.iter().any(|(name, _)| name == "content-type") {
        let json = matches!(answer.opening.first(), Some(b'{' | b'['));
        head += "content-type: ";
        head += if json { "application/json\r\n" } else { "text/event-stream\r\n" };
    }
    for (name, value) in &answer.headers {
        head += &format!("{name}: {value}\r\n");
    }
    head + "\r\n"
}

fn push_chunk(out: &mut Vec<u8>, bytes: &[u8]) {
    if !bytes.is_empty() {
        out.extend_from_slice(format!("{:x}\r\n", bytes.len()).as_bytes());
        out.extend_from_slice(bytes);
        out.extend_from_slice(b"\r\n");
    }
}
