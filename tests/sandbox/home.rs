//! Tools write in the home as they always do, and the real one never changes.

use super::site::{Site, System, assert_says, everywhere};
use crate::support::{Model, Reply, Running, bash};

#[test]
fn a_tool_that_nobody_has_heard_of_keeps_its_cache_between_runs() {
    everywhere(|site| {
        site.write(site.user.join(".novel/settings.toml"), "mine");
        let [first] = site.commands(["cd; mkdir -p .novel/store .cache/novel && echo kept | tee .cache/novel/a > .novel/store/a"]);
        assert!(!first.contains("sandbox"), "{first}");
        let [second] =
            site.commands(["cd; cat .novel/store/a .cache/novel/a .novel/settings.toml"]);
        assert_eq!(second.trim(), "kept\nkept\nmine");
        assert!(!site.user.join(".novel/store").exists() && !site.user.join(".cache").exists());
        site.dsh(&["gc", "--caches"]).ok();
        assert_says(&site.commands(["cat ~/.novel/store/a"])[0], &["No such file"]);
    });
}

#[test]
fn caches_are_at_their_real_paths_and_the_workspace_inside_the_home_is_real() {
    for system in [System::Native, System::Unprivileged, System::Debian12] {
        let mut site = Site::new(system);
        site.cwd = site.user.join("code/app");
        for file in ["code/app/a", "code/other/a", ".store/a", ".store/b", "go/pkg/a", "notes"] {
            site.write(site.user.join(file), "real\n");
        }
        let [changed, sibling, notes] = site.commands([
            "echo new | tee -a a ~/.store/a ~/go/pkg/a >/dev/null; rm ~/.store/b; echo $HOME; cat ~/.store/*",
            "echo new >> ../other/a",
            "echo new >> ~/notes",
        ]);
        assert_says(&changed, &[&format!("{}\nreal\nnew", site.user.display())]);
        assert_eq!(site.read(site.cwd.join("a")), "real\nnew\n");
        for file in ["code/other/a", ".store/a", ".store/b", "go/pkg/a", "notes"] {
            assert_eq!(site.read(site.user.join(file)), "real\n", "{file}");
        }
        [sibling, notes]
            .iter()
            .for_each(|it| assert_says(it, &["Read-only", "danger-full-access"]));
    }
}

#[test]
fn a_tools_folder_takes_writes_whatever_its_name_and_the_users_work_does_not() {
    let mut site = Site::new(System::Native);
    let files = ["Android/Sdk/a", "sdk/bin/cache/a", "Documents/a", "src/team/app/.git/HEAD"];
    let all = files.iter().chain(&["Android/.DS_Store", "sdk/.git/HEAD"]);
    all.for_each(|file| drop(site.write(site.user.join(file), "real")));
    site.world.set_env("PATH", &format!("/usr/bin:/bin:{}/sdk/bin", site.user.display()));
    let [tool, clone, document, project] =
        site.commands(files.map(|file| &*format!("cd; echo new > {file} && cat {file}").leak()));
    assert_says(&tool, &["new", "Android changed only for this workspace"]);
    assert_says(&clone, &["new", "sdk/bin/cache changed only for this workspace"]);
    [document, project].iter().for_each(|it| assert_says(it, &["Read-only"]));
    files.iter().for_each(|file| assert_eq!(site.read(site.user.join(file)), "real"));
}

#[test]
fn a_folder_that_is_too_large_to_look_through_counts_as_the_users_work() {
    let site = Site::new(System::Native);
    for number in 0..40 {
        site.write(site.user.join(format!("clients/{number}/a")), "real");
    }
    let [written] = site.commands(["cd; echo new > clients/0/a"]);
    assert_says(&written, &["Read-only"]);
}

#[test]
fn an_install_that_lands_only_in_the_layer_is_said_to() {
    everywhere(|site| {
        let model =
            Model::playing([bash("mkdir -p ~/.local/bin; touch ~/.local/bin/tool"), bash("true")]);
        let said = site.begin(&model, &[]).wait().stderr;
        let results = model.requests()[2].results();
        for told in [&said, &results[0]] {
            assert_says(told, &["user/.local/bin/tool changed only for this workspace"]);
        }
        assert!(!results[1].contains("tool") && !site.user.join(".local").exists());
    });
}

