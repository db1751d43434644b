//! Signing in, against the official SDK's authorisation server on loopback.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::*;

/// The server's URL comes with it.
fn guarded(world: &World) -> (Running, String) {
    let mut node = world.program(node());
    let server = Running::start(
        node.arg(official(world)).arg("http").env("NODE_PATH", everything::packages()),
    );
    wait_until("the server listens", || server.stdout().ends_with('\n'));
    let url = server.stdout().trim().to_owned();
    install(world, json!({"shop": {"url": url}}));
    (server, url)
}

/// Starts a sign-in, and gives the page that it shows.
fn begin(world: &World) -> (Running, String) {
    let login = Running::start(&mut world.command(&["mcp", "login", "shop", "--no-open"]));
    wait_until("dsh shows the page", || login.stderr().contains("paste here"));
    let page =
        login.stderr().lines().find(|line| line.starts_with("http://127.0.0.1")).unwrap().into();
    (login, page)
}

/// Follows redirects, as a browser does. Gives the status.
fn browse(world: &World, url: &str) -> String {
    let script = "fetch(process.argv[1]).then((it) => console.log(String(it.status)))";
    Running::start(world.program(node()).args(["-e", script, url])).wait().ok().trim().into()
}

#[test]
fn a_sign_in_lasts_is_renewed_stays_private_and_can_be_ended() {
    let world = World::new();
    let (server, url) = guarded(&world);
    assert_has(&world.dsh(&["mcp", "list"]).ok(), &["failed", "dsh mcp login shop"]);
    let (login, page) = begin(&world);
    assert_has(&page, &["code_challenge_method=S256", "resource="]);
    assert_eq!(browse(&world, &page), "200");
    assert_eq!(login.wait().ok(), "Signed in to shop.\n");

    let keys = world.home.join(".credentials.yaml");
    assert_eq!(keys.metadata().unwrap().permissions().mode() & 0o077, 0);
    for revoked in 1..=2 {
        let results = world.play(&[], [Reply::call("mcp__shop__whoami", json!({}))]);
        assert_eq!(results, ["\"the bearer of [secret removed by dsh]\""]);
        server.signal(Signal::USR2);
        wait_until("the tokens are revoked", || {
            server.stdout().matches("revoked").count() == revoked
        });
    }
    assert_has(&world.dsh(&["mcp", "list"]).ok(), &["ready"]);

    install(&world, json!({"shop": {"url": format!("{url}?another")}}));
    assert_has(&world.dsh(&["mcp", "list"]).ok(), &["failed", "dsh mcp login shop"]);
    install(&world, json!({"shop": {"url": url}}));
    assert_eq!(world.dsh(&["mcp", "logout", "shop"]).ok(), "Signed out of shop.\n");
    assert!(!world.read(keys).contains("MCP_"));
    assert_has(&world.dsh(&["mcp", "list"]).ok(), &["failed"]);
}

#[test]
fn only_an_answer_with_the_sign_ins_own_state_ends_it() {
    let world = World::new();
    let _server = guarded(&world);
    let (login, page) = begin(&world);
    let field = |name: &str| page.split(['?', '&']).find_map(|it| it.strip_prefix(name)).unwrap();
    let back = field("redirect_uri=").replace("%3A", ":").replace("%2F", "/");
    assert_eq!(browse(&world, &format!("{back}?code=planted&state=guessed")), "404");
    browse(&world, &format!("{back}?error=access_denied&state={}", field("state=")));
    login.wait().fails(1, &["refused: access_denied"]);
    world.dsh(&["mcp", "login", "absent"]).fails(1, &["there is no server"]);
}
