//! Where `web_fetch` will and will not connect.

use super::*;

fn inner_site() -> Site {
    Site::start(|_| page(200, "text/plain", "inner page"))
}

#[test]
fn loopback_is_refused_by_name_and_by_address_until_it_is_allowed() {
    let (world, site) = (World::new(), inner_site());
    let hosts = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"];
    let fetches = || hosts.map(|host| fetch(&format!("http://{host}:{}/", site.address.port())));
    for result in world.play(&["--permission", "danger-full-access"], fetches()) {
        assert_has(&result, &["not a public address", "allowHosts"]);
    }
    assert!(site.visits().is_empty());

    world.patch("- {id: tool-web-fetch, config: {allowPrivate: true}}");
    let results = world.play(&[], fetches().into_iter().take(3));
    results.iter().for_each(|result| assert_has(result, &["inner page"]));
}

#[test]
fn each_redirect_is_checked() {
    let inner = inner_site();
    let (inside, by_name) = (inner.url("/"), format!("http://localhost:{}/", inner.address.port()));
    let site = Site::start(move |sent| match sent.path.as_str() {
        "/old/page" => redirect("../new"),
        "/new" => page(200, "text/plain", "moved here"),
        "/inside" => redirect(&inside),
        "/by-name" => redirect(&by_name),
        "/file" => redirect("file:///no-such-file"),
        _ => redirect("/loop"),
    });
    let paths = ["/old/page", "/inside", "/by-name", "/file", "/loop"];
    let results = allowing(&site).play(&[], paths.map(|path| fetch(&site.url(path))));
    assert_has(&results[0], &[&site.url("/new"), "moved here"]);
    assert_has(&results[1], &["not a public address"]);
    assert_has(&results[2], &["not a public address"]);
    assert_has(&results[3], &["file:"]);
    assert_has(&results[4], &["5 redirects"]);
    assert!(inner.visits().is_empty());
}

#[test]
fn a_bad_url_is_explained_and_nothing_is_sent() {
    let site = inner_site();
    let address = site.address;
    let (urls, words): (Vec<_>, Vec<_>) = [
        (address.to_string(), "whole URL"),
        (format!("ftp://{address}/"), "ftp:"),
        (format!("http://ana:word@{address}/"), "password"),
        (site.url(&"/a".repeat(1100)), "2048"),
    ]
    .into_iter()
    .unzip();
    let results = allowing(&site).play(&[], urls.iter().map(|url| fetch(url)));
    results.iter().zip(words).for_each(|(result, word)| assert_has(result, &[word]));
    assert!(site.visits().is_empty());
}

#[test]
fn the_proxy_is_used_only_if_asked_for_and_opens_no_refused_address() {
    let (proxy, site) = (Site::start(|_| page(200, "text/plain", "by proxy")), inner_site());
    // Loopback is never proxied, but this way of writing it is not taken for loopback.
    let url = format!("http://[::ffff:127.0.0.1]:{}/", site.address.port());
    let mut world = World::new();
    world.set_env("HTTP_PROXY", &proxy.url(""));
    for (config, expected, proxied) in [
        ("{useProxy: true}", "not a public address", 0),
        ("{useProxy: true, allowPrivate: true}", "by proxy", 1),
        ("{allowPrivate: true}", "inner page", 0),
    ] {
        world.patch(&format!("- {{id: tool-web-fetch, config: {config}}}"));
        assert_has(&world.play(&[], [fetch(&url)])[0], &[expected]);
        assert_eq!(proxy.visits().len(), proxied, "{config}");
    }
}
