//! Lets a request through only with a known Host, no foreign Origin, and the token.
//!
//! A browser holds two halves in the token's place. One is a cookie, which it also sends to every
//! other port of the host. The other is a key, which the app keeps where only its own origin can read.

use std::{net::IpAddr, sync::Arc};

use anyhow::{Result, ensure};
use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use parking_lot::Mutex;

use super::{Refusal, Token};

/// Every response gets these headers, but for any that its route has set.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; \
         connect-src 'self'; frame-src 'self'; img-src 'self' blob: data:; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Browsers keep no cookie for longer than this.
const COOKIE_SECONDS: u32 = 400 * 24 * 3600;

/// Marks a request that has the cookie alone. It gets the app's own files, which are no secret.
#[derive(Clone)]
pub struct AppOnly;

pub struct Guard {
    pub token: Token,
    cookie: Token,
    key: Token,
    /// A ticket stands in for the token once.
    ticket: Mutex<Option<Token>>,
    bound: IpAddr,
    trusted: Vec<Authority>,
}

impl Guard {
    pub fn new(token: Token, bound: IpAddr, trusted_hosts: &[String]) -> Result<Self> {
        let mut trusted = Vec::new();
        for name in trusted_hosts {
            let host = authority(name).filter(|_| !name.contains('*'));
            ensure!(
                host.is_some(),
                "{name:?} cannot be a trusted host; give one name as the browser's address has it, such as dsh.example.com or dsh.example.com:8443"
            );
            trusted.extend(host);
        }
        let (cookie, key) = (token.derived("dsh web cookie"), token.derived("dsh web key"));
        Ok(Self { token, cookie, key, ticket: Mutex::default(), bound, trusted })
    }

    /// A ticket goes on the browser's command line, which other users of the machine can read.
    pub fn issue_ticket(&self) -> Result<String> {
        Ok(self.ticket.lock().insert(Token::random()?).as_str().into())
    }

    /// A name that someone else controls could be pointed at this address. The port may be a forward's.
    fn knows(&self, host: &Authority) -> bool {
        let is_trusted = |it: &Authority| it == host || it.port().is_none() && *it == *host.host();
        let is_own = match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => {
                address.is_loopback() || address == self.bound || self.bound.is_unspecified()
            }
            Err(_) => host.host().eq_ignore_ascii_case("localhost"),
        };
        is_own || self.trusted.iter().any(is_trusted)
    }

    fn check_source(&self, request: &Request) -> Result<(), String> {
        let named = text(request, "host").unwrap_or_default();
        let Some(host) = authority(named).filter(|host| self.knows(host)) else {
            return Err(format!(
                "this server does not answer to {named:?}; if that is your proxy, name it with --trusted-host"
            ));
        };
        let is_own = match (text(request, "origin"), text(request, "sec-fetch-site")) {
            // A proxy may put its own target in Host.
            (Some(origin), _) => ["http://", "https://"]
                .iter()
                .find_map(|scheme| authority(origin.strip_prefix(scheme)?))
                .is_some_and(|origin| origin == host || self.trusted.contains(&origin)),
            // Any page may link to the app, but none may make it do or give anything.
            (None, Some("cross-site" | "same-site")) => is_page(request),
            (None, _) => true,
        };
        is_own.then_some(()).ok_or_else(|| {
            "the request comes from another site; if that is your proxy, name it with --trusted-host"
                .into()
        })
    }

    fn has_cookie(&self, request: &Request) -> bool {
        let name = self.token.cookie_name();
        // Other servers on this host share the header, and their cookies need not be ASCII.
        let lines = request.headers().get_all(header::COOKIE).iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let cookies = cookies.filter_map(|cookie| str::from_utf8(cookie).ok());
        let mut cookies = cookies.filter_map(|it| it.trim().strip_prefix(&name)?.strip_prefix('='));
        cookies.any(|shown| self.cookie.is(shown))
    }

    fn has_key(&self, request: &Request) -> bool {
        text(request, "x-dsh-key").or(in_url(request, "key")).is_some_and(|it| self.key.is(it))
    }

    fn has_token(&self, request: &Request) -> bool {
        let bearer = text(request, "authorization").and_then(|it| it.strip_prefix("Bearer "));
        let in_url = in_url(request, "token");
        bearer.into_iter().chain(in_url).any(|shown| self.token.is(shown))
            || in_url.is_some_and(|it| self.ticket.lock().take_if(|ticket| ticket.is(it)).is_some())
    }

    /// Moves the token from the address bar, and so from the history, into the two halves.
    fn sign_in(&self, request: &Request) -> Response {
        let pairs = request.uri().query().unwrap_or_default().split('&');
        let rest: Vec<_> = pairs.filter(|pair| !pair.starts_with("token=")).collect();
        // A path that starts with two slashes would name another host.
        let path = request.uri().path().trim_start_matches(['/', '\\']);
        let place = format!(
            "/{path}{}{}#key={}",
            if rest.is_empty() { "" } else { "?" },
            rest.join("&"),
            self.key.as_str()
        );
        let is_tls = text(request, "x-forwarded-proto") == Some("https");
        let cookie = format!(
            "{}={}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{}",
            self.token.cookie_name(),
            self.cookie.as_str(),
            if is_tls { "; Secure" } else { "" }
        );
        ([(header::SET_COOKIE, cookie)], Redirect::to(&place)).into_response()
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let source = guard.check_source(&request);
    let (has_token, has_cookie) =
        (source.is_ok() && guard.has_token(&request), guard.has_cookie(&request));
    let is_admitted = has_token || has_cookie && guard.has_key(&request);
    let gets_app = has_cookie && !request.uri().path().starts_with("/api/");
    if !is_admitted {
        request.extensions_mut().insert(AppOnly);
    }
    let refuse = |status, why: String| match is_page(&request) {
        true => (status, format!("dsh: {why}.\n")).into_response(),
        false => Refusal(status, why).into_response(),
    };
    let mut response = if let Err(why) = source {
        refuse(StatusCode::FORBIDDEN, why)
    } else if !is_admitted && !gets_app {
        let why =
            "this needs the token; open the address that \"dsh web\" printed, with its ?token=";
        refuse(StatusCode::UNAUTHORIZED, why.into())
    } else if has_token && is_page(&request) && in_url(&request, "token").is_some() {
        guard.sign_in(&request)
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        let entry = response.headers_mut().entry(HeaderName::from_static(name));
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A header that is not text counts as one that is there and wrong.
fn text<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains('@'))
}

fn in_url<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// Whether a person may be opening it in a tab.
fn is_page(request: &Request) -> bool {
    request.method() == Method::GET
        && !request.uri().path().starts_with("/api/")
        && !request.headers().contains_key(header::UPGRADE)
        && text(request, "accept") != Some("text/event-stream")
        && text(request, "sec-fetch-dest").is_none_or(|it| it == "document")
}
