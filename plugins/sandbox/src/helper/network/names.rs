//! The sandbox's name server. It asks nobody: each name gets an address from a range that no real
//! host has, and a connection to that address tells which name was meant.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4, TcpStream, UdpSocket};

use parking_lot::Mutex;

pub const RESOLVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 53, 53), 53);
/// Addresses are given out from here on, in the range that is set aside for benchmarks.
const FIRST: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const MOST_NAMES: usize = 1 << 16;
const HEADER: usize = 12;
/// The type A, of the class IN.
const ADDRESS_QUERY: [u8; 4] = [0, 1, 0, 1];
const NO_SUCH_NAME: u8 = 3;

#[derive(Default)]
pub struct Names(Mutex<Vec<String>>);

impl Names {
    pub fn name_of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.0.lock().get(address.to_bits().checked_sub(FIRST)? as usize).cloned()
    }

    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
        match name.rsplit('.').next()? {
            "localhost" => return Some(Ipv4Addr::LOCALHOST),
            "" | "invalid" | "arpa" => return None,
            last if !is_plain || last.parse::<u32>().is_ok() => return None,
            _ => {}
        }
        let mut names = self.0.lock();
        let index = names.iter().position(|it| it == name).unwrap_or(names.len());
        if index == names.len() && index < MOST_NAMES {
            names.push(name.into());
        }
        (index < MOST_NAMES).then(|| Ipv4Addr::from_bits(FIRST + index as u32))
    }

    pub fn serve_datagrams(&self, socket: &UdpSocket) {
        let mut query = [0; 512];
        while let Ok((length, asker)) = socket.recv_from(&mut query) {
            self.answer(&query[..length]).map(|answer| socket.send_to(&answer, asker));
        }
    }

    pub fn serve_stream(&self, mut stream: TcpStream) {
        let mut exchange = || {
            let mut length = [0; 2];
            stream.read_exact(&mut length).ok()?;
            let mut query = vec![0; u16::from_be_bytes(length).into()];
            stream.read_exact(&mut query).ok()?;
            let answer = self.answer(&query)?;
            stream.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat()).ok()
        };
        while exchange().is_some() {}
    }

    /// A query of any other type finds that the name has no such record.
    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut labels, mut at) = (Vec::new(), HEADER);
        while let length @ 1.. = usize::from(*query.get(at).filter(|_| at < HEADER + 255)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?));
            at += 1 + length;
        }
        let question = query.get(HEADER..at + 1 + ADDRESS_QUERY.len())?;
        let address = self.address_of(&labels.join(".").to_ascii_lowercase());
        let code = if address.is_some() { 0 } else { NO_SUCH_NAME };
        let address = address.filter(|_| question.ends_with(&ADDRESS_QUERY));
        // The header has the query's id, the flags of a reply, and how many records each section has.
        let counts = [0, 1, 0, u8::from(address.is_some()), 0, 0, 0, 0];
        let mut answer = vec![query[0], query[1], 0x81, 0x80 | code];
        answer.extend(counts);
        answer.extend(question);
        if let Some(address) = address {
            // The record points at the name in the question, lives for a minute, and has four bytes
            // of data.
            answer.extend(
                [0xC0, HEADER as u8].into_iter().chain(ADDRESS_QUERY).chain([0, 0, 0, 60, 0, 4]),
            );
            answer.extend(address.octets());
        }
        Some(answer)
    }
}
