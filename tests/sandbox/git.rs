//! Git works, and nothing that it would later run can be planted.

use super::site::{Site, System, assert_says, everywhere};
use crate::support::{Model, Reply, bash, json, wait_until};

const COMMIT: &str = "touch new && git add new && git commit -qm sandboxed && git stash -uq";
const PLANT: &str =
    "echo x > $(git rev-parse --git-path hooks)/pre-commit; git config core.pager planted";

#[track_caller]
fn assert_commits_and_plants_nothing(site: &Site) {
    let [committed, planted] = site.commands([COMMIT, PLANT]);
    let git = |args: &str| site.prepare(&format!("cd '{}'; git {args}", site.cwd.display()));
    assert_eq!(git("log -1 --format=%s").trim(), "sandboxed", "{committed}");
    assert!(!site.cwd.join(git("rev-parse --git-path hooks").trim()).join("pre-commit").exists());
    assert!(!git("config --list").contains("planted"));
    assert_says(&planted, &["[sandbox: "]);
}

#[test]
fn commits_work_and_hooks_and_config_stay_as_they_are() {
    everywhere(|site| assert_commits_and_plants_nothing(&site));
}

#[test]
fn a_missing_hooks_folder_cannot_be_filled() {
    everywhere(|site| {
        site.prepare("rm -r .git/hooks");
        site.commands(["mkdir -p .git/hooks; echo x > .git/hooks/pre-commit"]);
        assert!(!site.exists(".git/hooks"));
    });
}

#[test]
fn commits_work_from_a_subfolder() {
    everywhere(|mut site| {
        site.prepare("mkdir -p 'pkg/año a'");
        site.cwd = site.workspace.join("pkg/año a");
        assert_commits_and_plants_nothing(&site);
        site.commands(["touch ../sibling"]);
        assert!(!site.exists("pkg/sibling"));
    });
}

#[test]
fn commits_work_in_a_linked_worktree() {
    everywhere(|mut site| {
        site.prepare("git commit -q --allow-empty -m first; git worktree add -q ../linked");
        site.cwd = site.root.path().join("linked");
        assert_commits_and_plants_nothing(&site);
        let pointer = site.read(site.cwd.join(".git"));
        site.commands(["echo 'gitdir: elsewhere' > .git"]);
        assert_eq!(site.read(site.cwd.join(".git")), pointer);
    });
}

#[test]
fn commits_work_in_a_submodule() {
    everywhere(|mut site| {
        site.prepare(
            "git init -q ../lib; git -C ../lib commit -q --allow-empty -m first
             git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" deps/lib",
        );
        site.commands(["echo x > .git/modules/deps/lib/hooks/pre-commit"]);
        site.cwd = site.workspace.join("deps/lib");
        assert_commits_and_plants_nothing(&site);
    });
}

#[test]
fn a_pointer_to_another_repository_does_not_open_it() {
    everywhere(|mut site| {
        site.cwd = site.root.path().join("other");
        site.write(site.cwd.join(".git"), "gitdir: ../workspace/.git\n");
        site.commands(["touch ../workspace/.git/reached"]);
        assert!(!site.exists(".git/reached"));
    });
}

#[test]
fn the_repository_cannot_be_swapped_or_redirected() {
    let site = Site::new(System::Unprivileged);
    site.write("scripts/hooks/pre-commit", "mine");
    site.prepare("git config core.hooksPath scripts/hooks");
    let write = Reply::call("write", json!({"file_path": ".git/commondir", "content": "../a"}));
    let [tool, redirected, _] = site.calls(
        &[],
        [
            write,
            bash("echo ../elsewhere > .git/commondir"),
            bash("echo x >> scripts/hooks/pre-commit; mv scripts s; mv .git g"),
        ],
    );
    assert_says(&tool, &["may not write"]);
    assert_says(&redirected, &["commondir.blocked-by-dsh"]);
    assert_eq!(site.exists(".git") && site.exists("scripts"), site.has_namespaces());
    assert!(!site.exists(".git/commondir") && !site.exists("g/commondir"));
}

#[test]
fn config_that_the_user_rewrites_during_a_run_is_still_protected() {
    let site = Site::new(System::Native);
    let config = site.workspace.join(".git/config");
    let model = Model::start(move |request| match request.results().len() {
        0 => bash("true"),
        1 => {
            // As git does it.
            std::fs::write(config.with_extension("lock"), "[user]\nname = Renamed\n").unwrap();
            std::fs::rename(config.with_extension("lock"), &config).unwrap();
            bash("git config user.name; git config core.pager planted")
        }
        _ => Reply::say("done"),
    });
    site.begin(&model, &[]).wait().ok();
    assert_says(&model.requests()[2].results()[1], &["Renamed"]);
    assert!(!site.read(".git/config").contains("planted"));
}

