//! What the model gets from a page.

use super::*;

/// The result of fetching a site that always gives this response.
fn fetched(response: Vec<u8>) -> String {
    let site = Site::start(move |_| response.clone());
    allowing(&site).play(&[], [fetch(&site.url("/"))]).remove(0)
}

#[test]
fn html_becomes_markdown_without_what_a_reader_would_not_see() {
    let html = "<!doctype html><title>The guide</title><style>UNSEEN{}</style><h1>Caf&eacute;</h1>\
        <script>UNSEEN()</script><p>See <a href='/more'>more</a>.<img alt=Logo src='data:image/png;base64,UNSEEN'>\
        <ul><li>one<li>two</ul><pre><code class=language-rust>let a = 1 &lt; 2;</code></pre>\
        <table><tr><th>Key<th>Value<tr><td>a<td>b</table>";
    let result = fetched(page(200, "text/html", html));
    let parts =
        ["Title: The guide", "# Café", "[more](/more)", "Logo", "- one\n- two", "| a | b |"];
    assert_has(&result, &parts);
    assert_has(&result, &["HTTP 200", "```rust\nlet a = 1 < 2;\n```"]);
    assert!(!result.contains("UNSEEN"), "{result}");
}

#[test]
fn menus_are_left_out_and_links_do_not_garble_code() {
    let main = "<main><h2><a href=#a>Part</a></h2>See<a href=/b title=Hint> b </a>now\
        <pre><code>fn a() -&gt; <a href=/t>T_1</a></code></pre></main>";
    let result = fetched(page(200, "text/html", format!("<nav>MENU</nav>{main}")));
    assert!(
        result.ends_with("/\n\n## Part\n\nSee [b](/b) now\n\n```\nfn a() -> T_1\n```"),
        "{result}"
    );
    for unclear in ["<main></main>", "<main>a</main><main>b</main>"] {
        assert_has(&fetched(page(200, "text/html", format!("OUTSIDE{unclear}"))), &["OUTSIDE"]);
    }
}

#[test]
fn a_page_is_read_in_the_encoding_that_it_declares() {
    assert_has(
        &fetched(page(200, "Text/Plain; Charset=\"ISO-8859-1\"", b"ma\xf1ana")),
        &["mañana"],
    );
    assert_has(
        &fetched(page(200, "text/html", b"<meta charset=gbk><p>\xd6\xd0\xce\xc4")),
        &["中文"],
    );
}

#[test]
fn an_error_page_is_a_result_and_what_is_not_text_is_refused() {
    let body = r#"{"a_b": "<none>"}"#;
    assert_has(&fetched(page(404, "application/problem+json", body)), &["HTTP 404", body]);
    assert_has(&fetched(page(200, "application/zip", "PK")), &["application/zip, not text"]);
    assert_has(&fetched(page(200, "text/plain", b"\x7fELF\0\0")), &["binary, not text"]);
}

#[test]
fn a_long_page_is_cut_and_the_rest_is_kept_without_secrets() {
    let body = format!("{}\n{API_KEY}\nTHE END", "é".repeat(99_990));
    let site = Site::start(move |_| page(200, "text/plain", &body));
    let world = allowing(&site);
    let result = world.play(&[], [fetch(&site.url("/"))]).remove(0);
    assert!(!result.contains("THE END") && !result.contains(&API_KEY[..8]));
    let whole = world.read(result.rsplit_once(" in ").unwrap().1.trim_end_matches(']'));
    assert!(whole.ends_with("THE END") && !whole.contains(API_KEY));
    assert!(site.visits()[0].headers.values().all(|value| !value.contains(API_KEY)));
}

#[test]
fn a_huge_or_tangled_page_gives_its_start() {
    let reopened: String = (0..300).map(|n| format!("<b id={n}>")).collect();
    for (content_type, rest) in [
        ("text/plain", "a line\n".repeat(2_000_000)),
        ("text/html", "<div>".repeat(500_000)),
        ("text/html", format!("<p>{reopened}{}", "<p>x".repeat(500_000))),
    ] {
        let result = fetched(page(200, content_type, format!("THE START {rest}")));
        assert_has(&result, &["THE START", "its end was not read"]);
        assert!(result.len() < 101_000);
    }
}

#[test]
fn the_deepest_nesting_of_any_kind_fits_the_stack() {
    let tags = ["<blockquote>", "<ul><li>", "<table><tr><td>", "<span><b>", "<pre><code>"];
    let html = tags.map(|tags| format!("<section>{}x</section>", tags.repeat(200)));
    let site = Site::start(move |sent| {
        page(200, "text/html", format!("SHALLOW{}", html[sent.path[1..].parse::<usize>().unwrap()]))
    });
    let results =
        allowing(&site).play(&[], (0..tags.len()).map(|n| fetch(&site.url(&format!("/{n}")))));
    results.iter().for_each(|result| assert_has(result, &["SHALLOW"]));
}

#[test]
fn a_pdf_gives_its_text() {
    let pdf = crate::files::formats::pdf(&["Findings", "Method"]);
    let result = fetched(page(200, "application/pdf", pdf));
    assert_has(&result, &["--- page 1 ---\nFindings\n--- page 2 ---\nMethod"]);
}
