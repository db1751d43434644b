//! A web server on loopback that remembers what it was sent.

use std::{
    io::{BufReader, Write},
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex},
    thread,
};

use crate::support::model::{Sent, receive};

pub struct Site {
    pub address: SocketAddr,
    visits: Arc<Mutex<Vec<Sent>>>,
}

impl Site {
    /// `answer` gives a whole response, which the end of the connection ends.
    pub fn start(answer: impl Fn(&Sent) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap(), visits: Arc::default() };
        let visits = site.visits.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(sent) = receive(&mut BufReader::new(&stream)) else { continue };
                let response = answer(&sent);
                visits.lock().unwrap().push(sent);
                // The client hangs up on what it does not want.
                stream.write_all(&response).ok();
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The requests since the last call.
    pub fn visits(&self) -> Vec<Sent> {
        std::mem::take(&mut self.visits.lock().unwrap())
    }
}

pub fn page(status: u16, content_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head =
        format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-type: {content_type}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

pub fn redirect(to: &str) -> Vec<u8> {
    format!("HTTP/1.1 307 \r\nconnection: close\r\nlocation: {to}\r\n\r\n").into()
}
