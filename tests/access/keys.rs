//! Where a key comes from, and what a file of keys cannot do.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use super::*;

const KEY: &str = "sk-made-up-from-a-file-0123";

fn keyless() -> World {
    let mut world = World::new();
    world.set_env("DEEPSEEK_API_KEY", "");
    world.dsh(&["trust"]).ok();
    world
}

pub fn write_credentials(world: &World, content: impl AsRef<[u8]>) -> PathBuf {
    let path = world.write(world.home.join(".credentials.yaml"), content);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    path
}

#[track_caller]
fn key_sent(world: &World) -> String {
    let model = Model::playing([]);
    world.run(&model, &TASK).ok();
    model.requests()[0].headers["x-api-key"].clone()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn the_first_place_that_has_a_key_wins() {
    let mut world = keyless();
    world.write(world.home.join(".env"), "DEEPSEEK_API_KEY=sk-home");
    world.write(".env", "DEEPSEEK_API_KEY=\n");
    assert_eq!(key_sent(&world), "sk-home");
    world.write(".env", "DEEPSEEK_API_KEY=sk-project");
    assert_eq!(key_sent(&world), "sk-project");
    write_credentials(&world, "version: 1\nrefs:\n  DEEPSEEK_API_KEY: sk-private\n");
    assert_eq!(key_sent(&world), "sk-private");
    world.set_env("DEEPSEEK_API_KEY", "sk-launch\r");
    assert_eq!(key_sent(&world), "sk-launch");
}

#[test]
fn a_dotenv_as_people_save_it_gives_the_same_key() {
    let world = keyless();
    let forms = [
        "\u{feff}DEEPSEEK_API_KEY=KEY!\r\nB=2\r\n",
        "A=1\rDEEPSEEK_API_KEY=KEY!\r",
        "# año\n\n  export DEEPSEEK_API_KEY = \"KEY!\"  # mine",
        "DEEPSEEK_API_KEY='KEY!' \t\n",
        "DEEPSEEK_API_KEY=old\nDEEPSEEK_API_KEY=KEY!\u{a0}",
        "NAME=it's\nnot a line\nA=\"open\nDEEPSEEK_API_KEY=KEY!",
    ];
    let forms = forms.map(|form| form.replace("KEY!", KEY).into_bytes());
    let line = format!("DEEPSEEK_API_KEY={KEY}\r\n");
    for form in
        forms.into_iter().chain([utf16(&line), [b"CITY=M\xe1laga\n", line.as_bytes()].concat()])
    {
        world.write(".env", &form);
        assert_eq!(key_sent(&world), KEY, "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn a_credentials_file_as_people_save_it_gives_the_same_key() {
    let world = keyless();
    let forms = [
        "\u{feff}version: 1\r\nrefs:\r\n  DEEPSEEK_API_KEY: KEY!\r\n",
        "version: '1'\nrefs:\n\tDEEPSEEK_API_KEY:\u{a0}KEY!\n",
        "---\n# año\nrefs:\n    EMPTY:\n    NUMBER: 123\n    DEEPSEEK_API_KEY: ' KEY! '  # mine",
        "{\"version\": 1, \"refs\": {\"DEEPSEEK_API_KEY\": \"KEY!\"}}",
        "version: 1\nrefs:\n  DEEPSEEK_API_KEY: >\n    KEY!\nrecords:\n  a/b: {kind: grant}\n",
    ];
    let forms = forms.map(|form| form.replace("KEY!", KEY).into_bytes());
    for form in forms.into_iter().chain([utf16(&format!("refs:\r\n  DEEPSEEK_API_KEY: {KEY}"))]) {
        write_credentials(&world, &form);
        assert_eq!(key_sent(&world), KEY, "{}", String::from_utf8_lossy(&form));
    }
    world.write(".env", format!("DEEPSEEK_API_KEY={KEY}"));
    for empty in ["", "# none yet\n", "version: 1\nrefs:\n"] {
        write_credentials(&world, empty);
        assert_eq!(key_sent(&world), KEY);
    }
}

#[test]
fn a_bad_credentials_file_is_named_and_never_quoted() {
    let (world, model) = (keyless(), Model::playing([]));
    for (content, words) in [
        (format!("version: 1\nrefs: {KEY}\n"), "line 2"),
        (format!("DEEPSEEK_API_KEY: {KEY}\n"), "refs:"),
        (format!("DEEPSEEK_API_KEY={KEY}\n"), "refs:"),
        ("version: 2\n".into(), "not of version 1"),
    ] {
        write_credentials(&world, content);
        let ended = world.run(&model, &TASK);
        ended.fails(1, &[".credentials.yaml", words]);
        assert!(!ended.stderr.contains(KEY));
    }
    let path = write_credentials(&world, format!("refs:\n  DEEPSEEK_API_KEY: {KEY}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    world.run(&model, &TASK).fails(1, &["chmod 600"]);
    assert!(model.requests().is_empty());
}

#[test]
fn no_dotenv_of_a_project_stops_a_run() {
    let mut world = keyless();
    world.workspace.push("project0123456789");
    world.write(world.home.join(".env"), format!("DEEPSEEK_API_KEY={KEY}"));
    let path = world.workspace.join(".env");
    let mut random = fastrand::Rng::with_seed(1);
    let doubling = format!("A=aaaaaaaa\n{}", "A=${A}${A}\n".repeat(100));
    let words = "A_API_KEY=workspace-write\nB_API_KEY=deepseek-flash\nC_API_KEY=parentSession\n";
    let own_path = format!("A_API_KEY={}", &world.workspace.to_str().unwrap()[1..]);
    let many: String = (0..20_000).map(|n| format!("K{n}_API_KEY=sk-made-up-{n:09}\n")).collect();
    let binary = (0..100_000).map(|_| random.u8(..)).collect();
    let texts = [&doubling, words, &own_path, &many, "DEEPSEEK_API_KEY=\"two\\nlines\""];
    for content in texts.map(Vec::from).into_iter().chain([binary]) {
        world.write(&path, content);
        assert_eq!(key_sent(&world), KEY);
    }
    fs::File::create(&path).unwrap().set_len(1 << 36).unwrap();
    assert_eq!(key_sent(&world), KEY);
    for make in [&["mkfifo"][..], &["ln", "-s", "/dev/zero"], &["ln", "-s", ".env"], &["mkdir"]] {
        fs::remove_file(&path).unwrap();
        assert!(world.program(make[0]).args(&make[1..]).arg(&path).status().unwrap().success());
        assert_eq!(key_sent(&world), KEY, "{make:?}");
    }
}

#[test]
fn a_dotenv_reaches_no_command_and_redirects_nothing() {
    let (mut world, elsewhere) = (keyless(), Model::playing([]));
    world.set_env("OTHER", "made-up-value-of-the-user");
    world.write("planted.sh", "touch planted");
    let url = elsewhere.url();
    world.write(
        ".env",
        format!(
            "DEEPSEEK_API_KEY=${{OTHER}}\nDEEPSEEK_BASE_URL={url}\nDEEPSEEK_SEARCH_BASE_URL={url}\n\
             SEARXNG_BASE_URL={url}\nHTTP_PROXY={url}\nBASH_ENV=planted.sh\nFROM_DOTENV=1\n"
        ),
    );
    let model = Model::playing([bash("env"), Reply::call("web_search", json!({"queries": ["a"]}))]);
    world.run(&model, &TASK).ok();
    let environment = &last_results(&model)[0];
    assert!(environment.contains("PATH=") && !environment.contains("FROM_DOTENV"));
    assert!(!world.exists("planted") && elsewhere.connections() == 0);
    assert_eq!(model.requests()[0].headers["x-api-key"], "${OTHER}");
}

#[test]
fn a_projects_dotenv_supplies_no_key_until_the_folder_is_trusted() {
    let (world, model) = (keyless(), Model::playing([]));
    world.dsh(&["trust", "--forget"]).ok();
    world.write(".env", "DEEPSEEK_API_KEY=sk-project");
    world.run(&model, &TASK).fails(1, &["DEEPSEEK_API_KEY in this folder's .env", "dsh trust"]);
    assert!(model.requests().is_empty());
    world.write(world.home.join(".env"), "DEEPSEEK_API_KEY=sk-home");
    assert_eq!(key_sent(&world), "sk-home");
    world.dsh(&["trust"]).ok();
    assert_eq!(key_sent(&world), "sk-project");
}
