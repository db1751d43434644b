//! The one way that dsh sets up an HTTP client, for every plugin that needs one.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, redirect};

/// A client for `url`'s origin. It follows no redirect, so a key goes only where it was meant to,
/// and it obeys the proxy variables except for this machine.
///
/// For https, building it reads the system's certificates, so do that off the actors' thread.
pub fn builder(url: &Url) -> ClientBuilder {
    #[allow(deprecated, reason = "aws-lc, the alternative, takes minutes to build")]
    let ring = rustls::crypto::ring::default_provider();
    // Installing the provider fails only if it has been installed before.
    ring.install_default().ok();
    let mut builder = Client::builder()
        .user_agent(concat!("dsh/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15));
    if url.scheme() != "https" {
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// The host, if it is written as an address.
pub fn address_of(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || address_of(url).is_some_and(|ip| ip.is_loopback())
}
