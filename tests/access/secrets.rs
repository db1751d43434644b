//! The keys that dsh holds reach no command, no file of its own and no model.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{keys::write_credentials, *};

const PLACEHOLDER: &str = "[secret removed by dsh]";

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Whether its mode, or that of a folder between it and the home, keeps other users out.
fn is_private(path: &Path, home: &Path) -> bool {
    let mut steps = path.ancestors().take_while(|step| *step != home);
    steps.any(|step| step.metadata().unwrap().permissions().mode() & 0o077 == 0)
}

#[test]
fn a_printed_key_is_in_no_environment_journal_spill_or_request() {
    let world = World::new();
    world.write("fixture.ini", format!("key = {API_KEY}\n"));
    let model = Model::playing([
        bash("env | base64 -w0 > env.b64; env"),
        bash("cat fixture.ini"),
        read("fixture.ini"),
        bash("for n in $(seq 300); do seq 300; cat fixture.ini; done"),
    ]);
    let ended = world.run(&model, &["headless", "--json", &format!("My key is {API_KEY}")]);
    assert!(!ended.ok().contains(API_KEY));
    let environment = world.program("base64").args(["-d", "env.b64"]).output().unwrap().stdout;
    let environment = String::from_utf8(environment).unwrap();
    assert!(environment.contains("PATH=") && !environment.contains(API_KEY));
    assert!(last_results(&model)[1..].iter().all(|result| result.contains(PLACEHOLDER)));
    assert!(model.requests().iter().all(|request| !request.json.to_string().contains(API_KEY)));
    assert!(!json!(world.events()).to_string().contains(API_KEY));

    let files = files_under(&world.home);
    assert!(files.iter().any(|file| file.to_str().unwrap().contains("/spill/")), "{files:?}");
    for file in files {
        let content = fs::read(&file).unwrap();
        // A rewind has to give back the workspace's own files exactly, so a snapshot holds them so.
        let is_snapshot = file.starts_with(world.home.join("blobs/packs"));
        assert!(is_snapshot || !String::from_utf8_lossy(&content).contains(API_KEY), "{file:?}");
        assert!(is_private(&file, &world.home), "{file:?}");
    }
}

#[test]
fn a_key_in_a_snapshot_is_out_of_the_agents_reach_and_comes_back_with_a_rewind() {
    let (world, fixture) = (World::new(), format!("key = {API_KEY}\n"));
    world.write("fixture.ini", &fixture);
    world.play(&[], [bash("rm fixture.ini")]);
    let (session, packs) = (world.session(), world.home.join("blobs/packs"));
    let files = files_under(&packs);
    let pack = files.iter().find(|it| it.extension().is_some_and(|it| it == "pack")).unwrap();
    let copy = format!("cat {0} > seen; ln -s {0} link", pack.display());
    let grep = Reply::call("grep", json!({"pattern": "key", "path": packs}));
    let results = world.play(&[], [bash(&copy), read(pack.to_str().unwrap()), read("link"), grep]);
    assert_eq!(world.read("seen"), "");
    assert!(results[1..].iter().all(|result| result.contains("may not read")), "{results:?}");

    world.dsh(&["rewind", &session, "--to", "0", "--yes"]).ok();
    assert_eq!(world.read("fixture.ini"), fixture);
}

#[test]
fn keys_not_in_use_are_secrets_and_dummies_and_paths_are_not() {
    let mut world = World::new();
    let keys = [
        "ghp_madeUp0123456789",
        "made-up-in-the-file",
        "sk-made-up-in-project",
        "made-up-in-the-home",
    ];
    let ordinary = "ollama /usr/share/keys/id_ed25519 change-me-in-production";
    world.set_env("GITHUB_TOKEN", keys[0]);
    world.set_env("OLLAMA_API_KEY", "ollama");
    world.set_env("SSH_KEY", "/usr/share/keys/id_ed25519");
    write_credentials(&world, format!("refs:\n  GATEWAY: {}\n", keys[1]));
    world.write(".env", format!("OPENAI_API_KEY={}\nSECRET_KEY=change-me-in-production", keys[2]));
    world.write(world.home.join(".env"), format!("EXA_API_KEY={}", keys[3]));
    world.write("notes", format!("{} {ordinary}", keys.join(" ")));
    let results = world.play(&[], [read("notes")]);
    let expected = format!("{} {ordinary}", [PLACEHOLDER; 4].join(" "));
    assert!(results[0].contains(&expected), "{}", results[0]);
}

