//! While the user is asked, or waited for.

use super::*;
use crate::{access::terminal::Terminal, web::server::Server};

fn unconfined(command: &str) -> Reply {
    let wish = json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": "needed"});
    Reply::call("bash", wish)
}

fn ruling(decision: Value) -> String {
    answering("PermissionRequest", json!({"decision": decision}))
}

#[test]
fn a_hook_may_refuse_for_the_user_and_approve_only_with_their_leave() {
    let world = World::new();
    let (yes, no) =
        (json!({"behavior": "allow"}), json!({"behavior": "deny", "message": "not that"}));
    let deny = format!("! grep -q refused || {}", ruling(no));
    let hooks = [group("Bash", KEEP), group("Bash", &ruling(yes)), group("", &deny)];
    claude(&world, json!({"PermissionRequest": hooks}));
    let model = Model::playing([unconfined("touch asked"), done()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Work"]);
    terminal.until("Allow? ");
    wait_until("the hooks are done", || of_type(&world.events(), "hook/result").len() == 3);
    terminal.press("n\r");
    terminal.until("mayApprove");
    assert_eq!(terminal.finish(), Some(0));
    assert!(!world.exists("asked"));
    let first = &heard(&world)[0];
    assert_eq!(first["tool_input"]["command"], "touch asked");
    assert_eq!(first["dsh_permission"], "danger-full-access");

    world.dsh(&["config", "set", "hooks", "{mayApprove: true}"]).ok();
    let model = Model::playing([unconfined("touch allowed"), unconfined("touch refused"), done()]);
    let _terminal = Terminal::start(&world, &model, &["headless", "Work"]);
    model.wait_for_requests(3);
    assert!(world.exists("allowed") && !world.exists("refused"));
    assert_has(&model.requests()[2].results()[1], &["a hook", "not that"]);

    let results = world.play(&[], [unconfined("touch alone"), done()]);
    assert_has(&results[0], &["nobody to ask"]);
}

#[test]
fn the_user_is_notified_and_can_answer_while_a_hook_waits() {
    let world = World::new();
    let hooks = json!({
        "PermissionRequest": [group("", "sleep 600")],
        "Notification": [group("permission_prompt", KEEP), group("idle_prompt", "touch idle")],
    });
    claude(&world, hooks);
    let model = Model::playing([unconfined("touch made"), done()]);
    let mut terminal = Terminal::start(&world, &model, &["headless", "Work"]);
    wait_until("the hook has heard", || !heard(&world).is_empty());
    terminal.allow("y");
    assert_eq!(terminal.finish(), Some(0));
    assert!(world.exists("made") && !world.exists("idle"));
    assert_eq!(heard(&world)[0]["message"], "dsh needs your permission to use bash");
}

#[test]
fn hooks_hear_when_nothing_follows_a_turn() {
    let world = World::new();
    claude(&world, json!({"Notification": [group("idle_prompt", KEEP)]}));
    world.dsh(&["config", "set", "hooks", "{idleAfterMs: 1000}"]).ok();
    let model = Model::playing([done()]);
    let server = Server::start(&world, &model);
    server.say("one", "Hello");
    wait_until("the hook has heard", || !heard(&world).is_empty());
    assert_eq!(heard(&world)[0]["notification_type"], "idle_prompt");
}
