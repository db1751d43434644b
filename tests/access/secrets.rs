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