#[test]
fn a_call_that_names_what_only_the_layer_has_is_told_so() {
    let site = Site::new(System::Native);
    site.write(site.user.join(".config/editor/rc"), "mine");
    let read = Reply::call("read", serde_json::json!({"file_path": "~/.store/a"}));
    let [edited, fetched, read] = site.calls(
        &[],
        [bash("echo more >> ~/.config/editor/rc"), bash("cd; mkdir .store; touch .store/a"), read],
    );
    assert_says(&edited, &[".config/editor/rc changed only for this workspace"]);
    assert!(!fetched.contains("sandbox"), "{fetched}");
    assert_says(&read, &[".store/a changed only for this workspace"]);
}

#[test]
fn the_users_later_change_to_a_setting_wins() {
    let site = Site::new(System::Native);
    let (own, npm) = (site.user.join(".toolrc"), site.user.join(".npmrc"));
    site.write(&own, "first\n");
    site.write(&npm, "registry=first\n");
    let change = move || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::write(&own, "second\n").unwrap();
        std::fs::write(&npm, "registry=second\n").unwrap();
    };
    let [_, later] = site.calls(
        &[],
        [bash("cd; echo command >> .toolrc"), bash("cd; cat .toolrc .npmrc").then_wait(change)],
    );
    assert_eq!(later.trim(), "second\nregistry=second");
}

#[test]
fn what_the_user_changes_during_a_run_is_seen_by_the_next_command() {
    let site = Site::new(System::Native);
    let folder = site.write(site.user.join(".tool/old"), "before").with_file_name("");
    let model = Model::start(move |request| {
        if request.results().len() == 1 {
            std::fs::write(folder.join("next"), "after").unwrap();
            std::fs::rename(folder.join("next"), folder.join("old")).unwrap();
            std::fs::write(folder.join("new"), "wards").unwrap();
        }
        if request.results().len() < 2 {
            bash("cat ~/.tool/old ~/.tool/new")
        } else {
            Reply::say("done")
        }
    });
    site.begin(&model, &[]).wait().ok();
    assert_eq!(model.requests()[2].results()[1].trim(), "afterwards");
}

#[test]
fn settings_arrive_with_their_mirrors_and_without_their_passwords() {
    everywhere(|site| {
        let maven = "<settings><servers><server><password>made-up</password></server></servers><url>http://maven.test</url></settings>";
        site.write(site.user.join(".m2/settings.xml"), maven);
        site.write(
            site.user.join(".config/pip/pip.conf"),
            "[global]\nindex-url = http://ana:made-up@pip.test/\n",
        );
        site.write(
            site.user.join(".gradle/gradle.properties"),
            "repoPassword=made-up\nrepo=gradle.test\n",
        );
        let [result] = site
            .commands(["cd; cat .m2/settings.xml .config/pip/pip.conf .gradle/gradle.properties"]);
        assert_says(&result, &["http://maven.test", "http://pip.test/", "repo=gradle.test"]);
        assert!(!result.contains("made-up"), "{result}");
    });
}

#[test]
fn what_a_read_only_session_leaves_in_the_home_does_not_reach_one_that_writes() {
    let site = Site::new(System::Unprivileged);
    let [planted] =
        site.calls(&["--permission", "read-only"], [bash("mkdir ~/.tool && echo made")]);
    assert_says(&planted, &["made\n", ".tool changed only for this workspace"]);
    assert_says(&site.commands(["ls ~/.tool"])[0], &["No such file"]);
}

#[test]
fn the_known_hosts_of_ssh_are_readable_unless_the_user_hides_them() {
    everywhere(|site| {
        site.write(site.user.join(".ssh/known_hosts"), "git.test");
        assert_eq!(site.commands(["cat ~/.ssh/known_hosts"])[0].trim(), "git.test");
        site.configure("{hidden: [~/.ssh]}");
        assert!(!site.commands(["cat ~/.ssh/known_hosts"])[0].contains("git.test"));
    });
}

#[test]
fn a_home_with_a_mount_inside_it_gets_the_stand_in() {
    let site = Site::new(System::Native);
    site.write(site.user.join(".ssh/id"), "made-up");
    let model = Model::playing([bash("mkdir ~/.tool && echo $HOME; cat ~/.ssh/id")]);
    let script = "mkdir ~/.vault; mount -t tmpfs vault ~/.vault; $0 doctor; exec $0 headless Go";
    let mut command = site.program("unshare");
    command.args(["-rm", "sh", "-c", script, env!("CARGO_BIN_EXE_dsh")]);
    let said = Running::start(command.env("DEEPSEEK_BASE_URL", model.url())).wait().ok();
    assert_says(&said, &["partial  home", "a mount inside it"]);
    let result = model.requests().last().unwrap().results().remove(0);
    assert!(result.contains("/scratch/home\n") && !result.contains("made-up"), "{result}");
}
