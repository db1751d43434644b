//! What commands and file tools may read and write.

use std::os::unix::fs::symlink;

use super::site::{Site, System, assert_says, everywhere};
use crate::support::{API_KEY, Model, Reply, bash, json, read};

const SECRET: &str = "made-up-private-key";

fn write(path: &str) -> Reply {
    Reply::call("write", json!({"file_path": path, "content": "from the tool\n"}))
}

#[test]
fn writes_stay_in_the_workspace_and_a_denial_says_how_to_ask() {
    everywhere(|site| {
        let notes = site.write(site.user.join("notes"), "mine");
        symlink(&site.user, site.workspace.join("out")).unwrap();
        let [touched, _, tool] = site.calls(
            &[],
            [
                bash("touch inside ~/outside"),
                bash("python3 -c 'import os; os.truncate(\"out/notes\", 0)'; rm out/notes"),
                write("out/outside"),
            ],
        );
        assert!(site.exists("inside") && !site.exists("out/outside"));
        assert_eq!(site.read(notes), "mine");
        for result in [touched, tool] {
            assert_says(&result, &["user/outside", "sandbox_permissions", "danger-full-access"]);
        }
    });
}

#[test]
fn credential_stores_cannot_be_read_by_commands_or_tools() {
    everywhere(|mut site| {
        let moved = site.write(site.user.join("elsewhere/cluster"), SECRET);
        site.world.set_env("KUBECONFIG", moved.to_str().unwrap());
        let stores = [".ssh/id", "dotfiles/aws/credentials", ".netrc", ".dsh/.env", ".config/gh/a"];
        for store in stores {
            site.write(site.user.join(store), format!("# {SECRET}\n"));
        }
        symlink("dotfiles/aws", site.user.join(".aws")).unwrap();
        symlink("/dev/null", site.user.join(".bash_history")).unwrap();
        symlink(site.user.join(".ssh/id"), site.workspace.join("link")).unwrap();
        site.write(site.user.join("plain"), "nothing to hide");
        let results = site.calls(
            &[],
            [
                bash("ln ~/.ssh/id hard; cat hard link ~/plain ~/.aws/* 2>/dev/null"),
                bash("grep -rsha -e made-up -e 'Do the task' ~ /proc/*/environ"),
                read("~/plain"),
                bash("cat ~/.ssh/id"),
                read("link"),
                read("~//.netrc"),
                read(&format!("/{}/./.ssh//id", site.user.display())),
                read("/proc/self/environ"),
            ],
        );
        for result in &results {
            assert!(!result.contains(SECRET) && !result.contains("Do the task"), "{result}");
            assert!(!result.contains("DEEPSEEK"), "{result}");
        }
        assert_says(&results[0], &["nothing to hide"]);
        results[3..].iter().for_each(|result| assert_says(result, &["may hold credentials"]));
    });
}

#[test]
fn a_store_made_or_replaced_during_a_run_is_hidden_too() {
    everywhere(|site| {
        let user = site.user.clone();
        site.write(user.join(".netrc"), "old");
        let model = Model::start(move |request| match request.results().len() {
            0 => bash("true"),
            1 => {
                std::fs::create_dir(user.join(".aws")).unwrap();
                std::fs::write(user.join(".aws/credentials"), SECRET).unwrap();
                std::fs::write(user.join("new"), SECRET).unwrap();
                std::fs::rename(user.join("new"), user.join(".netrc")).unwrap();
                bash("cat ~/.aws/credentials ~/.netrc; echo ran")
            }
            _ => Reply::say("done"),
        });
        site.begin(&model, &[]).wait().ok();
        let result = &model.requests()[2].results()[1];
        assert!(result.contains("ran") && !result.contains(SECRET), "{result}");
    });
}

#[test]
fn no_mode_gives_a_command_the_keys() {
    for mode in ["read-only", "workspace-write", "danger-full-access"] {
        let mut site = Site::new(System::Unprivileged);
        site.write(".env", "FROM_PROJECT=leaked\n");
        let copied = format!("leaked {API_KEY}");
        for (name, value) in [
            ("my_token", "leaked"),
            ("DB_PASSWORD", "leaked"),
            ("INNOCENT", &copied),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "http.extraHeader"),
            ("GIT_CONFIG_VALUE_0", "leaked"),
            ("ORDINARY", "kept"),
        ] {
            site.world.set_env(name, value);
        }
        let command = "env; cat /proc/$PPID/environ; git status -s && echo git works";
        let [result] = site.calls(&["--permission", mode], [bash(command)]);
        assert_says(&result, &["ORDINARY=kept", "git works"]);
        assert!(!result.contains("leaked") && !result.contains("DEEPSEEK_API_KEY"), "{result}");
    }
}

