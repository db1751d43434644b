//! What `dsh` says about the sandbox is what the system gives it.

use super::site::{Site, System, assert_says, everywhere};
use crate::support::{Model, bash};

#[test]
fn a_partial_sandbox_is_called_so_with_the_way_to_the_rest() {
    everywhere(|site| {
        let partial = !site.has_namespaces();
        let report = site.doctor().stdout;
        assert_says(&report, &["Landlock ABI", "credentials", "host sockets"]);
        for words in ["partial  git ", "For the rest: ", "no namespaces"] {
            assert_eq!(report.contains(words), partial, "{report}");
        }
        let model = Model::playing([bash("true"), bash("true")]);
        let said = site.begin(&model, &[]).wait().stderr;
        assert_eq!(said.matches("sandbox is partial").count(), usize::from(partial), "{said}");
    });
}

#[test]
fn a_container_is_told_that_it_has_no_loopback_servers() {
    let report = Site::new(System::Container).doctor().stdout;
    assert_says(&report, &["partial  network", "partial  host sockets", "pidfd_getfd"]);
}

#[test]
fn a_kernel_too_old_for_renames_is_named() {
    let site = Site::new(System::Unprivileged);
    site.patch("- {id: subprocess, config: {landlockAbi: 1}}");
    assert_says(&site.doctor().stdout, &["partial  renames", "Linux 5.19"]);
    let model = Model::playing([bash("touch inside ~/outside")]);
    assert_says(&site.begin(&model, &[]).wait().stderr, &["Landlock ABI 1", "Linux 5.19"]);
    assert!(site.exists("inside") && !site.user.join("outside").exists());
}

#[test]
fn without_landlock_commands_are_refused_unless_the_user_does_without_a_sandbox() {
    let site = Site::new(System::Unprivileged);
    site.patch("- {id: subprocess, config: {landlockAbi: 0}}");
    let report = site.doctor();
    assert_eq!(report.code, 1);
    assert_says(&report.stdout, &["no Landlock", "refused"]);
    assert_says(&site.commands(["touch ran"])[0], &["not run", "dsh doctor"]);
    assert!(!site.exists("ran"));
    site.calls(&["--permission", "danger-full-access"], [bash("touch ran")]);
    assert!(site.exists("ran"));
}
