//! How a session is set up.

use dsh_projections::SessionState;

use crate::check;

#[test]
fn plan_mode_is_read_only_and_gives_back_the_chosen_mode() {
    let permission = |state: &SessionState| {
        let it = &state.settings.permission;
        format!("{}, network {:?}", it.mode.map_or("unset", |mode| mode.name()), it.network)
    };
    check(
        permission,
        &[
            ("", "unset, network None"),
            ("sandbox/mode {'mode': 'workspace-write'}", "workspace-write, network None"),
            ("sandbox/mode {'network': true}", "workspace-write, network Some(true)"),
            ("plan/mode {'active': true}", "read-only, network Some(true)"),
            ("sandbox/mode {'mode': 'danger-full-access'}", "read-only, network Some(true)"),
            ("plan/mode {'active': false}", "danger-full-access, network Some(true)"),
        ],
    );
}

#[test]
fn a_move_changes_the_workspace_and_the_directory() {
    let place = |SessionState { settings, .. }: &SessionState| {
        format!("{} in {}", settings.cwd.display(), settings.address(&settings.workspace).display())
    };
    check(
        place,
        &[
            ("", "/work in /work"),
            ("working-directory/change {'cwd': '/work/src'}", "/work/src in /work"),
            ("workspace/move {'cwd': '/new'}", "/new in /new"),
            ("workspace/machine {'remote': '/bin/ssh box'}", "/new in bin/ssh box:/new"),
            ("workspace/machine {'remote': null}", "/new in /new"),
        ],
    );
}

#[test]
fn a_fork_keeps_the_model_but_is_not_durable() {
    check(
        |it| format!("{}, durable {}", it.settings.model.as_ref().unwrap(), it.settings.durable),
        &[
            ("model/selection {'provider': 'a', 'model': 'b'}", "a/b, durable false"),
            ("session/durable {'durable': true}", "a/b, durable true"),
            ("fork", "a/b, durable false"),
        ],
    );
}
