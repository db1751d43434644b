//! Which URLs `web_fetch` takes unasked. The names are made up, and a proxy on loopback answers for them.

use super::*;
use crate::access::terminal::Terminal;

fn behind_a_proxy() -> (World, Site) {
    let proxy = Site::start(|_| {
        page(
            200,
            "text/html",
            "<a href='../next'>Next</a> <a href='http://other.invalid/a'>Other</a>",
        )
    });
    let mut world = World::new();
    world.set_env("HTTP_PROXY", &proxy.url(""));
    // No name server is asked.
    world.set_env("RES_OPTIONS", "attempts:0");
    world.patch("- {id: tool-web-fetch, config: {useProxy: true}}");
    (world, proxy)
}

#[test]
fn only_what_the_user_or_a_page_gave_is_fetched_unasked() {
    let (world, proxy) = behind_a_proxy();
    let given =
        ["http://docs.invalid/a/b", "http://docs.invalid/next", "http://other.invalid/a#part"];
    let composed = [
        "http://docs.invalid/a/b?data=1",
        "http://docs.invalid/a/b?data=1",
        "http://third.invalid/",
    ];
    let model = Model::playing(given.into_iter().chain(composed).map(fetch));
    world.run(&model, &["headless", "Read it (http://docs.invalid/a/b)."]).ok();
    let results = model.requests().last().unwrap().results();
    results[..3].iter().for_each(|result| assert_has(result, &["HTTP 200"]));
    results[3..].iter().for_each(|result| assert_has(result, &["--allow-host", ".invalid:80"]));
    assert_eq!(proxy.visits().len(), 3);
}

#[test]
fn any_other_url_follows_the_network_policy() {
    let (world, proxy) = behind_a_proxy();
    for flags in [&["--allow-host", "*.invalid"][..], &["--allow-network"]] {
        assert_has(&world.play(flags, [fetch("http://docs.invalid/?q=1")])[0], &["HTTP 200"]);
    }
    let model = Model::playing(["http://docs.invalid/?q=1", "http://docs.invalid/?q=2"].map(fetch));
    let mut terminal = Terminal::start(&world, &model, &["headless", "Do the task"]);
    assert_has(&terminal.allow("s"), &["web_fetch asks for network", "http://docs.invalid/?q=1"]);
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(proxy.visits().len(), 4);
}

#[test]
fn the_flag_opens_a_local_server_too() {
    let site = Site::start(|_| page(200, "text/plain", "inner page"));
    let flags = ["--allow-host", &format!("localhost:{}", site.address.port())];
    assert_has(&World::new().play(&flags, [fetch(&site.url("/"))])[0], &["inner page"]);
}

#[test]
fn a_redirect_does_not_get_round_a_deny_rule() {
    let denied = Site::start(|_| page(200, "text/plain", "inner page"));
    let there = format!("localhost:{}", denied.address.port());
    let to = format!("http://{there}/");
    let site = Site::start(move |_| redirect(&to));
    let world = allowing(&site);
    let permissions = json!({"permissions": {"deny": ["WebFetch(domain:localhost)"]}});
    world.write(".claude/settings.json", permissions.to_string());
    let results = world.play(&["--allow-host", &there], [fetch(&site.url("/"))]);
    assert_has(&results[0], &["was not followed", "WebFetch(domain:localhost)"]);
    assert_eq!((site.visits().len(), denied.visits().len()), (1, 0));
}
