//! `session_search`, `session_event_read` and `dsh search`.

use super::*;

fn search(query: &str) -> Reply {
    Reply::call("session_search", json!({"query": query}))
}

fn read_event(arguments: Value) -> Reply {
    Reply::call("session_event_read", arguments)
}

#[test]
fn the_model_finds_and_reads_what_was_compacted_away() {
    let world = world_with_window(16_000);
    world.write("f0", "前言\n数据库的端口是 Five-Four-Three-Two\n");
    let first = reader(14, summarises);
    world.run(&first, &["headless", "Read"]).ok();
    assert!(!String::from_utf8_lossy(&last(&first).body).contains("Five-Four"));

    let seq = of_type(&world.events(), "tool/result")[0]["seq"].clone();
    let around = read_event(json!({"seq": seq, "before": 1, "after": 1}));
    state_window(&world, 100_000, "");
    let model = Model::playing([search("端口 five-four"), around, search("端口 five-four")]);
    world.run(&model, &["resume", "Which port?"]).ok();
    let [.., found, event, again] = &last(&model).results()[..] else { panic!("three results") };
    assert!(found.contains(&format!("event {seq}, result:")) && found.contains("数据库的端口是"));
    for words in ["前言", "Five-Four-Three-Two", "read(file_path: f0)", "read(file_path: f1)"] {
        assert!(event.contains(words), "{words}: {event}");
    }
    assert_eq!(again, found, "searching and reading add no matches");
}

#[test]
fn a_long_event_is_read_in_pages_that_lose_nothing() {
    let world = World::new();
    let text = format!("start {} end", "中文é".repeat(2500));
    world.run(&Model::playing([]), &["headless", &text]).ok();
    let events = world.events();
    let seq = of_type(&events, "user/message").last().unwrap()["seq"].clone();
    let model = Model::start(move |request| match request.results().last() {
        None => read_event(json!({"seq": seq})),
        Some(page) => match page.split_once("offset=") {
            Some((_, next)) => {
                let offset: usize = next.trim_end_matches(']').parse().unwrap();
                read_event(json!({"seq": seq, "offset": offset}))
            }
            None => Reply::say("done"),
        },
    });
    world.run(&model, &["resume", "Read it back"]).ok();
    let pages = last(&model).results();
    assert_eq!(pages.len(), 2);
    assert_eq!(pages.iter().map(|page| page.lines().nth(1).unwrap()).collect::<String>(), text);
}

#[test]
fn the_model_reaches_the_sessions_of_its_own_workspace_and_no_other() {
    let (world, model) = (World::new(), Model::playing([]));
    let elsewhere = world.write(world.root.path().join("elsewhere/file"), "");
    let elsewhere = elsewhere.parent().unwrap().to_str().unwrap();
    world.run(&model, &["headless", "--cwd", elsewhere, "the walrus is private"]).ok();
    let all: Value =
        serde_json::from_str(&world.dsh(&["sessions", "--all", "--json"]).ok()).unwrap();
    let foreign = &all[0]["id"];
    world.run(&model, &["headless", "the walrus is ours"]).ok();
    let (own, events) = (world.session(), world.events());
    let seq = &of_type(&events, "user/message").last().unwrap()["seq"];

    let results = world.play(
        &[],
        [
            search("walrus"),
            read_event(json!({"seq": seq, "session_id": own})),
            read_event(json!({"seq": seq, "session_id": foreign})),
            Reply::call("session_search", json!({"query": "walrus", "session_ids": [foreign]})),
            read_event(json!({"seq": 0, "session_id": "../journals"})),
            read_event(json!({"seq": u64::MAX, "after": 3})),
            search(" \"\" "),
        ],
    );
    assert!(results[0].contains(&own) && results[1].contains("the walrus is ours"), "{results:?}");
    assert!(results[2..5].iter().all(|result| result.contains("in this workspace")), "{results:?}");
    assert!(results[5].contains("has no event") && results[6].contains("empty"), "{results:?}");
    assert!(!results.concat().contains("private"));
}

#[test]
fn people_search_words_phrases_and_chinese_text() {
    let world = World::new();
    let escaped = Reply::call_with_text("read", r#"{"file_path": "\u62a5\u544a.md"}"#);
    let model = Model::playing([escaped, Reply::say("İstanbul: Éclair au café \x1b[2J (a+b)*")]);
    world.run(&model, &["headless", "请修复数据库连接的问题"]).ok();
    let id = world.session();
    let found = |words: &[&str]| world.dsh(&[&["search"], words].concat()).ok();

    assert!(found(&["数据库"]).starts_with(&id) && found(&["库连"]).contains("user: 请修复数据库"));
    assert!(found(&["报告"]).contains("read(file_path: 报告.md)"));
    assert!(found(&["CAFÉ", "éclair"]).contains("assistant: İstanbul"));
    assert!(found(&["(a+b)*"]).contains("␛[2J"), "a query is no pattern, and text is only text");
    assert_ne!(found(&["éclair au", "café"]), "");
    assert_eq!(found(&["au éclair", "café"]), "");
    world.dsh(&["search", " "]).fails(2, &["empty"]);

    let json: Value =
        serde_json::from_str(&found(&["--json", "--session", &id[..6], "连接"])).unwrap();
    let seq = json[0]["hits"][0]["seq"].as_u64().unwrap() as usize;
    assert!(world.events()[seq].to_string().contains("请修复"));
}

#[test]
fn a_damaged_session_is_reported_and_hides_no_other() {
    let (world, model) = (World::new(), Model::playing([]));
    world.run(&model, &["headless", "a needle"]).ok();
    let sound = world.session();
    world.run(&model, &["headless", "another needle"]).ok();
    let damaged = world.session();
    world.write(world.home.join("journals").join(&damaged).join("db/CURRENT"), "rubbish");
    let ended = world.dsh(&["search", "needle"]);
    assert!(ended.stderr.contains(&damaged), "{ended:?}");
    assert!(ended.ok().contains(&sound));
}