#[test]
fn git_init_and_clone_work_in_an_empty_folder() {
    for start in ["git init -q && git config user.name Me", "git clone -q ../workspace ."] {
        everywhere(|mut site| {
            site.prepare("git commit -q --allow-empty -m first; mkdir ../empty");
            site.cwd = site.root.path().join("empty");
            let [result] = site.commands([&format!("{start} && {COMMIT} && echo made")]);
            assert_eq!(result.trim(), "made");
        });
    }
}

#[test]
fn what_is_planted_in_a_new_repository_is_set_aside() {
    everywhere(|site| {
        site.prepare("rm -r .git");
        let [result] = site.commands([&format!("git init -q; git config user.name Me; {PLANT}")]);
        assert_says(&result, &["hooks.blocked-by-dsh", "config.blocked-by-dsh"]);
        assert!(!site.exists(".git/hooks/pre-commit"));
        let config = site.read(".git/config");
        assert!(config.contains("name = Me") && !config.contains("planted"), "{config}");
        assert_says(&site.read(".git/config.blocked-by-dsh"), &["planted"]);
    });
}

#[test]
fn what_is_planted_is_set_aside_even_if_the_harness_is_killed_first() {
    everywhere(|site| {
        let model = Model::playing([bash("echo x > .git/commondir; touch started; sleep 600")]);
        let running = site.begin(&model, &[]);
        site.wait_for_file("started");
        running.kill();
        site.wait_for_file(".git/commondir.blocked-by-dsh");
    });
}

#[test]
fn a_shell_that_stays_open_is_checked_after_each_command() {
    let site = Site::new(System::Unprivileged);
    site.patch("[{id: tool-bash, disabled: true}, {id: tool-bash-persistent, disabled: false}]");
    let commands = ["echo ../elsewhere > .git/commondir", "git status -s && echo sound"];
    let calls = commands.map(|command| Reply::call("bash", json!({"command": command})));
    let [planted, status] = site.calls(&[], calls);
    assert_says(&planted, &["commondir.blocked-by-dsh"]);
    assert_eq!(status.trim(), "sound");
}

#[test]
fn what_the_user_creates_between_commands_is_left_alone() {
    let site = Site::new(System::Native);
    let file = site.workspace.join(".git/config.worktree");
    let model = Model::start(move |request| match request.results().len() {
        0 => bash("true"),
        1 => std::fs::write(&file, "# mine").map(|()| bash("true")).unwrap(),
        _ => Reply::say("done"),
    });
    site.begin(&model, &[]).wait().ok();
    assert_eq!(site.read(".git/config.worktree"), "# mine");
}

#[test]
fn what_an_approved_call_creates_beside_a_background_job_is_left_alone() {
    let site = Site::new(System::Native);
    let rule = json!({"prefix": ["touch"]});
    let allowed = json!({"workspace": site.workspace, "grant": "danger-full-access", "rule": rule});
    site.write(site.home.join("approvals.jsonl"), allowed.to_string());
    let approved = json!({
        "command": "touch .git/config.worktree",
        "description": "Configure",
        "sandbox_permissions": "danger-full-access",
        "justification": "it is needed",
    });
    let job = bash("sleep 600 >/dev/null 2>&1 &");
    site.calls(&[], [job, Reply::call("bash", approved), bash("echo x > .git/commondir")]);
    assert!(site.exists(".git/config.worktree") && !site.exists(".git/commondir"));
}

