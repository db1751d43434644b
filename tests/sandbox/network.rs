//! Commands reach each other's servers, and none of the host's until that is allowed.

use std::{
    io::ErrorKind,
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use super::site::{Site, System, assert_says, everywhere};
use crate::support::bash;

/// A command that runs one line of Python with the `socket` module's names at hand.
fn python(line: &str) -> String {
    format!("python3 -c 'from socket import *; {line}'")
}

fn on_every_system(test: impl Fn(Site)) {
    everywhere(&test);
    test(Site::new(System::Container));
}

#[test]
fn the_hosts_servers_are_out_of_reach_until_the_network_is_allowed() {
    on_every_system(|site| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        let to = |address: std::net::SocketAddr| format!("(\"127.0.0.1\", {})", address.port());
        let (tcp_address, udp_address) =
            (to(tcp.local_addr().unwrap()), to(udp.local_addr().unwrap()));
        let calls = || {
            [
                format!("create_connection({tcp_address})"),
                format!("socket(AF_INET, SOCK_DGRAM).sendto(b\"x\", {udp_address})"),
                format!("socket().sendto(b\"x\", MSG_FASTOPEN, {tcp_address})"),
            ]
            .map(|line| bash(&python(&line)))
        };
        let reached = || (tcp.accept().is_ok(), udp.recv(&mut [0]).is_ok());
        let [refused, ..] = site.calls(&[], calls());
        assert_eq!(reached(), (false, false));
        let is_asked_for = site.system != System::Container;
        assert_says(
            &refused,
            &["[sandbox: ", if is_asked_for { "--allow-host" } else { "sandbox_permissions" }],
        );
        site.calls(&["--allow-network"], calls());
        assert_eq!(reached(), (true, true));
    });
}

#[test]
fn the_hosts_unix_sockets_are_out_of_reach_even_with_the_network() {
    on_every_system(|site| {
        let name = site.root.path().to_str().unwrap();
        let listeners = [
            UnixListener::bind(site.user.join("agent.sock")),
            UnixListener::bind(site.workspace.join("inside.sock")),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()),
        ];
        for flags in [&[][..], &["--allow-network"]] {
            let addresses = ["../user/agent.sock", "inside.sock", &format!("\\0{name}")];
            let connect = |to| bash(&python(&format!("socket(AF_UNIX).connect(\"{to}\")")));
            let [by_path, ..] = site.calls(flags, addresses.map(connect));
            assert_says(&by_path, &["Permission denied"]);
        }
        for listener in listeners.map(Result::unwrap) {
            listener.set_nonblocking(true).unwrap();
            assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        }
    });
}

#[test]
fn a_server_that_one_command_starts_answers_the_next() {
    everywhere(|site| {
        site.write(
            "serve.py",
            "import os, select, socket\n\
             servers = [socket.create_server(('127.0.0.1', 0)), socket.create_server('own.sock', family=socket.AF_UNIX)]\n\
             print(servers[0].getsockname()[1], flush=True)\n\
             daemon = os.fork() == 0\n\
             while daemon:\n\
             \x20   for server in select.select(servers, [], [])[0]: server.accept()[0].sendall(b'served')\n",
        );
        for flags in [&[][..], &["--allow-network"]] {
            let tcp = "print(create_connection((\"localhost\", int(input()))).recv(9))";
            let unix = "s = socket(AF_UNIX); s.connect(\"own.sock\"); print(s.recv(9))";
            let [_, over_tcp, over_unix] = site.calls(
                flags,
                [
                    bash("rm -f own.sock; python3 serve.py > port 2>&1"),
                    bash(&format!("{} < port", python(tcp))),
                    bash(&python(unix)),
                ],
            );
            assert_eq!([over_tcp.trim(), over_unix.trim()], ["b'served'"; 2]);
        }
    });
}
