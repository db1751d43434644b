//! Who may talk to the server, and what it tells a browser about its answers.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

const UPGRADE: [(&str, &str); 4] = [
    ("connection", "upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "MDEyMzQ1Njc4OWFiY2RlZg=="),
];

/// Of the page, a call, a download and the socket.
fn statuses(server: &Server, headers: &[(&str, &str)]) -> [u16; 4] {
    [
        server.send("GET /", headers, b""),
        server.send("POST /api/session/list", headers, b"{}"),
        server.send("GET /api/export?session=none&format=jsonl", headers, b""),
        server.send("GET /api/socket", &[&UPGRADE, headers].concat(), b""),
    ]
    .map(|response| response.status)
}

const SERVED: [u16; 4] = [200, 200, 404, 101];

/// The cookie, as a browser sends it back, and the key that the app keeps.
fn sign_in(server: &Server) -> (String, String) {
    let response = server.send(&format!("GET /?token={}", server.token), &[], b"");
    let key = response.headers["location"].split_once("#key=").unwrap().1;
    (response.headers["set-cookie"].split(';').next().unwrap().into(), key.into())
}

#[test]
fn neither_the_cookie_nor_the_key_opens_anything_alone() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let (cookie, key) = sign_in(&server);
    let value = cookie.split_once('=').unwrap().1;
    assert_eq!(statuses(&server, &[("cookie", &cookie)]), [200, 401, 401, 401]);
    assert_eq!(statuses(&server, &[("cookie", &cookie), ("x-dsh-key", value)])[1..], [401; 3]);
    assert_eq!(statuses(&server, &[("x-dsh-key", &key)]), [401; 4]);
    for half in [value, &key] {
        assert_eq!(statuses(&server, &[("authorization", &format!("Bearer {half}"))]), [401; 4]);
    }
    let tried = server.send("GET /?token=guess", &[("cookie", &cookie)], b"");
    assert!(!tried.headers.contains_key("location") && !tried.text().contains(&key));
    let in_url = format!("GET /api/image/{}?key={key}", "0".repeat(64));
    assert_eq!(server.send(&in_url, &[("cookie", &cookie)], b"").status, 404);
}

#[test]
fn nothing_is_served_without_the_token() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let (cookie, key) = sign_in(&server);
    let both = [("cookie", &*format!("a=é; {cookie}")), ("x-dsh-key", &key)];
    assert_eq!(statuses(&server, &both), SERVED);
    let (name, cut) = (cookie.split('=').next().unwrap(), &cookie[..cookie.len() - 1]);
    for wrong in [
        ("accept", "*/*"),
        ("cookie", cut),
        ("cookie", &format!("{name}=")),
        ("authorization", "Bearer "),
    ] {
        assert_eq!(statuses(&server, &[wrong, ("x-dsh-key", &key)]), [401; 4], "{wrong:?}");
    }
    let refused = server.send("GET /?token=", &[], b"");
    assert!(refused.status == 401 && !refused.headers.contains_key("set-cookie"));
    assert_has(&refused.text(), &["dsh web", "?token="]);
}

#[test]
fn the_token_becomes_a_cookie_that_outlives_the_server() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    for (target, place) in [("/s/a?b=1&", "/s/a?b=1"), ("//other.test/?", "/other.test/")] {
        let response = server.send(&format!("GET {target}token={}", server.token), &[], b"");
        assert_eq!(
            (response.status, response.headers["location"].split('#').next()),
            (303, Some(place))
        );
        assert_has(&response.headers["set-cookie"], &["HttpOnly", "SameSite=Lax", "Max-Age="]);
    }
    let ((cookie, key), file) = (sign_in(&server), world.home.join("web-token"));
    let both = [("cookie", &*cookie), ("x-dsh-key", &key)];
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    server.process.kill();
    assert_eq!(statuses(&Server::start(&world, &model), &both), SERVED);

    fs::remove_file(&file).unwrap();
    assert_eq!(statuses(&Server::start(&world, &model), &both), [401; 4]);
    world.write(&file, "short");
    world.dsh(&["web", "--port", "0"]).fails(1, &["web-token", "delete it"]);
}

#[test]
fn another_host_or_origin_is_refused_even_with_the_token() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let (cookie, key) = sign_in(&server);
    for foreign in [
        ("host", "other.test"),
        ("host", "localhost.other.test:3080"),
        ("host", "other.test@localhost"),
        ("origin", "http://other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        let headers = [("cookie", &*cookie), ("x-dsh-key", &key), foreign];
        assert_eq!(statuses(&server, &headers), [403; 4], "{foreign:?}");
    }
    let linked = [("cookie", &*cookie), ("x-dsh-key", &key), ("sec-fetch-site", "same-site")];
    assert_eq!(statuses(&server, &linked), [200, 403, 403, 403]);
}

