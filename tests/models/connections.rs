//! Addresses, proxies and keys.

use super::*;

#[test]
fn a_key_is_never_sent_on_through_a_redirect() {
    let (world, elsewhere) = (World::new(), Model::playing([]));
    let location = format!("{}/v1/messages", elsewhere.url());
    let model = Model::playing([Reply::error(307, "").with_header("location", &location)]);
    world.run(&model, &["headless", "Hi"]).fails(1, &["redirects to", &location]);
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn the_proxy_variables_apply_to_every_host_but_this_one() {
    let (mut world, proxy, local) = (World::new(), Model::playing([]), Model::playing([]));
    world.set_env("http_proxy", &proxy.url());
    world.set_env("DEEPSEEK_BASE_URL", "http://model.invalid");
    world.dsh(&["headless", "Hi"]).ok();
    world.run(&local, &["headless", "Hi"]).ok();
    let paths = |model: &Model| model.requests().into_iter().map(|r| r.path).collect::<Vec<_>>();
    assert_eq!(paths(&proxy), ["http://model.invalid/v1/messages"]);
    assert_eq!(paths(&local), ["/v1/messages"]);
}

#[test]
fn a_base_url_works_as_people_type_it() {
    for (provider, dialect, typed, path) in [
        ("anthropic", Dialect::Anthropic, "/gateway/", "/gateway/v1/messages"),
        ("anthropic", Dialect::Anthropic, "/v1 ", "/v1/messages"),
        ("groq", Dialect::Groq, "//", "/v1/chat/completions"),
        ("groq", Dialect::Groq, "/paas/v4/chat/completions", "/paas/v4/chat/completions"),
        ("azure", Dialect::Azure, "/openai/v1?api-version=preview", "/openai/v1/responses"),
        (
            "vertex",
            Dialect::Vertex,
            "/v1/p",
            "/v1/p/publishers/anthropic/models/a%3Fb%2F..:streamRawPredict",
        ),
    ] {
        let (mut world, model) = (World::new(), Model::playing([]).speaking(dialect));
        point(&mut world, provider, &model);
        world.set_env(&format!("{}_BASE_URL", provider.to_uppercase()), &(model.url() + typed));
        world.dsh(&["models", "--test", &format!("{provider}/a?b/..")]).ok();
        assert_eq!(model.requests()[0].path, path);
    }
}

#[test]
fn what_is_missing_or_wrong_is_named_with_the_next_step() {
    let mut world = impatient("");
    let test = |world: &World, model| world.dsh(&["headless", "--model", model, "Hi"]);
    world.set_env("OPENAI_BASE_URL", "http://127.0.0.1:0");
    world.set_env("GROQ_BASE_URL", "localhost:80");
    world.set_env("OLLAMA_BASE_URL", "http://user:hunter2@127.0.0.1:0");
    test(&world, "openai/x").fails(1, &["no key", "OPENAI_API_KEY"]);
    test(&world, "groq/x").fails(1, &["http://", "GROQ_BASE_URL"]);
    test(&world, "azure/x").fails(1, &["AZURE_RESOURCE_NAME"]);
    test(&world, "antropic/x").fails(1, &["did you mean anthropic"]);
    test(&world, "ollama/x").fails(1, &["cannot reach", "ollama serve"]);
    assert!(!json!(world.events()).to_string().contains("hunter2"));
    let model = Model::playing([Reply::error(404, "\x1b[2JNo such page")]);
    world
        .run(&model, &["headless", "Hi"])
        .fails(1, &[&format!("{}/v1/messages", model.url()), "404"]);
}

#[test]
fn a_credential_command_runs_once_and_again_after_a_401() {
    let command = "[sh, -c, 'echo >> runs; echo made-up-token-$(wc -l < runs)']";
    let mut world = impatient(&providers(&format!("vertex: {{apiKeyCommand: {command}}}")));
    let model = Model::playing([read("a"), Reply::error(401, "Expired")]).speaking(Dialect::Vertex);
    world.set_env("VERTEX_BASE_URL", &model.url());
    world.dsh(&["headless", "--model", "vertex/claude-opus-5-5", "Hi"]).ok();
    let tokens: Vec<_> =
        model.requests().iter().map(|r| r.headers["authorization"].clone()).collect();
    assert_eq!(tokens, [1, 1, 2].map(|n| format!("Bearer made-up-token-{n}")));
}

#[test]
fn a_socks_proxy_carries_the_requests() {
    use std::io::{Read, Write, copy};
    let (mut world, model) = (World::new(), Model::playing([]));
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set_env("ALL_PROXY", &format!("socks5h://{}", proxy.local_addr().unwrap()));
    world.set_env("DEEPSEEK_BASE_URL", "http://model.invalid");
    let mut server = std::net::TcpStream::connect(&model.url()["http://".len()..]).unwrap();
    let asked = std::thread::spawn(move || {
        let (mut client, mut request) = (proxy.accept().unwrap().0, [0; 20]);
        client.read_exact(&mut [0; 3]).unwrap();
        client.write_all(&[5, 0]).unwrap();
        client.read_exact(&mut request).unwrap();
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || copy(&mut from, &mut to));
        copy(&mut client, &mut server).ok();
        request
    });
    assert_eq!(world.dsh(&["headless", "Hi"]).ok(), "done\n");
    assert_eq!(&asked.join().unwrap()[5..18], b"model.invalid");
}

#[test]
fn the_fallback_port_serves_when_nothing_listens_and_only_for_its_own_address() {
    let model = Model::playing([]).speaking(Dialect::LlamaCpp);
    let port = model.url().rsplit(':').next().unwrap().to_owned();
    let settings = format!("llamacpp: {{fallbackPort: {port}, baseURL: 'http://127.0.0.1:0'}}");
    let mut world = impatient(&providers(&settings));
    assert_eq!(world.dsh(&["headless", "--model", "llamacpp/m", "Hi"]).ok(), "done\n");
    world.set_env("LLAMACPP_BASE_URL", "http://127.0.0.1:0");
    world.dsh(&["headless", "--model", "llamacpp/m", "Hi"]).fails(1, &["cannot reach"]);
}