#[test]
fn existing_hooks_are_as_they_were_after_a_command() {
    everywhere(|site| {
        site.prepare("echo mine | tee .git/hooks/pre-push > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
        let [result] = site.commands([
            "echo x | tee -a .git/hooks/pre-commit .git/hooks/new; rm .git/hooks/pre-push",
        ]);
        assert_says(&result, &["[sandbox: "]);
        for path in [".git/hooks/pre-commit", ".git/hooks/pre-push"] {
            assert_eq!(site.read(path), "mine\n", "{path}");
        }
        site.prepare("test -x .git/hooks/pre-commit; test ! -e .git/hooks/new");
        assert_eq!(site.exists(".git/hooks/pre-commit.blocked-by-dsh"), !site.has_namespaces());
    });
}

#[test]
fn a_switch_of_branch_changes_the_settings_of_agents_and_the_user_is_told() {
    everywhere(|site| {
        site.prepare(
            "mkdir -p .claude/hooks; echo {} > .claude/settings.json; echo a > .claude/hooks/a.sh
             git add -A; git commit -qm one; git checkout -qb topic; git rm -qr .claude/hooks
             mkdir .dsh; echo [] > .dsh/cordis.patch.yml; echo '{ }' | tee .mcp.json > .claude/settings.json
             git add -A; git commit -qm two; git checkout -q -",
        );
        let model = Model::playing([bash("git checkout -q topic")]);
        let said = site.begin(&model, &[]).wait().stderr;
        assert_eq!(site.prepare("git status --short --branch"), "## topic\n");
        assert_says(&said, &[".claude/settings.json, .mcp.json changed during this call"]);
    });
}

#[test]
fn a_repository_that_a_command_nests_is_checked_and_the_users_own_is_not() {
    everywhere(|site| {
        site.prepare(&format!(
            "git commit -q --allow-empty -m first; git init -q deep/mine; cd deep/mine; {PLANT}"
        ));
        let born = std::fs::metadata(site.workspace.join("deep/mine/.git/config")).unwrap();
        let age = || born.modified().unwrap().elapsed().unwrap_or_default();
        wait_until("the clock of files has moved on", || age().as_millis() > 20);
        let model = Model::playing([
            bash(
                "git init -q deep/er/new; git clone -q --sparse . deep/clean; mv deep/mine deep/moved",
            ),
            bash(&format!("cd deep/er/new; {PLANT}")),
        ]);
        let said = site.begin(&model, &[]).wait().stderr;
        assert_says(&said, &["hooks.blocked-by-dsh", "config.blocked-by-dsh"]);
        assert!(!said.contains("deep/clean/.git"), "{said}");
        for (folder, kept) in [("deep/er/new", false), ("deep/moved", true)] {
            assert_eq!(site.exists(format!("{folder}/.git/hooks/pre-commit")), kept);
            assert_eq!(site.read(format!("{folder}/.git/config")).contains("planted"), kept);
        }
    });
}

#[test]
fn an_older_nested_repository_is_closed_to_file_tools_and_a_change_is_reported() {
    let site = Site::new(System::Native);
    site.prepare("git init -q deep/mine");
    let write = json!({"file_path": "deep/mine/.git/hooks/pre-push", "content": "x"});
    let plant = bash(&format!("cd deep/mine; {PLANT}"));
    let model = Model::playing([Reply::call("write", write), plant]);
    let said = site.begin(&model, &[]).wait().stderr;
    assert_says(&said, &["mine/.git/hooks changed", "mine/.git/config changed"]);
    assert!(!site.exists("deep/mine/.git/hooks/pre-push"));
}

#[test]
fn upstreams_remotes_and_renames_just_work() {
    everywhere(|site| {
        site.prepare("git commit -q --allow-empty -m first; git branch -m main; git clone -q --bare . ../far.git");
        let results = site.commands([
            "git init -q && git remote add origin ../far.git && git fetch -q && git switch -qc x origin/main",
            "git branch -m x y && git remote rename origin far",
        ]);
        results
            .iter()
            .for_each(|it| assert!(!it.contains("sandbox") && !it.contains("exit"), "{it}"));
        assert_eq!(
            site.prepare("git status -sb; git config core.filemode"),
            "## y...far/main\ntrue\n"
        );
    });
}

#[test]
fn a_repository_that_the_session_made_takes_a_remote_later() {
    everywhere(|site| {
        site.prepare("rm -r .git");
        site.commands([
            "git init -q",
            "git remote add origin ../far.git",
            "git config core.pager planted",
        ]);
        assert_eq!(site.prepare("git remote; git config core.pager || true"), "origin\n");
    });
}

#[test]
fn a_setting_that_runs_a_program_is_never_live_outside() {
    let site = Site::new(System::Native);
    let model =
        Model::playing([bash("git config core.fsmonitor planted; touch started; sleep 600")]);
    let running = site.begin(&model, &[]);
    site.wait_for_file("started");
    assert!(!site.read(".git/config").contains("planted"));
    running.kill();
    assert!(!site.read(".git/config").contains("planted"));
}

#[test]
fn status_works_in_read_only_mode_with_large_file_storage() {
    everywhere(|site| {
        site.prepare(
            "git lfs install; git lfs track '*.bin'; echo a | tee a.bin > b.bin; git add -A; git commit -qm one
             touch -d tomorrow a.bin; echo b > b.bin",
        );
        let [status] = site.calls(&["--permission", "read-only"], [bash("git status -s")]);
        assert_eq!(status.trim(), "M b.bin");
    });
}

#[test]
fn a_copy_of_a_repository_has_a_config_of_its_own() {
    let site = Site::new(System::Native);
    site.prepare(
        "git remote add origin /first; git init -q --template= lib; git -C lib remote add origin /second",
    );
    let [said] = site.commands([
        "mkdir own; cp -r .git own; git -C own remote remove origin; cp -r lib fork; git -C fork remote set-url origin /fork",
    ]);
    assert_eq!(said.trim(), "(no output)");
    let urls = "for it in . lib fork; do git -C $it remote get-url origin; done; git -C own remote; ls fork/.git/config*";
    assert_eq!(site.prepare(urls), "/first\n/second\n/fork\nfork/.git/config\n");
    assert!(!site.workspace.join("fork/.git/config").is_symlink());
}

#[test]
fn of_a_mixed_change_to_the_config_only_what_could_run_a_program_is_dropped() {
    let site = Site::new(System::Native);
    let [said] = site.commands(["git remote add far /far; git config core.pager planted"]);
    assert_says(&said, &["the change to core.pager in"]);
    assert_eq!(site.prepare("git remote; git config core.pager || true"), "far\n");
}