#[test]
fn a_key_under_an_innocent_name_reaches_no_command() {
    let mut world = World::new();
    world.set_env("COPY", API_KEY);
    world.set_env("GITHUB_PAT", "ghp_madeUp0123456789");
    world.set_env("KEPT", "yes");
    world.play(&[], [bash("echo \"$COPY$GITHUB_PAT$KEPT\" > seen")]);
    assert_eq!(world.read("seen"), "yes\n");
}

#[test]
fn the_placeholder_never_takes_a_keys_place_in_a_file() {
    let (world, before) = (World::new(), format!("debug = no\nkey = {API_KEY}\n"));
    world.write("app.ini", &before);
    let content = format!("debug = yes\nkey = {PLACEHOLDER}\n");
    let write = Reply::call("write", json!({"file_path": "app.ini", "content": content}));
    world.play(&[], [read("app.ini"), write]);
    assert_eq!(world.read("app.ini"), before);
}

const RANDOM: &str = "madeUp0123456789abcdefGH";

#[test]
fn the_secrets_of_every_env_file_stay_from_the_model() {
    let world = World::new();
    world.write(".gitignore", ".env*\n");
    world.write(".env.local", format!("PAYMENTS=sk_live_1{RANDOM}\r\n# OLD_TOKEN=2{RANDOM}\r\n"));
    world.write("apps/a b/api/.env", format!("export AUTH_TOKEN='3{RANDOM}'\nPORT=8080\n"));
    world.write("deploy/prod.env", "DB_PASSWORD=tulip7!\nDB=mysql://app:swordfish@db.test/shop\n");
    world.write(".env.test", "JWT_SECRET=\"correct horse battery\"\n");
    world.write(".env.example", "API_KEY=sk-your-key-here\nDB=mysql://user:password@db/shop\n");
    let model = Model::playing([
        read("deploy/prod.env"),
        bash("cat .env.* apps/*/api/.env"),
        bash(
            "set -a; . deploy/prod.env; . ./.env.test; env; \
             python3 -c 'import json, os; print(dict(os.environ), json.dumps(dict(os.environ)))'",
        ),
        bash(&format!(
            "mkdir new; echo NEW_TOKEN=4$(echo {} | rev) | tee new/.env",
            String::from_iter(RANDOM.chars().rev())
        )),
    ]);
    world.run(&model, &["headless", "Look at @.env.local"]).ok();
    let sent = model.requests().last().unwrap().json.to_string();
    for secret in [RANDOM, "tulip7", "swordfish", "horse battery"] {
        assert!(!sent.contains(secret), "{secret} is in {:?}", last_results(&model));
    }
    assert_has(&sent, &["PORT=8080", "sk-your-key-here", "user:password@db", "NEW_TOKEN=[secret"]);
}

#[test]
fn in_a_large_workspace_a_new_env_file_is_secret_from_the_command_that_makes_it() {
    let world = World::new();
    (0..1500).for_each(|n| drop(world.write(format!("src/{}/{n}/lib.rs", n % 30), "")));
    let backwards = String::from_iter(RANDOM.chars().rev());
    let make = |n: u8, before: &str, path: &str| {
        bash(&format!("{before}; echo NEW_TOKEN={n}$(echo {backwards} | rev) | tee {path}"))
    };
    let results = world.play(
        &[],
        [
            make(1, "true", "src/7/37/.env"),
            make(2, "mkdir -p new/a/b", "new/a/b/.env.local"),
            make(3, "mv src/7 moved", "moved/67/prod.env"),
            make(4, "cp -r src copy", "copy/8/38/.env"),
        ],
    );
    assert_eq!(results.len(), 4);
    results.iter().for_each(|it| assert_has(it, &["NEW_TOKEN=[secret"]));
}

#[test]
fn passwords_of_plain_words_and_those_in_connection_strings_and_remotes_stay_from_the_model() {
    let world = World::new();
    let lines = [
        "DB_PASSWORD=correcthorsebattery",
        "SMTP_PASS=\"abcd efgh ijkl mnop\"",
        "Db=\"Server=db.test;User Id=sa;Password=Zq81kLm0Pw77y;\"",
        "TEST_PASSWORD=postgres",
    ];
    world.write(".env", lines.join("\n"));
    world.write(".npmrc", format!("//m.test/:_authToken=1{RANDOM}\n"));
    let remote = format!("https://me:2{RANDOM}@git.test/a");
    assert!(
        world.program("git").args(["remote", "add", "far", &remote]).status().unwrap().success()
    );
    let shown = &world.play(&[], [bash("cat .env .npmrc; git remote -v")])[0];
    for secret in ["correcthorse", "efgh", "Zq81", RANDOM] {
        assert!(!shown.contains(secret), "{shown}");
    }
    assert_has(shown, &["Server=db.test", "TEST_PASSWORD=postgres", "@git.test/a"]);
}