#[test]
fn a_forwarded_port_and_a_named_proxy_are_served() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::with(&world, &model, &["--trusted-host", "dsh.example.test"]);
    let (cookie, key) = sign_in(&server);
    let from = |host, origin| {
        statuses(
            &server,
            &[("cookie", &cookie), ("x-dsh-key", &key), ("host", host), ("origin", origin)],
        )
    };
    assert_eq!(from("localhost:9000", "http://localhost:9000"), SERVED);
    assert_eq!(from("[::1]:9000", "http://[::1]:9000"), SERVED);
    assert_eq!(from("DSH.example.test:8443", "https://dsh.example.test:8443"), SERVED);
    assert_eq!(from(&server.address, "https://dsh.example.test"), SERVED);
    assert_eq!(from("dsh.example.test", "https://dsh.example.test:8443"), [403; 4]);
    assert_eq!(from("a.dsh.example.test", "https://a.dsh.example.test"), [403; 4]);
    let tls = server.send(
        &format!("GET /?token={}", server.token),
        &[("x-forwarded-proto", "https")],
        b"",
    );
    assert_has(&tls.headers["set-cookie"], &["; Secure"]);
    world
        .dsh(&["web", "--trusted-host", "https://dsh.example.test/"])
        .fails(1, &["cannot be a trusted host"]);
}

#[test]
fn the_app_comes_from_the_binary_under_a_strict_policy() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let page = server.request("GET /s/any/trajectory/7", b"");
    let policy = &page.headers["content-security-policy"];
    assert_has(policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
    assert!(!policy.contains("unsafe") && !policy.contains("http") && !policy.contains('*'));
    let html = page.text();
    let script = html.split('"').find(|part| part.starts_with("/assets/") && part.ends_with(".js"));
    let script = server.request(&format!("GET {}", script.unwrap()), b"");
    assert_has(&script.headers["content-type"], &["text/javascript"]);
    assert_eq!(script.headers["x-content-type-options"], "nosniff");
    for missing in ["GET /assets/none.js", "GET /api/none", "POST /"] {
        assert_eq!(server.request(missing, b"").status, 404, "{missing}");
    }
}

#[test]
fn bad_input_is_refused_in_words_and_stores_nothing() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let send = |change: Value, words: &[&str]| {
        let mut input = json!({"session": "a", "id": "m", "text": "Go", "create": {}});
        input.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        server.refuses("session/send", input, words);
    };
    send(json!({"text": " \n"}), &["empty"]);
    send(json!({"text": 7}), &["text", "expected a string"]);
    send(json!({"text": "x".repeat(8 << 20)}), &["over 8 MiB"]);
    send(json!({"session": "../a"}), &["../a"]);
    send(json!({"session": "a.1"}), &["subagent"]);
    send(json!({"create": null}), &["no session"]);
    send(json!({"create": {"workspace": "missing"}}), &["cannot use missing"]);
    send(json!({"create": {"model": "flash"}}), &["PROVIDER/MODEL"]);
    send(json!({"create": {"preset": "none"}}), &["none"]);
    let image = json!({"attachmentId": "0".repeat(64), "mediaType": "image/png", "bytes": 1, "width": 1, "height": 1});
    send(json!({"images": [image]}), &["not stored"]);
    assert_has(&server.request("POST /api/image", b"<svg/>").text(), &["PNG, JPEG, WebP or GIF"]);
    assert_eq!(server.request("POST /api/image", &vec![0; (20 << 20) + 1]).status, 413);
    assert!(world.sessions().is_empty() && model.requests().is_empty());
}

#[test]
fn a_busy_port_is_a_clear_error() {
    let (world, model) = (World::new(), Model::playing([]));
    let server = Server::start(&world, &model);
    let port = server.address.rsplit(':').next().unwrap();
    world.dsh(&["web", "--port", port]).fails(1, &[&server.address, "in use", "--port"]);
}

#[test]
fn the_agent_cannot_read_the_token() {
    let world = World::new();
    let file = world.home.join("web-token").display().to_string();
    let model = Model::playing([bash(&format!("cat {file}")), read(&file)]);
    let server = Server::start(&world, &model);
    server.say("a", "Go");
    model.wait_for_requests(3);
    let results = model.requests()[2].results();
    assert!(results.len() == 2 && !results.concat().contains(&server.token), "{results:?}");
}

#[test]
fn the_browser_is_started_with_a_ticket_that_works_once() {
    let world = World::new();
    let opener = world.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > draft && mv draft opened\n");
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", opener.parent().unwrap().display());
    let server = Server::from(Server::command(&world).env("PATH", path).env("DISPLAY", ":0"));
    world.wait_for_file("opened");
    let url = world.read("opened");
    assert!(!url.contains(&server.token));
    let line = format!("GET {}", url.trim().split_once(&server.address).unwrap().1);
    assert_has(&server.send(&line, &[], b"").headers["set-cookie"], &[&sign_in(&server).0]);
    assert_eq!(server.send(&line, &[], b"").status, 401);
}