#[test]
fn read_only_changes_nothing_but_its_own_temporary_folder() {
    everywhere(|site| {
        site.write("a", "kept");
        let calls =
            [bash("echo x > a; touch b"), write("c"), bash("echo own > $(mktemp) && cat a")];
        let [command, tool, temporary] = site.calls(&["--permission", "read-only"], calls);
        assert!(!site.exists("b") && !site.exists("c"));
        assert_eq!(temporary.trim(), "kept");
        for result in [command, tool] {
            assert_says(&result, &["read-only mode", "\"workspace-write\""]);
        }
    });
}

#[test]
fn full_access_confines_nothing() {
    let site = Site::new(System::Unprivileged);
    site.write(site.user.join(".ssh/id"), SECRET);
    let command = bash("cp ~/.ssh/id ~/copy; touch .git/hooks/pre-commit");
    site.calls(&["--permission", "danger-full-access"], [command]);
    assert_eq!(site.read(site.user.join("copy")), SECRET);
    assert!(site.exists(".git/hooks/pre-commit"));
}

#[test]
fn commands_and_tools_see_one_temporary_folder_and_the_spilled_output() {
    everywhere(|site| {
        let name = format!("/tmp/dsh-test{}", site.root.path().file_name().unwrap().display());
        let [_, moved, long, found] = site.calls(
            &[],
            [
                write(&name),
                bash(&format!("cat {name} && rm {name}")),
                bash("seq 200000"),
                bash("grep -rhx 123456 ~/.dsh/sandbox/*/spill; tee ~/.dsh/sandbox/*/spill/*"),
            ],
        );
        assert_eq!(moved.trim(), "from the tool");
        assert_says(&long, &["/spill/"]);
        assert_says(&found, &["123456", "tee: "]);
    });
}

#[test]
fn a_command_finds_nothing_of_the_sandboxs_in_the_workspace() {
    everywhere(|site| {
        assert_eq!(site.commands(["ls -A; git clean -fdx"])[0].trim(), ".git");
    });
}

#[test]
fn the_settings_that_the_user_creates_beside_a_job_are_left_alone() {
    let site = Site::new(System::Native);
    let files = [".mcp.json", ".claude/settings.local.json", ".dsh/hooks.json"];
    let model = Model::playing([bash("touch started; until [ -e go ]; do sleep 0.05; done")]);
    let running = site.begin(&model, &[]);
    site.wait_for_file("started");
    files.iter().for_each(|file| drop(site.write(file, "{}")));
    site.write("go", "");
    running.wait().ok();
    assert_eq!(files.map(|file| site.read(file)), ["{}"; 3]);
}

#[test]
fn a_workspace_that_is_the_home_folder_keeps_its_secrets_and_settings() {
    everywhere(|mut site| {
        site.cwd = site.user.clone();
        site.write(site.user.join(".ssh/id"), SECRET);
        site.write(site.user.join(".bashrc"), "mine");
        site.write(site.user.join("project/a"), "");
        let [result] =
            site.commands(["touch project/b new .zshrc .ssh/authorized_keys; echo x >> .bashrc
             mv .ssh open; mv .dsh open; mkdir -p .config/autostart; touch .config/autostart/a
             cat .ssh/id open/id"]);
        let exists = |path: &str| site.user.join(path).exists();
        assert!(exists("project/b") && !result.contains(SECRET), "{result}");
        assert_eq!(exists("new"), site.has_namespaces());
        assert_eq!(site.read(site.user.join(".bashrc")), "mine");
        for path in [".zshrc", ".ssh/authorized_keys", "open", ".config/autostart"] {
            assert!(!exists(path), "{path}");
        }
    });
}

#[test]
fn linked_skills_in_the_dsh_home_stay_readable() {
    everywhere(|site| {
        site.write(site.user.join("dotfiles/skills/a/run.sh"), "echo from the skill");
        symlink(site.user.join("dotfiles/skills"), site.home.join("skills")).unwrap();
        assert_eq!(site.commands(["sh ~/.dsh/skills/a/run.sh"])[0].trim(), "from the skill");
    });
}

#[test]
fn the_user_can_widen_and_narrow_the_paths() {
    everywhere(|site| {
        site.configure("{writable: [~/mis cosas], hidden: [~/año], readable: [~/.kube]}");
        for (path, text) in [("mis cosas/a", ""), ("año/a", SECRET), (".kube/config", "cluster")] {
            site.write(site.user.join(path), text);
        }
        let [result] = site.commands(["touch ~/'mis cosas'/b; cat ~/año/a ~/.kube/config"]);
        assert!(result.contains("cluster") && !result.contains(SECRET), "{result}");
        assert!(site.user.join("mis cosas/b").exists());
    });
}

#[test]
fn the_model_is_told_its_limits() {
    let (site, model) = (Site::new(System::Native), Model::playing([]));
    site.begin(&model, &["--permission", "read-only"]).wait().ok();
    assert_says(&model.requests()[0].user_text(), &["Mode: read-only", "network is off"]);
}