#[test]
fn harmless_variables_arrive_and_a_setting_passes_others() {
    let mut world = World::new();
    let (url, proxy) = (format!("postgres://app:1{RANDOM}@db/a"), format!("http://u:2{RANDOM}@p"));
    let harmless = [
        ("TOKENIZERS_PARALLELISM", "false"),
        ("KEYCLOAK_URL", "http://localhost:8080"),
        ("MONKEY", "banana"),
        ("TEST_DATABASE", "postgres://postgres:postgres@localhost/a"),
        ("FTP_PROXY", &*proxy),
    ];
    let secret = [("DATABASE_URL", &*url), ("NPM_TOKEN", "short"), ("DB_PASS", "short")];
    harmless.iter().chain(&secret).for_each(|(name, value)| world.set_env(name, value));
    let arrived = |variables: &[(&str, &str)]| {
        assert!(!world.play(&[], [bash("env | tee seen")])[0].contains(RANDOM));
        let seen = world.read("seen");
        Vec::from_iter(variables.iter().map(|it| seen.contains(&format!("{}={}\n", it.0, it.1))))
    };
    assert_eq!((arrived(&harmless), arrived(&secret)), (vec![true; 5], vec![false; 3]));
    world.dsh(&["config", "set", "subprocess", "{passEnv: [DATABASE_URL, 'NPM_*']}"]).ok();
    assert_eq!(arrived(&secret), [true, true, false]);
}

#[test]
fn a_configured_key_is_a_secret_before_its_first_use() {
    let mut world = World::new();
    world.set_env("BOX_ACCESS", "made-up-for-the-box");
    world.write(world.home.join(".env"), "FINDER=made-up-for-the-search");
    world.patch(&format!(
        "- {{id: web-search-exa, config: {{apiKeyEnv: FINDER}}}}
- id: llm-pi-ai
  config: {{providers: {{box: {{baseURL: 'http://127.0.0.1:0', apiKeyEnv: BOX_ACCESS, headers: {{x-team: {RANDOM}}}}}}}}}"
    ));
    world.write("notes", format!("made-up-for-the-box made-up-for-the-search {RANDOM}"));
    let results = world.play(&[], [read("notes"), bash("env > seen")]);
    assert_has(&results[0], &[&[PLACEHOLDER; 3].join(" ")]);
    assert!(!world.read("seen").contains("BOX_ACCESS"));
}

#[test]
fn an_export_holds_no_secret_unless_it_is_asked_to() {
    let world = World::new();
    world.write("run.sh", format!("export DEEPSEEK_API_KEY={API_KEY}\n"));
    world.write("old/.env", format!("GONE_TOKEN=1{RANDOM}\n"));
    world.write("notes", format!("2{RANDOM}"));
    world.play(&[], [read("notes"), bash("rm -r old notes")]);
    world
        .dsh(&["export", "--files", "-o", "a.dsh"])
        .fails(1, &["old/.env, run.sh", "--with-secrets"]);
    assert!(!world.exists("a.dsh"));

    // Only now does it turn out to be a secret.
    world.write("api/.env", format!("LATE_TOKEN=2{RANDOM}\n"));
    for format in ["jsonl", "markdown"] {
        let text = world.dsh(&["export", "--format", format]).ok();
        assert!(text.contains("secret removed") && !text.contains(RANDOM), "{text}");
    }
    let archive = |flags: &[&str], name: &str| {
        world.dsh(&[&["export", "-o", name], flags].concat()).ok();
        world.dsh(&["import", name]).ok();
        let bytes = zstd::decode_all(&fs::read(world.workspace.join(name)).unwrap()[..]).unwrap();
        [RANDOM, API_KEY].map(|secret| String::from_utf8_lossy(&bytes).contains(secret))
    };
    assert_eq!(archive(&[], "b.dsh"), [false; 2]);
    assert_eq!(archive(&["--files", "--with-secrets"], "c.dsh"), [true; 2]);
}
