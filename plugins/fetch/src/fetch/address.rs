//! Where `web_fetch` may connect. The address that is checked is the one that is connected to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use dsh_actors::{seams::Host, tool::ToolError};
use reqwest::{ClientBuilder, Url};
use schemars::JsonSchema;
use serde::Deserialize;

const LONGEST_URL: usize = 2048;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Reach {
    /// Hosts that may be fetched unasked whatever their address, each as `HOST` or `HOST:PORT`.
    allow_hosts: Vec<Host>,
    /// Allows every address, unasked.
    allow_private: bool,
    /// Obeys the proxy variables. The proxy then chooses the address, so it must be trusted to.
    use_proxy: bool,
}

impl Reach {
    /// Whether there is nothing to ask: this row allows it, or no answer could.
    pub fn settles(&self, url: &Url, host: &Host) -> bool {
        let is_private = dsh_actors::http::address_of(url).is_some_and(|ip| !is_public(ip));
        self.allows(host) || is_private || dsh_actors::http::is_loopback(url)
    }

    fn allows(&self, host: &Host) -> bool {
        self.allow_private || self.allow_hosts.iter().any(|it| it.covers(host))
    }

    /// A client that can connect to `url`'s checked addresses only. If the user `has_named` its
    /// host, any address will do.
    pub async fn client_for(&self, url: &Url, has_named: bool) -> Result<ClientBuilder, ToolError> {
        let (host, port) = host_and_port(url)?;
        let addresses: Vec<SocketAddr> = match dsh_actors::http::address_of(url) {
            Some(ip) => vec![(ip, port).into()],
            None => match tokio::net::lookup_host((host, port)).await {
                Ok(found) => found.collect(),
                // Behind a proxy, outside names often resolve only there.
                Err(_) if self.use_proxy => Vec::new(),
                Err(error) => return Err(self.unreachable(url, error)),
            },
        };
        if !has_named {
            self.check(host, port, &addresses)?;
        }
        let builder = dsh_actors::http::builder(url).resolve_to_addrs(host, &addresses);
        Ok(if self.use_proxy { builder } else { builder.no_proxy() })
    }

    fn check(&self, host: &str, port: u16, addresses: &[SocketAddr]) -> Result<(), ToolError> {
        let with_port = Host::new(host, Some(port));
        let allowed = self.allows(&with_port);
        match addresses.iter().find(|address| !allowed && !is_public(address.ip())) {
            None => Ok(()),
            Some(address) => Err(ToolError::new(
                "WEB_ADDRESS_REFUSED",
                format!(
                    "{with_port} is at {}, which is not a public address, so nothing was sent. The \
                     user can run with --allow-host {with_port}, or add it to allowHosts in the row tool-web-fetch.",
                    address.ip()
                ),
            )),
        }
    }

    pub fn unreachable(&self, url: &Url, error: impl Into<anyhow::Error>) -> ToolError {
        let mut message = format!("cannot reach {url}: {:#}", error.into());
        let proxies = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
        if !self.use_proxy && proxies.iter().any(|name| std::env::var_os(name).is_some()) {
            message +=
                ". The proxy is not used unless the user sets useProxy in the row tool-web-fetch.";
        }
        ToolError::new("WEB_UNREACHABLE", message)
    }
}

pub fn host_of(url: &Url) -> Result<Host, ToolError> {
    host_and_port(url).map(|(host, port)| Host::new(host, Some(port)))
}

fn host_and_port(url: &Url) -> Result<(&str, u16), ToolError> {
    let problem = match (url.scheme(), url.host_str(), url.port_or_known_default()) {
        _ if url.as_str().len() > LONGEST_URL => format!("is longer than {LONGEST_URL} bytes"),
        _ if !url.username().is_empty() || url.password().is_some() => {
            "holds a user name or a password".into()
        }
        ("http" | "https", Some(host), Some(port)) => return Ok((host, port)),
        (scheme, ..) => format!("starts with {scheme}: and not http: or https:"),
    };
    Err(ToolError::new(
        "WEB_URL_REFUSED",
        format!("the URL, or one that it redirects to, {problem}"),
    ))
}

/// This follows IANA's registries of special-purpose addresses.
fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    let special = matches!(
        ip.octets(),
        [0 | 224.., ..] // this network; multicast, reserved and broadcast
            | [100, 64..=127, ..] // carrier NAT
            | [192, 0, 0, _] // protocol assignments
            | [198, 18 | 19, ..] // benchmarking
            | [168, 63, 129, 16] // Azure's host services, on an address that looks public
    );
    !(special || ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4((u32::from(high) << 16 | u32::from(low)).into()),
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn public(host: &str) -> bool {
        let url = Url::parse(&format!("http://{host}/")).unwrap();
        is_public(dsh_actors::http::address_of(&url).unwrap())
    }

    #[test]
    fn only_public_addresses_pass_however_they_are_spelled() {
        let refused = "127.0.0.1 127.9.9.9 127.1 2130706433 0x7f000001 0177.0.0.1 0 0.1.2.3 10.0.0.1 \
            172.16.0.0 172.31.255.255 192.168.1.1 169.254.0.9 100.64.0.0 100.127.255.255 192.0.0.8 \
            192.0.2.1 198.19.0.1 224.0.0.1 255.255.255.255 [::] [::1] [fe80::1] [fc00::1] [fd12::1] \
            [fec0::1] [ff02::1] [::127.0.0.1] [::ffff:10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] \
            [2002:7f00:1::] [2001::1] [2001:db8::1]";
        let passed = "1.1.1.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 \
            100.128.0.0 169.253.0.1 223.255.255.255 [2606:4700::1] [2001:4860::1] [::ffff:1.1.1.1] \
            [64:ff9b::1.1.1.1]";
        refused.split_whitespace().for_each(|host| assert!(!public(host), "{host}"));
        passed.split_whitespace().for_each(|host| assert!(public(host), "{host}"));
    }

    #[test]
    fn one_private_address_among_public_ones_refuses_a_host_unless_it_is_allowed() {
        let addresses = ["1.1.1.1:80", "10.0.0.1:80"].map(|address| address.parse().unwrap());
        let passes = |allowed: &str| {
            let reach =
                Reach { allow_hosts: allowed.parse().into_iter().collect(), ..Default::default() };
            reach.check("wiki.test", 80, &addresses).is_ok()
        };
        assert!(passes("Wiki.test") && passes("wiki.test:80"));
        assert!(!passes("wiki.test:81") && !passes("test") && !passes(""));
    }
}
